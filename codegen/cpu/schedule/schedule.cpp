#include "sinter/codegen/cpu/schedule/schedule.hpp"

#include "sinter/codegen/cpu/schedule/packed_matrix.hpp"

namespace sinter::cpu {
namespace {

using Layouts = std::map<ir::Value, kernel::Binding>;

// Of each constant that a matmul has packed.
Layouts packed_matrices(const ir::Graph& graph, const Machine& machine) {
  Layouts layouts;
  for (const ir::Value value : graph.values()) {
    if (!graph[value].is<ir::MatMul>() || fusion::is_literal(graph[graph[value].input(1)])) continue;
    if (const auto layout = panel_layout(graph, graph[value], machine)) layouts[layout->value] = *layout;
  }
  return layouts;
}

// So a table that is both looked up and multiplied by, as a tied embedding is, is held once.
void gather_from_panels(kernel::Frame& frame, const Layouts& layouts) {
  for (const ir::Value value : frame.group().nodes) {
    const ir::Node& node = frame.graph()[value];
    const auto packed = node.is<ir::Gather>() ? layouts.find(node.input(0)) : layouts.end();
    if (packed != layouts.end()) frame.read_from_panels(packed->second);
  }
}

}  // namespace

LoweredProgram lower(const fusion::Plan& plan, const Machine& machine) {
  const Layouts packed = packed_matrices(plan.graph, machine);
  const auto schedule = [&](const fusion::Group& group, std::span<const Dim> symbols) {
    kernel::Frame frame(plan, group, symbols);
    frame.builder().set_converts_f16(machine.converts_f16);
    std::string variant;
    gather_from_panels(frame, packed);
    switch (group.family) {
      case fusion::Family::host: throw Error(ErrorCode::internal, "a stop for the host has no kernel");
      case fusion::Family::pointwise: schedule_pointwise(frame, machine); break;
      case fusion::Family::rows: schedule_rows(frame, machine); break;
      case fusion::Family::matmul:
        if (plan.graph[group.members.front().value].is<ir::Conv>()) {
          variant = schedule_convolution(frame, machine);
        } else {
          schedule_matmul(frame, machine);
        }
        break;
      case fusion::Family::attention: schedule_attention(frame, machine); break;
      case fusion::Family::scan: schedule_scan(frame, machine); break;
      case fusion::Family::sort: schedule_sort(frame, machine); break;
      case fusion::Family::scatter: schedule_scatter(frame, machine); break;
    }
    std::vector<kernel::LoweredGroup> launches;
    launches.push_back(std::move(frame).finish(machine.lanes()));
    if (!variant.empty()) launches.back().step.name += " by " + variant;
    return launches;
  };
  return sinter::lower(plan, {schedule, true});
}

}  // namespace sinter::cpu
