// Gives each tensor that passes between kernels a slot of the arena, reusing slots as tensors die.
#pragma once

#include "sinter/passes/fuse/plan.hpp"

namespace sinter {

struct MemoryPlan {
  std::vector<std::vector<Dim>> slot_bytes;  // as in Program
  // For each stored root that is neither a result nor an update.
  ir::ValueMap<std::optional<std::size_t>> slots;
};

// The plan holds for any values of the symbols; typical ones only guide which tensors share a slot. With
// `in_place`, a kernel's output may take the slot of an input that it is the last to read.
MemoryPlan plan_memory(const fusion::Plan& plan, bool in_place);

}  // namespace sinter
