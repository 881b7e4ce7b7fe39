// What `Graph::compile` hands to the compiler objects that it is given.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/state.hpp"

namespace sinter {

// Runs one compiled graph. A back end provides it.
class Executor {
 public:
  virtual ~Executor() = default;
  // Inputs and outputs are in the graph's order.
  virtual std::vector<Tensor> execute(std::span<const Tensor> inputs) = 0;
};

// A compiler object has a member `void apply(Compilation&) const`. One that rewrites replaces `graph`,
// keeping its inputs and outputs; a back end, which comes last, sets `executor`.
struct Compilation {
  ir::Graph graph;
  State state;  // that the executor works on
  std::unique_ptr<Executor> executor;
};

}  // namespace sinter
