// Records the graph after each pass, and where each node that a pass removed has gone.
#pragma once

#include "sinter/codegen/inspect/nodes.hpp"
#include "sinter/graph/ir/graph.hpp"

namespace sinter::inspection {

// A node with no origins, as in graph text, has its name for one.
Node to_plain(const ir::Graph& graph, ir::Value value);

// The IR keeps only a few origins on a node. Here each gets all those of the nodes that went into it.
class History {
 public:
  explicit History(const ir::Graph& imported);

  void add(const PassReport& report, const ir::Graph& graph);
  std::vector<Pass> finish() &&;

 private:
  std::vector<Pass> passes_;
  std::unordered_map<Id, ir::Origins> stated_;  // what the IR itself gave the last pass's nodes
};

// Drops all but the first of equal origins.
void drop_repeats(std::vector<std::string>& origins);

}  // namespace sinter::inspection
