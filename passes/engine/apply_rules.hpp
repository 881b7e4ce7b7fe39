// The rewrite engine: applies rules from one worklist until none matches.
#pragma once

#include "sinter/passes/engine/rewriter.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::passes {

// The most origins that a rewrite leaves on one node.
inline constexpr std::size_t max_origins = 8;

// Visits operands before their users, and tries a node's rules in the order given. Whatever the rules do:
//   - every replaced value keeps its type, and the graph keeps its inputs, outputs and requirements;
//   - a surviving node keeps its id, a value keeps its name unless it merges with a named one, and new nodes
//     take the origins of those they replace;
//   - dead nodes are dropped as they die;
//   - the number of rewrites is linear in the graph's size. `report` names a rule that this cut short;
//   - it stops at the first rewrite beyond `options.max_rewrites`, which becomes `report.withheld`.
ir::Graph apply_rules(ir::Graph graph, std::vector<Rule> rules, const PassOptions& options,
                      PassReport& report);

}  // namespace sinter::passes
