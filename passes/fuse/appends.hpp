// Appends: updates that write only the new entries of their state, in place.
//
//   n = truncate(iota(capacity), length)           defines the size `held`; `length` is state
//   y = scatter(buffer, iota(capacity)[held:][:count], entries)      the update of the state `buffer`
//
// What lies from `held` on is no part of the buffer's value until the length has moved past it. So unlike
// other updates, an append need not wait until the run can no longer fail.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::fusion {

// Whether `node` takes a size straight from state, which needs no kernel to have run.
bool is_held_size(const ir::Graph& graph, const ir::Node& node);

// Disguises the scatters that have an append's form but cannot be stored in place, so that they are copies.
ir::Graph settle_appends(ir::Graph graph);

// The places that `node` writes along its axis, if it is an append of a settled graph.
std::optional<ir::Slice> appended_range(const ir::Graph& graph, const ir::Node& node);

}  // namespace sinter::fusion
