// Fusion's second cost model: which roots share a kernel.
#pragma once

#include "sinter/passes/fuse/decisions.hpp"
#include "sinter/passes/fuse/plan.hpp"

namespace sinter::fusion {

// Sets `plan.groups` from its roots, merging wherever that is legal and saves a pass over memory.
void group_roots(Plan& plan, Decisions* decisions = nullptr);

// The same, with a kernel for each root.
void keep_roots_apart(Plan& plan);

}  // namespace sinter::fusion
