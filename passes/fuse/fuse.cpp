#include "sinter/passes/fuse/fuse.hpp"

#include "sinter/passes/fuse/grouping.hpp"
#include "sinter/passes/fuse/prepare.hpp"
#include "sinter/passes/fuse/roots.hpp"
#include "sinter/passes/fuse/updates.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::fusion {

Plan fuse(const ir::Graph& graph, const PassOptions& options) {
  Plan plan;
  if (options.disabled_passes.contains(std::string(pass_name))) {
    plan.graph = prepare(graph, false);
    make_every_node_a_root(plan);
    keep_roots_apart(plan);
    defer_unsafe_updates(plan);
    return plan;
  }
  passes::observe_pass(pass_name, plan.graph, options, [&](PassReport& report) {
    plan.graph = prepare(graph, true);
    choose_roots(plan);
    group_roots(plan);
    defer_unsafe_updates(plan);
    report.nodes_before = graph.size();
    for (const Group& group : plan.groups)
      ++report.rewrites[std::string(to_string(group.family)) + "-kernel"];
  });
  return plan;
}

}  // namespace sinter::fusion
