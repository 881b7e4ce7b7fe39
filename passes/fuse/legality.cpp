#include "sinter/passes/fuse/legality.hpp"

#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/appends.hpp"
#include "sinter/passes/fuse/host.hpp"

namespace sinter::fusion {
namespace {

// Lanes in the widest vector that a target has.
constexpr std::int64_t widest_vector = 16;

template <typename T>
void sort_and_deduplicate(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

// Walks one root's expression, and notes its nodes and its reads in the group.
class Tracer {
 public:
  Tracer(const Plan& plan, ir::Value root, Group& group) : plan_(plan), root_(root), group_(group) {}

  void visit(ir::Value value, const Index& index, bool regular) {
    const ir::Node& node = plan_.graph[value];
    if (plan_.in_memory(value)) {
      group_.reads.push_back({root_, value, linearize(index, node.type.shape), regular});
    } else if (!is_literal(node)) {
      group_.nodes.push_back(value);
      visit_operands(node, index, regular);
    }
  }

  void visit_operands(const ir::Node& node, const Index& index, bool regular) {
    if (const auto* pad = node.as<ir::Pad>()) {
      const Dim position = (index[pad->axis] - pad->start) / pad->step;
      visit(node.input(0), operand_index(plan_.graph, node, 0, index, position), false);
      return visit(node.input(1), {}, regular);
    }
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      const auto* concat = node.as<ir::Concat>();
      const std::optional<int> axis =
          concat != nullptr ? concat->axis : (slot == 0 ? gather_axis(node) : std::nullopt);
      const Dim gathered =
          axis ? private_counter("gathered", plan_.graph.type(node.input(slot)).shape[*axis]) : 0;
      visit(node.input(slot), operand_index(plan_.graph, node, slot, index, gathered), regular && !axis);
    }
  }

 private:
  const Plan& plan_;
  ir::Value root_;
  Group& group_;
};

Group pointwise_group_over(const Plan& plan, ir::Value root, const Shape& space) {
  const ir::Node& node = plan.graph[root];
  const Index index = reshape_index(counters_over(space), space, node.type.shape);
  Group group{.space = space, .members = {{root, index}}, .nodes = {root}};
  Tracer(plan, root, group).visit_operands(node, index, true);
  sort_and_deduplicate(group.nodes);
  return group;
}

// Where the expression flattens a broadcast or a permute, its reads have strides only in the shape before
// that.
Group pointwise_group(const Plan& plan, ir::Value root) {
  const Shape& shape = plan.graph.type(root).shape;
  Group best = pointwise_group_over(plan, root, shape);
  int fewest = count_scattered_reads(best);
  for (const ir::Value value : std::vector(best.nodes)) {
    if (fewest == 0 || !plan.graph[value].is<ir::Reshape>()) continue;
    const Shape& space = plan.graph.type(plan.graph[value].input(0)).shape;
    if (element_count(space) != element_count(shape)) continue;
    Group other = pointwise_group_over(plan, root, space);
    if (const int scattered = count_scattered_reads(other); scattered < fewest) {
      best = std::move(other);
      fewest = scattered;
    }
  }
  return best;
}

// An append's points are its new entries. It reads neither the state nor the indices.
Group append_group(const Plan& plan, ir::Value root, const ir::Slice& range) {
  const ir::Node& node = plan.graph[root];
  Group group{.space = node.type.shape, .nodes = {root}};
  group.space[range.axis] = range.size;
  Index index = counters_over(group.space);
  Tracer(plan, root, group).visit(node.input(2), index, true);
  index[range.axis] = index[range.axis] + range.start;
  group.members.push_back({root, std::move(index)});
  sort_and_deduplicate(group.nodes);
  return group;
}

// How many of an argsort's ranks the graph uses. Fewer than all, if it takes only their start as top_k does.
Dim ranks_used(const ir::Graph& graph, ir::Value order, int axis) {
  const Dim& all = graph.type(order).shape[axis];
  if (std::ranges::count(graph.outputs(), order, &ir::Output::value) > 0) return all;
  Dim used = 0;
  for (const ir::Value value : graph.values()) {
    if (std::ranges::count(graph[value].operands, order) == 0) continue;
    const auto* slice = graph[value].as<ir::Slice>();
    if (slice == nullptr || slice->axis != axis || slice->start != 0 || slice->step != 1) return all;
    used = max(used, slice->size);
  }
  return ir::SizeSources(graph).of(used).empty() ? used : all;  // a found size may come after the sort
}

// Only a scan reads its operands at the point that it is computing.
Group line_group(const Plan& plan, ir::Value root, int axis) {
  const ir::Node& node = plan.graph[root];
  Group group{.family = node.is<ir::Scan>() ? Family::scan : Family::scatter,
              .space = node.type.shape,
              .reduced = {axis},
              .nodes = {root}};
  if (node.is<ir::ArgSort>()) {
    group.family = Family::sort;
    group.space[axis] = ranks_used(plan.graph, root, axis);
  }
  const bool regular = group.family == Family::scan;
  Tracer tracer(plan, root, group);
  for (const ir::Value operand : node.operands)
    tracer.visit(
        operand,
        regular ? counters_over(group.space) : counters_over(plan.graph.type(operand).shape, "operand"),
        regular);
  group.members.push_back({root, counters_over(group.space)});
  sort_and_deduplicate(group.nodes);
  return group;
}

Group host_group(const Plan& plan, ir::Value root) {
  const Shape& space = plan.graph.type(root).shape;
  Group group{
      .family = Family::host, .space = space, .members = {{root, counters_over(space)}}, .nodes = {root}};
  for (const ir::Value operand : read_by_host(plan.graph[root]))
    group.reads.push_back({root, operand, 0, false});
  return group;
}

// `group`'s space with its rows shrunk to one point.
Shape row_shape(const Group& group) {
  Shape shape = group.space;
  for (const int axis : group.reduced) shape[axis] = 1;
  return shape;
}

// Where the points of one group lie in another's space.
struct Placement {
  Index index;
  bool per_row = false;
};

// Follows `leader`'s members forward through the nodes that pair elements one to one, as far as `value`.
std::optional<Index> follow(const Plan& plan, const Group& leader, ir::Value value, bool is_start) {
  if (!is_start && plan.in_memory(value)) {
    const Member* member = leader.find(value);
    return member == nullptr ? std::nullopt : std::optional(member->index);
  }
  const ir::Node& node = plan.graph[value];
  if (!is_elementwise(node) && !node.is<ir::Reshape>() && !node.is<ir::Permute>()) {
    return std::nullopt;
  }
  for (const ir::Value operand : node.operands) {
    const Shape& shape = plan.graph.type(operand).shape;
    if (element_count(shape) != element_count(node.type.shape)) continue;
    const std::optional<Index> index = follow(plan, leader, operand, false);
    if (!index) continue;
    if (!node.is<ir::Permute>()) return reshape_index(*index, shape, node.type.shape);
    Index permuted;
    for (const int axis : node.as<ir::Permute>()->axes) permuted.push_back((*index)[axis]);
    return permuted;
  }
  return std::nullopt;
}

// The ways worth trying to lay `follower` over `leader`. Each visits every point of `follower` exactly once.
std::vector<Placement> placements(const Plan& plan, const Group& leader, const Group& follower) {
  const Index points = counters_over(leader.space);
  if (follower.family != Family::pointwise) {
    const bool same_rows = leader.family == Family::rows && follower.family == Family::rows &&
                           leader.space == follower.space && leader.reduced == follower.reduced;
    return same_rows ? std::vector{Placement{points}} : std::vector<Placement>{};
  }
  const Dim count = element_count(follower.space);
  const bool per_row = count != element_count(leader.space);
  if (per_row && leader.family != Family::rows) return {};
  const Shape shape = per_row ? row_shape(leader) : leader.space;
  if (count != element_count(shape) || count == 0) return {};

  std::vector<Placement> found{
      {reshape_index(broadcast_index(points, shape), shape, follower.space), per_row}};
  if (follower.members.size() == 1) {
    const ir::Value root = follower.members.front().value;
    if (const auto index = follow(plan, leader, root, true)) {
      found.push_back({reshape_index(*index, plan.graph.type(root).shape, follower.space), per_row});
    }
  }
  return found;
}

Group overlay(Group leader, const Group& follower, const Placement& placement) {
  const Index counters = counters_over(follower.space);
  for (Member member : follower.members) {
    member.index = replace_counters(std::move(member.index), counters, placement.index);
    member.per_row |= placement.per_row;
    leader.members.push_back(std::move(member));
  }
  for (Read read : follower.reads) {
    read.offset = replace_counters(read.offset, counters, placement.index);
    leader.reads.push_back(std::move(read));
  }
  // A contraction reads no member, so it can stay first. The others take the graph's order.
  const bool contraction = leader.family == Family::matmul || leader.family == Family::attention;
  std::ranges::sort(leader.members.begin() + (contraction ? 1 : 0), leader.members.end(), {}, &Member::value);
  leader.nodes.insert(leader.nodes.end(), follower.nodes.begin(), follower.nodes.end());
  sort_and_deduplicate(leader.nodes);
  return leader;
}

// Why two groups have no placement.
std::string describe_mismatch(const Group& leader, const Group& follower) {
  if (follower.family == Family::pointwise)
    return fmt::format("their loops differ in size: {} and {}", to_string(leader.space),
                       to_string(follower.space));
  if (leader.family != Family::rows || follower.family != Family::rows)
    return "a kernel has one loop nest, and each of these needs its own";
  return fmt::format("they reduce different rows: {} along [{}], and {} along [{}]", to_string(leader.space),
                     fmt::join(leader.reduced, ","), to_string(follower.space),
                     fmt::join(follower.reduced, ","));
}

std::string describe_fault(const ir::Graph& graph, const Read& read) {
  const ir::Node& reader = graph[read.reader];
  return fmt::format(
      "%{} ({}) needs other elements of %{} than the one just computed, so all must be stored first",
      reader.id, name_of(reader.op), graph[read.source].id);
}

// Checks the rule, and sets each member's stage. Returns the first read that breaks the rule, or null.
const Read* order_members(const Plan& plan, Group& group) {
  for (Member& member : group.members) {
    const bool sees_points = !member.per_row || plan.graph[member.value].is<ir::Reduce>();
    for (const Read& read : group.reads) {
      const Member* source = read.reader == member.value ? group.find(read.source) : nullptr;
      if (source == nullptr) continue;
      const ir::Node& node = plan.graph[source->value];
      const bool just_computed = read.regular && read.offset == linearize(source->index, node.type.shape);
      if (!just_computed || !(source->per_row || sees_points)) return &read;
      member.stage = std::max(member.stage, source->stage + (node.is<ir::Reduce>() ? 1 : 0));
    }
  }
  return nullptr;
}

}  // namespace

int count_scattered_reads(const Group& group) {
  const Index counters = counters_over(group.space);
  const auto last = std::find_if(counters.rbegin(), counters.rend(),
                                 [](const Dim& counter) { return !counter.is_static(); });
  if (last == counters.rend()) return 0;
  static const Dim lane = private_counter("lane", widest_vector);
  static const Dim position = private_counter("vector", Interval::unbounded) * widest_vector + lane;
  return static_cast<int>(std::ranges::count_if(group.reads, [&](const Read& read) {
    return group.find(read.source) == nullptr &&
           !stride_of(replace_counters(read.offset, {*last}, {position}), *lane.symbol_name());
  }));
}

Group group_of(const Plan& plan, ir::Value root) {
  const ir::Node& node = plan.graph[root];
  if (is_for_host(node)) return host_group(plan, root);
  if (const std::optional<ir::Slice> range = appended_range(plan.graph, node))
    return append_group(plan, root, *range);
  if (const std::optional<int> axis = line_axis(node)) return line_group(plan, root, *axis);
  if (!node.is<ir::Reduce>() && !node.is<ir::MatMul>() && !node.is<ir::Conv>() && !node.is<ir::Attention>())
    return pointwise_group(plan, root);
  Group group{.space = node.type.shape, .nodes = {root}};
  Tracer tracer(plan, root, group);
  if (const auto* reduce = node.as<ir::Reduce>()) {
    group.family = Family::rows;
    group.space = plan.graph.type(node.input(0)).shape;
    group.reduced = reduce->axes;
    tracer.visit(node.input(0), counters_over(group.space), true);
  } else {
    group.family = node.is<ir::Attention>() ? Family::attention : Family::matmul;
    for (const ir::Value operand : node.operands) {
      tracer.visit(operand, counters_over(plan.graph.type(operand).shape, "operand"), false);
    }
  }
  group.members.push_back({.value = root,
                           .index = broadcast_index(counters_over(group.space), node.type.shape),
                           .per_row = node.is<ir::Reduce>()});
  sort_and_deduplicate(group.nodes);
  return group;
}

std::optional<Group> merge(const Plan& plan, const Group& earlier, const Group& later,
                           std::string* obstacle) {
  if (earlier.family == Family::host || later.family == Family::host) {
    if (obstacle != nullptr) *obstacle = "the run stops for the host there";
    return std::nullopt;
  }
  const bool later_leads = earlier.family == Family::pointwise && later.family != Family::pointwise;
  const Group& leader = later_leads ? later : earlier;
  const Group& follower = later_leads ? earlier : later;
  const std::vector<Placement> ways = placements(plan, leader, follower);
  if (ways.empty() && obstacle != nullptr) *obstacle = describe_mismatch(leader, follower);
  for (const Placement& placement : ways) {
    Group merged = overlay(leader, follower, placement);
    const Read* fault = order_members(plan, merged);
    if (fault == nullptr) return merged;
    if (obstacle != nullptr) *obstacle = describe_fault(plan.graph, *fault);
  }
  return std::nullopt;
}

}  // namespace sinter::fusion
