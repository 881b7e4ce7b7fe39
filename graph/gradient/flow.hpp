// Which edges of a graph gradients flow along.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::gradient {

// Whether `node`'s value may vary smoothly with operand `slot`. A gradient counts as depending on all that
// its sweep does.
bool flows(const ir::Graph& graph, const ir::Node& node, std::size_t slot);

// `ends` and the nodes that their gradients reach.
ir::ValueMap<bool> upstream_of(const ir::Graph& graph, std::span<const ir::Value> ends);
// `starts` and the nodes whose gradients reach them.
ir::ValueMap<bool> downstream_of(const ir::Graph& graph, std::span<const ir::Value> starts);

// The tensors whose gradients are asked for or replaced.
std::vector<ir::Value> observed_values(const ir::Graph& graph);
// The nodes that lie between the end of a sweep and one of those.
ir::ValueMap<bool> differentiated_nodes(const ir::Graph& graph);

}  // namespace sinter::gradient
