#include "sinter/passes/fuse/plan.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/passes/fuse/appends.hpp"

namespace sinter::fusion {
namespace {

std::string label(const ir::Graph& graph, ir::Value value) {
  const ir::Node& node = graph[value];
  if (is_literal(node)) return fmt::format("{:.7g}", node.as<ir::Constant>()->value.as_double(0));
  return node.name.empty() ? fmt::format("%{}", node.id) : quote_unless_identifier(node.name);
}

}  // namespace

std::string_view to_string(Family family) {
  constexpr std::array names = {"host",      "pointwise", "rows", "matmul",
                                "attention", "scan",      "sort", "scatter"};
  return names.at(static_cast<std::size_t>(family));
}

const Member* Group::find(ir::Value value) const {
  const auto found = std::ranges::find(members, value, &Member::value);
  return found == members.end() ? nullptr : &*found;
}

bool is_literal(const ir::Node& node) {
  return node.is<ir::Constant>() && node.as<ir::Constant>()->value.size() == 1;
}

int element_cost(const ir::Node& node) {
  if (const auto* elementwise = node.as<ir::Elementwise>()) return cost(elementwise->function);
  if (node.is<ir::Gelu>()) return cost(ir::Function::erf);
  if (node.is<ir::RandomBits>()) return 72;  // 20 rounds of three instructions, and the key added six times
  return node.operands.empty() || is_view(node.op) ? 0 : 1;
}

bool Plan::in_memory(ir::Value value) const {
  const ir::Node& node = graph[value];
  return is_root[value] || node.is<ir::Input>() || (node.is<ir::Constant>() && !is_literal(node));
}

std::pair<ir::Value, Index> resolve_views(const Plan& plan, ir::Value value, Index index) {
  while (is_view(plan.graph[value].op) && !plan.is_root[value]) {
    index = operand_index(plan.graph, plan.graph[value], 0, index);
    value = plan.graph[value].input(0);
  }
  return {value, std::move(index)};
}

bool may_overwrite(const Plan& plan, const Group& group, const Member& member, ir::Value source) {
  const TensorType& type = plan.graph.type(member.value);
  const TensorType& old = plan.graph.type(source);
  if (member.per_row || size_of(type.dtype) != size_of(old.dtype) ||
      element_count(type.shape) != element_count(old.shape)) {
    return false;
  }
  const Dim offset = linearize(member.index, type.shape);
  return std::ranges::all_of(group.reads, [&](const Read& read) {
    return read.source != source ||
           (read.regular && read.offset == offset && group.find(read.reader)->stage <= member.stage);
  });
}

ir::Value main_node(const Plan& plan, const Group& group) {
  if (group.family == Family::matmul || group.family == Family::attention) return group.members.front().value;
  const auto leader = std::ranges::find_if(group.members, [&](const Member& member) {
    const ir::Node& node = plan.graph[member.value];
    return node.is<ir::Reduce>() || (line_axis(node) && !appended_range(plan.graph, node));
  });
  return leader == group.members.end() ? group.members.back().value : leader->value;
}

std::string to_string(const Plan& plan) {
  std::string text;
  for (std::size_t number = 0; number < plan.groups.size(); ++number) {
    const Group& group = plan.groups[number];
    text += fmt::format("kernel {}: {} over {}", number, to_string(group.family), to_string(group.space));
    text += group.reduced.empty() ? "\n" : fmt::format(" along [{}]\n", fmt::join(group.reduced, ","));
    for (const ir::Value value : group.nodes) {
      const ir::Node& node = plan.graph[value];
      text += fmt::format("  {} = {}", label(plan.graph, value), name_of(node.op));
      for (const ir::Value operand : node.operands) text += " " + label(plan.graph, operand);
      const Member* member = group.find(value);
      text += member != nullptr && member->stored ? fmt::format("  -> {}\n", node.type) : "\n";
    }
  }
  return text;
}

}  // namespace sinter::fusion
