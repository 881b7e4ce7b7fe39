// How much memory a kernel touches.
#pragma once

#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/passes/fuse/plan.hpp"

namespace sinter {

// The bytes that `group` reads and writes, weights included. Each element counts once however often it is
// read, and a slice or a gather counts only what it takes.
double bytes_moved(const fusion::Plan& plan, const fusion::Group& group, const SizeLimits& sizes);

}  // namespace sinter
