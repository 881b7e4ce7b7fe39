#include "sinter/codegen/cpu/schedule/schedule.hpp"

namespace sinter::cpu {

LoweredProgram lower(const fusion::Plan& plan, const Machine& machine) {
  return sinter::lower(plan, [&](kernel::Frame&& frame) {
    switch (frame.group().family) {
      case fusion::Family::pointwise: schedule_pointwise(frame, machine); break;
      case fusion::Family::rows: schedule_rows(frame, machine); break;
      case fusion::Family::matmul: schedule_matmul(frame, machine); break;
      case fusion::Family::attention: schedule_attention(frame, machine); break;
    }
    return std::move(frame).finish(machine.lanes());
  });
}

}  // namespace sinter::cpu
