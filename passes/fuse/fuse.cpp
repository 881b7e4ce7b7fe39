#include "sinter/passes/fuse/fuse.hpp"

#include "sinter/graph/ir/transform.hpp"
#include "sinter/passes/fuse/grouping.hpp"
#include "sinter/passes/fuse/roots.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::fusion {
namespace {

// These do better than their decompositions: attention in memory, and GELU in accuracy.
bool has_own_lowering(const ir::Node& node) {
  return node.is<ir::Attention>() || (node.is<ir::Gelu>() && !node.as<ir::Gelu>()->approximate);
}

// Each output has a buffer of its own, so one that is an input, a constant or an earlier output needs a copy.
ir::Graph separate_outputs(const ir::Graph& graph) {
  ir::Graph result = graph.successor();
  for (const Requirement& requirement : graph.requirements()) result.require(requirement);
  for (const ir::Value value : graph.values()) result.add(graph[value]);
  ir::ValueMap<bool> taken(graph);
  for (const ir::Output& output : graph.outputs()) {
    const ir::Node& node = graph[output.value];
    const bool needs_copy = taken[output.value] || node.is<ir::Input>() || node.is<ir::Constant>();
    taken[output.value] = true;
    result.add_output(
        output.name,
        needs_copy ? result.add(ir::Reshape{node.type.shape}, {output.value}, node.origins) : output.value);
  }
  return result;
}

}  // namespace

Plan fuse(const ir::Graph& graph, const PassOptions& options) {
  Plan plan;
  if (options.disabled_passes.contains(std::string(pass_name))) {
    plan.graph = separate_outputs(decompose_composites(graph));
    make_every_node_a_root(plan);
    keep_roots_apart(plan);
    return plan;
  }
  passes::observe_pass(pass_name, plan.graph, options, [&](PassReport& report) {
    plan.graph = separate_outputs(decompose_composites(graph, has_own_lowering));
    choose_roots(plan);
    group_roots(plan);
    report.nodes_before = graph.size();
    for (const Group& group : plan.groups)
      ++report.rewrites[std::string(to_string(group.family)) + "-kernel"];
  });
  return plan;
}

}  // namespace sinter::fusion
