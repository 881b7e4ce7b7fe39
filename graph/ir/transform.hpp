// Whole-graph copies: the way that an immutable graph changes.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/state.hpp"

namespace sinter::ir {

// Whether each node is an input or leads to an output.
ValueMap<bool> live_nodes(const Graph& graph);

// Adds to `target` whatever stands for `node`, whose operands are already `target`'s, and returns it.
using NodeCopier = std::function<Value(Graph& target, Node node)>;

// Copies the live nodes through `copy`, then the outputs. Requirements carry over.
Graph transform(const Graph& graph, const NodeCopier& copy);

// Drops the nodes that are not live.
Graph prune(const Graph& graph);

// Just what these roots need: other inputs go, and so do the requirements that only other nodes have.
Graph subgraph(const Graph& graph, std::span<const Output> roots);

// The values that the graph's state starts from.
State initial_state(const Graph& graph);

// Replaces each composite that `keep` does not accept by its decomposition.
Graph decompose_composites(const Graph& graph, const std::function<bool(const Node&)>& keep = {});

// Narrows symbols to new bounds; one whose bounds hold a single value becomes that number. Throws for a name
// that is not one of the inputs' symbols, and for a size that the graph cannot take.
using SymbolBounds = std::map<std::string, Interval, std::less<>>;
Graph specialize(const Graph& graph, const SymbolBounds& bounds);

}  // namespace sinter::ir
