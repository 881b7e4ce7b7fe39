#include "sinter/codegen/cpu/schedule/schedule.hpp"

namespace sinter::cpu {

LoweredProgram lower(const fusion::Plan& plan, const Machine& machine) {
  const auto schedule = [&](const fusion::Group& group, std::span<const Dim> symbols) {
    kernel::Frame frame(plan, group, symbols);
    std::string variant;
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
