// Times each kernel, and sets it against what the machine can do.
#include <chrono>

#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/diagnose/bound_run.hpp"
#include "sinter/codegen/inspect/diagnose/limits.hpp"
#include "sinter/graph/reference/evaluate.hpp"

namespace sinter {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t fewest_runs = 5;
// Enough for a steady median, and few enough to keep every kernel's time in each.
constexpr std::size_t most_runs = 2000;
// A copy within the lower bound is long enough to time, and one within the upper has left any cache.
constexpr std::int64_t least_copied_bytes = std::int64_t{1} << 20;
constexpr std::int64_t most_copied_bytes = std::int64_t{1} << 29;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

Inspection::Profile time_kernels(const Executable& executable, std::span<const Tensor> inputs,
                                 const ProfileOptions& options) {
  Context context = executable.make_context({.threads = options.threads});
  const diagnose::BoundRun buffers(executable, inputs);
  buffers.run(context);  // which faults in the arena
  std::vector<double> run_ms;
  std::vector<std::vector<double>> kernel_ms(executable.kernel_count());
  const auto end = Clock::now() + std::chrono::duration<double>(options.seconds);
  while (run_ms.size() < fewest_runs || (run_ms.size() < most_runs && Clock::now() < end)) {
    context.set_profiling(true);
    const Clock::time_point start = Clock::now();
    buffers.run(context);
    run_ms.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    const std::vector<KernelTime> times = context.profile();
    for (std::size_t i = 0; i < times.size(); ++i) kernel_ms[i].push_back(times[i].seconds * 1e3);
  }
  Inspection::Profile profile{.run_ms = median(std::move(run_ms))};
  for (std::vector<double>& times : kernel_ms) profile.kernel_ms.push_back(median(std::move(times)));
  return profile;
}

}  // namespace

Inspection profile(const Graph& graph, std::span<const Tensor> inputs, const ProfileOptions& options) {
  InspectOptions at_sizes = options.inspect;
  const Bindings sizes = reference::bind_inputs(graph.ir(), inputs);
  at_sizes.kernels = true;
  at_sizes.sizes.clear();
  for (const Dim& symbol : graph.ir().signature().symbols())
    at_sizes.sizes.emplace(*symbol.symbol_name(), symbol.evaluate(sizes));
  // The listings are for the device that is timed.
  at_sizes.compile.target = resolve(at_sizes.compile.target);
  Inspection inspection = inspect(graph, at_sizes);
  Inspection::Profile& result =
      inspection.profile.emplace(time_kernels(compile(graph, at_sizes.compile), inputs, options));
  if (at_sizes.compile.target.cuda_options()) return inspection;

  result.threads = options.threads == 0 ? available_threads() : options.threads;
  const int cores = std::min(result.threads, available_threads());
  result.peak_gflops = cores * diagnose::measure_fma_peak().flops_per_second / 1e9;
  // A copy within as many bytes as a run touches gets the same help from the caches.
  double touched = 0;
  for (const Inspection::Kernel& kernel : inspection.kernels) touched += kernel.bytes;
  const std::int64_t bytes =
      std::clamp(static_cast<std::int64_t>(touched), least_copied_bytes, most_copied_bytes);
  result.peak_gbs = diagnose::measure_bandwidth(cores, bytes) / 1e9;
  return inspection;
}

}  // namespace sinter
