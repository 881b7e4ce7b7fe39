// Seeded random graphs, with inputs to run them on.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::test {

struct RandomGraph {
  ir::Graph graph;
  // The inputs of a few runs, which differ in their symbolic sizes. None of them fails.
  std::vector<std::vector<Tensor>> runs;
};

// A third of them ask for gradients, and some update state. A seed means the same graph on every platform.
RandomGraph random_graph(std::uint64_t seed);

// The graph with only `value` as its output, and without the nodes that this does not need.
ir::Graph with_only_output(const ir::Graph& graph, ir::Value value);

}  // namespace sinter::test
