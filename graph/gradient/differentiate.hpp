// Reverse-mode differentiation: the expansion of gradient requests into ordinary nodes.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::gradient {

bool has_requests(const ir::Graph& graph);

// The same computation with none of the ops of ir/ops/requests.hpp. Throws where a gradient must pass through
// a node that has none.
ir::Graph differentiate(const ir::Graph& graph);

// The origin that the nodes of `node`'s gradient get.
std::string gradient_origin(const ir::Node& node);
// Whether the node has such an origin.
bool is_gradient(const ir::Node& node);

}  // namespace sinter::gradient
