#include "sinter/codegen/kernel/frame.hpp"

#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/graph/ir/index_source.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/appends.hpp"
#include "sinter/passes/fuse/updates.hpp"

namespace sinter::kernel {
namespace {

// Roughly the instructions that a group's elements take, one lane at a time.
Dim scalar_work(const fusion::Plan& plan, const fusion::Group& group) {
  // A vector from beyond the first cache takes about as long as this many instructions.
  constexpr int access_cost = 4;
  // A sort takes its keys one at a time, through several passes.
  constexpr int key_cost = 512;
  std::int64_t per_point = 0;
  Dim off_points = 0;
  Dim contraction = 0;
  for (const ir::Value value : group.nodes) {
    const ir::Node& node = plan.graph[value];
    per_point += fusion::element_cost(node);
    if (node.is<ir::ArgSort>()) off_points = element_count(node.type.shape) * key_cost;
    if (node.is<ir::Scatter>() && !fusion::appended_range(plan.graph, node))
      off_points = plan.graph.flops(value) * 3 * access_cost;
    if (node.is<ir::MatMul>() || node.is<ir::Conv>() || node.is<ir::Attention>())
      contraction = plan.graph.flops(value) / 2;
  }
  for (const fusion::Read& read : group.reads)
    per_point += group.find(read.source) == nullptr ? access_cost : 0;
  for (const fusion::Member& member : group.members) per_point += member.stored ? access_cost : 0;
  return contraction + off_points + element_count(group.space) * per_point;
}

}  // namespace

Buffer Frame::buffer(Binding binding) {
  // One argument for both, since a GPU's compiler takes different ones not to overlap.
  binding.value = fusion::updated_state(graph(), binding.value).value_or(binding.value);
  const std::size_t number = std::ranges::find(bindings_, binding) - bindings_.begin();
  if (number == bindings_.size()) {
    const DType dtype = graph().type(binding.value).dtype;
    bindings_.push_back(binding);
    buffers_.push_back(
        builder_.argument(storage_dtype(binding.panel_width == 0 ? dtype : binding.panel_dtype(dtype))));
  }
  return buffers_[number];
}

int Frame::add_check(const ir::Node& node, const Dim& extent) {
  checks_.push_back({index_source(graph(), node) + describe(node), extent});
  return static_cast<int>(checks_.size()) - 1;
}

Index Frame::index_of(const fusion::Member& member, const Index& point) const {
  return fusion::replace_counters(member.index, counters_, point);
}

LoweredGroup Frame::finish(int lanes) && {
  const ir::Node& main = graph()[main_node(plan_, group_)];
  Step step{.tasks = builder_.task_count(),
            .work = scalar_work(plan_, group_) / lanes,
            .scratch_bytes = builder_.scratch_bytes(),
            .checks = std::move(checks_),
            .name = fmt::format("{} {}", main.is<ir::Conv>() ? "conv" : to_string(group_.family),
                                to_string(group_.space))};
  step.updates_state = std::ranges::any_of(group_.members, [&](const fusion::Member& member) {
    return fusion::updated_state(graph(), member.value) &&
           !fusion::appended_range(graph(), graph()[member.value]);
  });
  for (const ir::Value value : group_.nodes) step.flops = step.flops + graph().flops(value);
  return {std::move(builder_).finish(), std::move(bindings_), std::move(step)};
}

}  // namespace sinter::kernel
