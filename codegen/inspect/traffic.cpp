#include "sinter/codegen/inspect/traffic.hpp"

#include <ranges>

namespace sinter {
namespace {

// Whether each of the node's elements needs at most one of an operand's.
bool picks_elements(const ir::Node& node) {
  return is_view(node.op) || fusion::is_elementwise(node) || fusion::gather_axis(node) ||
         node.is<ir::Pad>() || node.is<ir::Concat>();
}

}  // namespace

double bytes_moved(const fusion::Plan& plan, const fusion::Group& group, const SizeLimits& sizes) {
  const ir::Graph& graph = plan.graph;
  const auto count = [&](ir::Value value) {
    return static_cast<double>(sizes.of(element_count(graph.type(value).shape)));
  };
  const auto points = static_cast<double>(sizes.of(element_count(group.space)));
  double bytes = 0;
  std::map<ir::Value, double> needed;  // elements
  for (const fusion::Member& member : group.members) {
    // An append writes only its new entries.
    needed[member.value] = member.per_row ? count(member.value) : std::min(count(member.value), points);
    if (member.stored) bytes += needed[member.value] * size_of(graph.type(member.value).dtype);
  }
  for (const ir::Value value : std::views::reverse(group.nodes)) {
    for (const ir::Value operand : graph[value].operands) {
      const double all = count(operand);
      needed[operand] = picks_elements(graph[value]) ? std::min(all, needed[operand] + needed[value]) : all;
    }
  }
  for (const auto& [value, elements] : needed) {
    const bool is_read = std::ranges::count(group.reads, value, &fusion::Read::source) > 0;
    if (is_read && group.find(value) == nullptr) bytes += elements * size_of(graph.type(value).dtype);
  }
  return bytes;
}

}  // namespace sinter
