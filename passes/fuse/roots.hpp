// Fusion's first cost model: which nodes are worth computing once, and which are recomputed where they are
// used.
#pragma once

#include "sinter/passes/fuse/decisions.hpp"
#include "sinter/passes/fuse/plan.hpp"

namespace sinter::fusion {

// Sets `plan.uses` and `plan.is_root`.
void choose_roots(Plan& plan, Decisions* decisions = nullptr);

// The same for a plan in which nothing fuses.
void make_every_node_a_root(Plan& plan);

}  // namespace sinter::fusion
