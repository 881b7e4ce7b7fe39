// Graphs of 100,000 nodes. `tools/bench/run scale` times such compiles.
#include "sinter/codegen/compile.hpp"
#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {
namespace {

constexpr int steps = 50'000;  // of at least two nodes each

Tensor result_for(const Graph& graph, const Tensor& x) {
  return compile(graph).make_context().run(NamedTensors{{"x", x}}).at(0);
}

TEST_CASE("a deep graph") {
  Graph graph;
  GraphTensor x = graph.input("x", {graph.dim("n")}, DType::i32);
  for (int i = 0; i < steps; ++i) x = abs(x - 1);
  x.retrieve();
  // A number counts down, and then swings between 0 and 1.
  CHECK(result_for(graph, tensor_of(DType::i32, {3}, {steps + 7, 4, 5})) ==
        tensor_of(DType::i32, {3}, {7, 0, 1}));
}

TEST_CASE("a wide graph") {
  Graph graph;
  const GraphTensor x = graph.input("x", {1}, DType::i32);
  std::vector<GraphTensor> branches;
  std::vector<std::int32_t> expected;
  for (int i = 0; i < steps; ++i) {
    branches.push_back(abs(x - i));
    expected.push_back(std::abs(300 - i));
  }
  concat(branches, 0).retrieve();
  CHECK(result_for(graph, tensor_of(DType::i32, {1}, {300})) == Tensor::of<std::int32_t>({steps}, expected));
}

}  // namespace
}  // namespace sinter::test
