// Small models to save and cache, and the check of an executable against the reference evaluator.
#pragma once

#include "sinter/codegen/artifact.hpp"
#include "sinter/codegen/inspect/diagnose/comparison.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/random.hpp"
#include "sinter/tests/support/ways.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {

// tanh(x @ weight), for x of [batch,depth]. The weight's last panel is only partly filled.
inline Graph dense_layer(std::uint64_t seed = 1, std::int64_t depth = 12, DType dtype = DType::f32) {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("batch", {1, 100}), depth}, dtype);
  tanh(matmul(x, graph.parameter("weight", Random(seed).tensor(dtype, {depth, 77})))).retrieve("y");
  return graph;
}

inline std::vector<Tensor> dense_inputs(std::int64_t depth = 12, DType dtype = DType::f32) {
  return {Random(9).tensor(dtype, {5, depth})};
}

inline void check_agrees(const Executable& executable, const ir::Graph& graph,
                         const std::vector<Tensor>& inputs, double tolerance = 1e-5) {
  const std::vector<Tensor> expected = reference::evaluate(graph, inputs);
  const std::vector<Tensor> actual = executable.make_context({.threads = 1}).run(inputs);
  REQUIRE(actual.size() == executable.signature().outputs.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    CHECK(diagnose::compare(actual[i], expected.at(i), {tolerance, tolerance}).fault == "");
}

}  // namespace sinter::test
