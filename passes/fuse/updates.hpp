// Makes it safe for each update to be stored straight over its state.
#pragma once

#include "sinter/passes/fuse/plan.hpp"

namespace sinter::fusion {

// An update is kept aside, and copied in by a last kernel, if the old value is still needed or if the run may
// yet fail. So a bad index or a callback's exception leaves the state as it was.
void defer_unsafe_updates(Plan& plan);

// The state that `value` is stored over, if it is an update.
std::optional<ir::Value> updated_state(const ir::Graph& graph, ir::Value value);

}  // namespace sinter::fusion
