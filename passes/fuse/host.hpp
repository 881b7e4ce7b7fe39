// The nodes for which a run stops between kernels. Each is a group of its own, of the family `host`.
#pragma once

#include "sinter/passes/fuse/plan.hpp"

namespace sinter::fusion {

inline bool is_for_host(const ir::Node& node) { return node.is<ir::HostCall>() || node.is<ir::Truncate>(); }

// The operands that the host reads, which must be in memory. A Truncate only gives the size: its users read a
// slice of the data.
inline std::span<const ir::Value> read_by_host(const ir::Node& node) {
  return std::span(node.operands).subspan(node.is<ir::Truncate>() ? 1 : 0);
}

}  // namespace sinter::fusion
