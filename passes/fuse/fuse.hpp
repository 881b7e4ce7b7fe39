// The `fuse` pass: groups a graph's nodes into kernels.
#pragma once

#include "sinter/passes/fuse/decisions.hpp"
#include "sinter/passes/fuse/plan.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::fusion {

inline constexpr std::string_view pass_name = "fuse";

// With the pass disabled, each primitive node is a kernel of its own.
Plan fuse(const ir::Graph& graph, const PassOptions& options = {}, Decisions* decisions = nullptr);

}  // namespace sinter::fusion
