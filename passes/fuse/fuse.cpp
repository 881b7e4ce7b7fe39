#include "sinter/passes/fuse/fuse.hpp"

#include "sinter/passes/fuse/grouping.hpp"
#include "sinter/passes/fuse/prepare.hpp"
#include "sinter/passes/fuse/roots.hpp"
#include "sinter/passes/fuse/updates.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::fusion {
namespace {

void note_unfused(const Plan& plan, Decisions& decisions) {
  for (const Group& group : plan.groups) {
    for (const Read& read : group.reads) {
      if (plan.is_root[read.source]) decisions.refuse(read.source, read.reader, "fusion is turned off");
    }
  }
}

void finish_updates(Plan& plan, Decisions* decisions) {
  const std::size_t first_copy = plan.graph.size();
  defer_unsafe_updates(plan);
  for (std::size_t i = first_copy; decisions != nullptr && i < plan.graph.size(); ++i) {
    const auto copy = static_cast<ir::Value>(i);
    decisions->refuse(plan.graph[copy].input(0), copy,
                      "the state is written last, as its old value is still needed or the run may yet fail");
  }
}

}  // namespace

Plan fuse(const ir::Graph& graph, const PassOptions& options, Decisions* decisions) {
  Plan plan;
  if (options.disabled_passes.contains(std::string(pass_name))) {
    plan.graph = prepare(graph, false);
    make_every_node_a_root(plan);
    keep_roots_apart(plan);
    if (decisions != nullptr) note_unfused(plan, *decisions);
    finish_updates(plan, decisions);
    return plan;
  }
  passes::observe_pass(pass_name, plan.graph, options, [&](PassReport& report) {
    plan.graph = prepare(graph, true);
    choose_roots(plan, decisions);
    group_roots(plan, decisions);
    finish_updates(plan, decisions);
    report.nodes_before = graph.size();
    for (const Group& group : plan.groups)
      ++report.rewrites[std::string(to_string(group.family)) + "-kernel"];
  });
  return plan;
}

}  // namespace sinter::fusion
