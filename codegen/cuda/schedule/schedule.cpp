#include "sinter/codegen/cuda/schedule/schedule.hpp"

#include "sinter/codegen/cuda/schedule/matmul.hpp"
#include "sinter/passes/fuse/depthwise.hpp"

namespace sinter::cuda {

LoweredProgram lower(const fusion::Plan& plan, const CudaOptions& options) {
  const auto schedule = [&](const fusion::Group& group, std::span<const Dim> symbols) {
    std::vector<kernel::LoweredGroup> launches;
    const auto launch = [&](const auto& fill, const auto&... arguments) {
      kernel::Frame frame(plan, group, symbols);
      fill(frame, arguments...);
      launches.push_back(std::move(frame).finish(warp_size));
    };
    // Says that the last launch only fills the scratch for the next.
    const auto prepares = [&] {
      Step& step = launches.back().step;
      step.name += ", prepared";
      step.flops = 0;
      step.updates_state = false;
    };
    switch (group.family) {
      case fusion::Family::host: throw Error(ErrorCode::internal, "a stop for the host has no kernel");
      case fusion::Family::pointwise: launch(schedule_pointwise); break;
      case fusion::Family::matmul: {
        if (fusion::is_small_depthwise(plan.graph, plan.graph[group.members.front().value])) {
          launch(schedule_depthwise);
          break;
        }
        kernel::Frame survey(plan, group, symbols);
        const std::vector<MatMulVariant> variants = matmul_variants(kernel::Product(survey), options);
        launches = library_steps(plan, group, symbols, options, variants.size());
        for (const MatMulVariant& variant : variants) {
          launch(schedule_matmul, variant);
          Step& step = launches.back().step;
          step.name += " by " + to_string(variant);
          step.flops = step.flops * variant.selected;
        }
        break;
      }
      case fusion::Family::attention: launch(schedule_attention, options); break;
      case fusion::Family::scan:
        launch(schedule_scan, ScanLaunch::totals);
        prepares();
        launch(schedule_scan, ScanLaunch::results);
        break;
      case fusion::Family::sort: launch(schedule_sort); break;
      case fusion::Family::scatter:
        launch(schedule_scatter_indices);
        prepares();
        launch(schedule_scatter);
        break;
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
