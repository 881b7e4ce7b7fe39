// The assertion that the compiled suites share, and the runs and ways that they give it.
#pragma once

#include <doctest/doctest.h>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/tests/support/random.hpp"
#include "sinter/tests/support/ways.hpp"

namespace sinter::test {

// The inputs of each run.
using Runs = std::vector<std::vector<Tensor>>;

inline GraphTensor apply_op(const ir::Op& op, const std::vector<GraphTensor>& operands) {
  return make_op(op, operands, Location::current());
}

// Checks that each way gives what the numerics admit, with at most `most_skipped` of the elements unchecked.
inline void check_agreement(const Graph& graph, const Runs& runs, std::span<const Way> ways,
                            double most_skipped = 0.01) {
  const Comparison result = compare_ways(graph.ir(), trials_of(graph.ir(), runs), ways);
  CHECK_MESSAGE(result.agrees(), result.faults);
  CHECK(result.skipped_share() <= most_skipped);
}

// A random value for each of the graph's inputs, at these sizes.
inline std::vector<Tensor> random_inputs(const Graph& graph, const Bindings& sizes = {}) {
  Random random(1);
  std::vector<Tensor> inputs;
  for (const GraphTensor& input : graph.inputs()) {
    inputs.push_back(random.tensor(input.dtype(), evaluate(input.shape(), sizes)));
  }
  return inputs;
}

// A run for each row of `sizes`, which gives the symbols `names` their values.
inline Runs runs_at(const Graph& graph, const std::vector<std::string>& names,
                    const std::vector<Extents>& sizes) {
  Runs runs;
  for (const Extents& row : sizes) {
    Bindings bindings;
    for (std::size_t i = 0; i < names.size(); ++i) bindings.set(names[i], row[i]);
    runs.push_back(random_inputs(graph, bindings));
  }
  return runs;
}

// Three threads, so that work is also split unevenly.
inline std::vector<Way> threaded_targets() {
  std::vector<Way> ways = each_target();
  for (Way& way : ways) way.threads = 3;
  return ways;
}

}  // namespace sinter::test
