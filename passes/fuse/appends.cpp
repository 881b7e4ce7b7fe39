#include "sinter/passes/fuse/appends.hpp"

#include <set>

#include "sinter/graph/ir/transform.hpp"

namespace sinter::fusion {
namespace {

bool reads_only_before(const ir::Node& reader, const ir::Slice& range) {
  const auto* slice = reader.as<ir::Slice>();
  return slice != nullptr && slice->axis == range.axis && slice->step == 1 &&
         provably_at_most(slice->start + slice->size, range.start);
}

// The ids of the scatters with an append's form that do not start at a held size, are not their state's
// update, or would overwrite what another node reads.
std::set<std::int64_t> unsafe_appends(const ir::Graph& graph) {
  std::map<ir::Value, ir::Value> updates;  // by their state
  for (const ir::Output& update : graph.outputs(ir::Output::Role::update)) {
    if (appended_range(graph, graph[update.value])) updates[*graph.find_input(update.name)] = update.value;
  }
  std::vector<Dim> held;
  std::set<std::int64_t> unsafe;
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    if (is_held_size(graph, node)) held.push_back(node.as<ir::Truncate>()->size);
    if (const std::optional<ir::Slice> range = appended_range(graph, node)) {
      const auto update = updates.find(node.input(0));
      if (update == updates.end() || update->second != value || std::ranges::count(held, range->start) == 0)
        unsafe.insert(node.id);
    }
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      const auto update = updates.find(node.input(slot));
      if (update == updates.end() || (update->second == value && slot == 0)) continue;
      const ir::Node& append = graph[update->second];
      if (!reads_only_before(node, *appended_range(graph, append))) unsafe.insert(append.id);
    }
  }
  return unsafe;
}

}  // namespace

bool is_held_size(const ir::Graph& graph, const ir::Node& node) {
  return node.is<ir::Truncate>() && graph[node.input(1)].is_state() && graph[node.input(0)].is<ir::Iota>() &&
         is_static(graph.type(node.input(0)).shape);
}

ir::Graph settle_appends(ir::Graph graph) {
  const std::set<std::int64_t> unsafe = unsafe_appends(graph);
  if (unsafe.empty()) return graph;
  return transform(graph, [&](ir::Graph& target, ir::Node node) {
    if (unsafe.contains(node.id))
      node.operands[0] = target.add(ir::Reshape{node.type.shape}, {node.input(0)}, node.origins);
    return target.add(std::move(node));
  });
}

std::optional<ir::Slice> appended_range(const ir::Graph& graph, const ir::Node& node) {
  const auto* scatter = node.as<ir::Scatter>();
  if (scatter == nullptr || scatter->elements || scatter->combine != ir::Combine::replace ||
      !graph[node.input(0)].is_state())
    return std::nullopt;
  const ir::Node& places = graph[node.input(1)];
  const auto* range = places.as<ir::Slice>();
  if (range == nullptr || range->step != 1) return std::nullopt;
  // The slice's own requirement then keeps the places within the buffer.
  const auto* all = graph[places.input(0)].as<ir::Iota>();
  if (all == nullptr || all->length != node.type.shape[scatter->axis]) return std::nullopt;
  return ir::Slice{scatter->axis, range->start, range->size};
}

}  // namespace sinter::fusion
