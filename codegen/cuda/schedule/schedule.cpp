#include "sinter/codegen/cuda/schedule/schedule.hpp"

#include "sinter/codegen/cuda/schedule/matmul.hpp"

namespace sinter::cuda {

LoweredProgram lower(const fusion::Plan& plan, const CudaOptions& options) {
  const auto schedule = [&](const fusion::Group& group, std::span<const Dim> symbols) {
    std::vector<kernel::LoweredGroup> launches;
    const auto launch = [&](const auto& fill, const auto&... arguments) {
      kernel::Frame frame(plan, group, symbols);
      fill(frame, arguments...);
      launches.push_back(std::move(frame).finish(warp_size));
    };
    switch (group.family) {
      case fusion::Family::host: throw Error(ErrorCode::internal, "a stop for the host has no kernel");
      case fusion::Family::pointwise: launch(schedule_pointwise); break;
      case fusion::Family::matmul: {
        kernel::Frame survey(plan, group, symbols);
        for (const MatMulVariant& variant : matmul_variants(kernel::Product(survey), options)) {
          launch(schedule_matmul, variant);
          Step& step = launches.back().step;
          step.name += " by " + to_string(variant);
          step.flops = step.flops * variant.selected;
        }
        break;
      }
      case fusion::Family::attention: launch(schedule_attention, options); break;
      case fusion::Family::rows:
        if (splits_rows(group, plan.graph)) {
          launch(schedule_rows, RowLaunch::pieces);
          launch(schedule_rows, RowLaunch::combine);
          launches.back().step.flops = 0;  // the first has counted them
        } else {
          launch(schedule_rows, RowLaunch::whole);
        }
    }
    return launches;
  };
  // Row kernels recompute their earlier stages from the operands, so nothing is overwritten in place.
  return sinter::lower(plan, {schedule, false});
}

}  // namespace sinter::cuda
