#include "sinter/passes/fuse/updates.hpp"

#include "sinter/passes/fuse/appends.hpp"
#include "sinter/passes/fuse/host.hpp"
#include "sinter/passes/fuse/legality.hpp"

namespace sinter::fusion {
namespace {

using Role = ir::Output::Role;

// Copies of one size that share a kernel.
constexpr std::size_t most_copies = 32;

std::optional<int> indexed_axis(const ir::Node& node) {
  const auto* scatter = node.as<ir::Scatter>();
  return scatter != nullptr ? scatter->axis : gather_axis(node);
}

// One past the last group that can end the run. A gradient's scatter cannot: its gather has checked the
// indices.
std::size_t end_of_risk(const Plan& plan) {
  std::size_t end = 0;
  std::multimap<ir::Value, Dim> checked;
  for (std::size_t place = 0; place < plan.groups.size(); ++place) {
    for (const ir::Value value : plan.groups[place].nodes) {
      const ir::Node& node = plan.graph[value];
      if (is_for_host(node)) end = place + 1;
      const std::optional<int> axis = indexed_axis(node);
      if (!axis || appended_range(plan.graph, node)) continue;
      const Dim& extent = plan.graph.type(node.input(0)).shape[*axis];
      const auto [first, last] = checked.equal_range(node.input(1));
      if (std::any_of(first, last, [&](const auto& entry) { return entry.second == extent; })) continue;
      checked.emplace(node.input(1), extent);
      end = place + 1;
    }
  }
  return end;
}

// Row kernels may go over their points again, and on a GPU each thread of a row reads what the row reads
// once. So there the state may be read only by what follows the last pass.
bool reads_before_writing(const Plan& plan, const Group& group, const Member& member, ir::Value state) {
  const Dim offset = linearize(member.index, plan.graph.type(member.value).shape);
  const auto follows_every_pass = [&](const Member& reader) {
    return std::ranges::none_of(group.members, [&](const Member& other) {
      return (!other.per_row || plan.graph[other.value].is<ir::Reduce>()) && other.stage >= reader.stage;
    });
  };
  return std::ranges::all_of(group.reads, [&](const Read& read) {
    if (read.source != state) return true;
    if (group.family == Family::rows)
      return member.per_row && read.regular && read.offset == offset &&
             follows_every_pass(*group.find(read.reader));
    return may_overwrite(plan, group, member, state);
  });
}

void append_copy(Plan& plan, const ir::Output& update, std::size_t first_copy) {
  const ir::Node& node = plan.graph[update.value];
  const ir::Value copy = plan.graph.add(ir::Reshape{node.type.shape}, {update.value}, node.origins);
  plan.graph.add_output(update.name, copy, Role::update);
  plan.uses.grow(plan.graph);
  plan.is_root.grow(plan.graph, true);
  Group group = group_of(plan, copy);
  group.members.front().stored = true;
  for (Group& earlier : std::span(plan.groups).subspan(first_copy)) {
    if (earlier.members.size() >= most_copies) continue;
    if (std::optional<Group> merged = merge(plan, earlier, group)) {
      earlier = *std::move(merged);
      return;
    }
  }
  plan.groups.push_back(std::move(group));
}

}  // namespace

void defer_unsafe_updates(Plan& plan) {
  const std::span<const ir::Output> updates = plan.graph.outputs(Role::update);
  if (updates.empty()) return;
  ir::ValueMap<std::size_t> home(plan.graph);
  ir::ValueMap<std::size_t> last_reader(plan.graph);
  for (std::size_t place = 0; place < plan.groups.size(); ++place) {
    for (const Member& member : plan.groups[place].members) home[member.value] = place;
    for (const Read& read : plan.groups[place].reads) last_reader[read.source] = place;
  }
  const std::size_t first_safe = end_of_risk(plan);
  std::vector<ir::Output> deferred;
  for (const ir::Output& update : updates) {
    if (appended_range(plan.graph, plan.graph[update.value])) continue;
    const ir::Value state = *plan.graph.find_input(update.name);
    const std::size_t place = home[update.value];
    const Group& group = plan.groups[place];
    if (place < first_safe || last_reader[state] > place ||
        !reads_before_writing(plan, group, *group.find(update.value), state))
      deferred.push_back(update);
  }
  const std::size_t first_copy = plan.groups.size();
  for (const ir::Output& update : deferred) append_copy(plan, update, first_copy);
}

std::optional<ir::Value> updated_state(const ir::Graph& graph, ir::Value value) {
  const std::span<const ir::Output> updates = graph.outputs(Role::update);
  const auto update = std::ranges::find(updates, value, &ir::Output::value);
  return update == updates.end() ? std::nullopt : graph.find_input(update->name);
}

}  // namespace sinter::fusion
