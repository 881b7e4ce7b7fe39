#include "sinter/graph/gradient/flow.hpp"

namespace sinter::gradient {
namespace {

bool is_sweep(const ir::Node& node) { return node.is<ir::Backward>() || node.is<ir::ReplaceGradient>(); }

bool carries_gradient(const ir::Node& node) { return is_float(node.type.dtype) || is_sweep(node); }

}  // namespace

bool flows(const ir::Graph& graph, const ir::Node& node, std::size_t slot) {
  if (node.is<ir::Detach>() || node.is<ir::Upstream>()) return false;
  if (node.is<ir::CustomGradient>()) return slot % 2 == 1;
  return carries_gradient(node) && carries_gradient(graph[node.input(slot)]);
}

ir::ValueMap<bool> upstream_of(const ir::Graph& graph, std::span<const ir::Value> ends) {
  ir::ValueMap<bool> reached(graph);
  for (const ir::Value end : ends) reached[end] = true;
  for (std::size_t i = graph.size(); i-- > 0;) {
    const auto value = static_cast<ir::Value>(i);
    const ir::Node& node = graph[value];
    for (std::size_t slot = 0; reached[value] && slot < node.operands.size(); ++slot) {
      if (flows(graph, node, slot)) reached[node.input(slot)] = true;
    }
  }
  return reached;
}

ir::ValueMap<bool> downstream_of(const ir::Graph& graph, std::span<const ir::Value> starts) {
  ir::ValueMap<bool> reached(graph);
  for (const ir::Value start : starts) reached[start] = true;
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      if (reached[node.input(slot)] && flows(graph, node, slot)) reached[value] = true;
    }
  }
  return reached;
}

std::vector<ir::Value> observed_values(const ir::Graph& graph) {
  std::vector<ir::Value> observed;
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    if (node.is<ir::Gradient>() || node.is<ir::ReplaceGradient>()) observed.push_back(node.input(1));
  }
  return observed;
}

ir::ValueMap<bool> differentiated_nodes(const ir::Graph& graph) {
  std::vector<ir::Value> ends;
  for (const ir::Value value : graph.values()) {
    if (graph[value].is<ir::Backward>()) ends.push_back(graph[value].input(0));
  }
  ir::ValueMap<bool> between = upstream_of(graph, ends);
  const ir::ValueMap<bool> after = downstream_of(graph, observed_values(graph));
  for (const ir::Value value : graph.values()) between[value] = between[value] && after[value];
  return between;
}

}  // namespace sinter::gradient
