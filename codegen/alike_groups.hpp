// Finds the groups that repeat an earlier one, as a model's layers do, so that each kind is scheduled once.
#pragma once

#include "sinter/passes/fuse/plan.hpp"

namespace sinter {

struct Likeness {
  // The first group that no schedule could tell from this one. It may be this one.
  std::size_t original;
  // The nodes that it computes and reads. Each plays the part of the original's at the same place.
  std::vector<ir::Value> values;
};

// One for each group. A schedule must decide from what this compares: the group, the nodes that it computes,
// and of each tensor that it reads only the type and whether it is a constant.
std::vector<Likeness> find_alike_groups(const fusion::Plan& plan);

}  // namespace sinter
