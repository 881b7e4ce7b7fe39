// The two halves of the `backward-fusion` pass.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::passes::backward {

inline constexpr std::string_view pass_name = "backward-fusion";
inline constexpr std::string_view recompute_rule = "recompute-cheap-values";

// Before gradients are expanded: gives chains their closed forms.
ir::Graph fuse_gradients(const ir::Graph& graph, const PassOptions& options, PassReport& report);

// After the last CSE, which would undo it: gives the backward pass its own copies of cheap values.
ir::Graph recompute_cheap_values(const ir::Graph& graph, const PassOptions& options, PassReport& report);

// The user's rules, then the built-in ones.
std::vector<std::string> rule_names(const PassOptions& options);
// The rule's minimum size: `own`, unless the options give another.
std::int64_t min_elements(const std::string& rule, std::int64_t own, const PassOptions& options);

}  // namespace sinter::passes::backward
