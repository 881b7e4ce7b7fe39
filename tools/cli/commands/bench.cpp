// `sinter bench`: the time to compile a model, and the latency of whole runs.
#include <fstream>

#include <nlohmann/json.hpp>

#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/diagnose/bound_run.hpp"
#include "sinter/codegen/inspect/diagnose/rates.hpp"
#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"
#include "sinter/tools/cli/runnable.hpp"
#include "sinter/tools/cli/stopwatch.hpp"

namespace sinter::cli {
namespace {

// The warm-up's time, as a share of the measurement's. It faults in the arena and raises the clock rate.
constexpr double warm_up_share = 0.2;
constexpr std::size_t fewest_runs = 5;
// Keeps the samples from showing in the peak memory of a tiny model.
constexpr std::size_t most_runs = 200'000;

struct Measurement {
  double compile_ms = 0;
  std::vector<double> run_ms;  // sorted
  double flops = 0;            // in one run
  int kernels = 0;
  std::int64_t arena_bytes = 0;
  std::optional<std::int64_t> peak_rss_bytes;
  std::optional<std::int64_t> running_rss_bytes;  // a run frees nothing, so the last shows its peak
  std::optional<Inspection> profiled;

  double median_ms() const { return (run_ms[(run_ms.size() - 1) / 2] + run_ms[run_ms.size() / 2]) / 2; }
  double p99_ms() const { return run_ms[(run_ms.size() * 99 + 99) / 100 - 1]; }  // by nearest rank
};

std::vector<double> time_runs(const std::function<void()>& run, double seconds, std::size_t fewest) {
  std::vector<double> times;
  const Stopwatch total;
  while (times.size() < fewest || (total.milliseconds() < seconds * 1e3 && times.size() < most_runs)) {
    const Stopwatch one;
    run();
    times.push_back(one.milliseconds());
  }
  std::ranges::sort(times);
  return times;
}

std::vector<double> time_warm_runs(const std::function<void()>& run, double seconds) {
  time_runs(run, seconds * warm_up_share, 1);
  return time_runs(run, seconds, fewest_runs);
}

// Of the graph as it was loaded, so that the count does not depend on the passes. A size that the run finds
// counts at its upper bound.
double count_flops(const ir::Graph& loaded, std::span<const Tensor> inputs) {
  const ir::Graph graph = gradient::differentiate(loaded);
  const Signature signature = graph.signature();
  const Bindings sizes = reference::bind_inputs(graph, inputs);
  const SizeLimits limits(signature, sizes);
  const ir::ValueMap<bool> live = ir::live_nodes(graph);
  double flops = 0;
  for (const ir::Value value : graph.values()) {
    if (live[value]) flops += static_cast<double>(limits.of(graph.flops(value)));
  }
  return flops;
}

// getrusage would count the memory of the process that started this one.
std::optional<std::int64_t> resident_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

// Points the views at copies in device memory, which it returns. An input that decides a shape stays behind.
std::vector<DeviceTensor> move_to_device(const CudaDevice& device, const Signature& signature,
                                         std::span<TensorView> inputs, std::span<MutableTensorView> outputs) {
  std::vector<DeviceTensor> copies;
  copies.reserve(inputs.size() + outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!signature.inputs[i].pinned) inputs[i] = copies.emplace_back(device.upload(inputs[i])).view();
  }
  for (MutableTensorView& output : outputs) {
    const Extents extents(output.extents.begin(), output.extents.end());
    output = copies.emplace_back(device, output.dtype, extents).mutable_view();
  }
  return copies;
}

void measure_compiled(Runnable& model, std::span<const Tensor> inputs, const BenchCommand& command,
                      Measurement& result) {
  const Stopwatch compiling;
  const Executable executable = model.executable(LogLevel::info);
  Context context = executable.make_context(command.backend.context);
  result.compile_ms += compiling.milliseconds();

  diagnose::BoundRun buffers(executable, inputs);
  std::vector<DeviceTensor> on_device;
  if (command.on_device) {
    const CudaDevice device(command.backend.compile.target.cuda_options()->device);
    on_device = move_to_device(device, executable.signature(), buffers.inputs(), buffers.outputs());
  }
  result.run_ms = time_warm_runs([&] { buffers.run(context); }, command.seconds);
  result.running_rss_bytes = resident_bytes("VmRSS:");
  result.kernels = executable.kernel_count();
  result.arena_bytes = context.arena_bytes();
}

Measurement measure(const BenchCommand& command) {
  const NamedTensors given = read_inputs(command.model);
  const Stopwatch loading;
  Runnable model(command.model, given, command.backend);
  const Graph& graph = model.graph();
  Measurement result{.compile_ms = loading.milliseconds()};
  const std::vector<Tensor> inputs = complete_inputs(graph.ir(), given);
  result.flops = count_flops(graph.ir(), inputs);
  if (command.backend.reference) {
    result.run_ms = time_warm_runs([&] { reference::evaluate(graph.ir(), inputs); }, command.seconds);
  } else {
    measure_compiled(model, inputs, command, result);
  }
  result.peak_rss_bytes = resident_bytes("VmHWM:");
  if (!command.profile) return result;

  // The profile starts afresh, so that its clocks and its memory change none of the figures above.
  const InspectOptions inspect{.compile = model.backend().compile,
                               .name = command.model.path.filename().string(),
                               .generated_code = false};
  result.profiled =
      profile(load_model(command.model, given), inputs,
              {.inspect = inspect, .threads = command.backend.context.threads, .seconds = command.seconds});
  return result;
}

double gigaflops(double flops, double seconds) { return seconds > 0 ? flops / seconds / 1e9 : 0; }

void add_profile(nlohmann::ordered_json& json, const Inspection& inspection) {
  const auto or_null = [](std::optional<double> figure) {
    return figure ? nlohmann::ordered_json(*figure) : nlohmann::ordered_json();
  };
  const auto if_known = [&](double limit) {
    return or_null(limit > 0 ? std::optional(limit) : std::nullopt);
  };
  json["peak_gflops"] = if_known(inspection.profile->peak_gflops);
  json["peak_gbs"] = if_known(inspection.profile->peak_gbs);
  nlohmann::ordered_json& rows = json["profile"] = nlohmann::ordered_json::array();
  for (const diagnose::KernelRates& rates : diagnose::kernel_rates(inspection)) {
    const Inspection::Kernel& kernel = inspection.kernels[rows.size()];
    rows.push_back({{"name", kernel.name},
                    {"origin", kernel.origins.empty() ? "" : kernel.origins.front()},
                    {"ms", rates.ms},
                    {"gflops", rates.gflops},
                    {"gbs", rates.gbs},
                    {"flops_share", or_null(rates.flops_share)},
                    {"bandwidth_share", or_null(rates.bandwidth_share)}});
  }
}

void print_json(const Measurement& result) {
  nlohmann::ordered_json json = {{"compile_ms", result.compile_ms},   {"median_ms", result.median_ms()},
                                 {"p99_ms", result.p99_ms()},         {"kernels", result.kernels},
                                 {"arena_bytes", result.arena_bytes}, {"flops", result.flops},
                                 {"runs", result.run_ms.size()},      {"peak_rss_bytes", nullptr}};
  if (result.peak_rss_bytes) json["peak_rss_bytes"] = *result.peak_rss_bytes;
  json["running_rss_bytes"] =
      result.running_rss_bytes ? nlohmann::ordered_json(*result.running_rss_bytes) : nullptr;
  if (result.profiled) add_profile(json, *result.profiled);
  print_line("{}",
             json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::ordered_json::error_handler_t::replace));
}

void print_text(const Measurement& result) {
  const auto megabytes = [](std::int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  print_line("compile      {:.1f} ms", result.compile_ms);
  print_line("median       {:.4g} ms ({:.1f} GFLOP/s)", result.median_ms(),
             gigaflops(result.flops, result.median_ms() / 1e3));
  print_line("p99          {:.4g} ms ({} runs)", result.p99_ms(), result.run_ms.size());
  print_line("kernels      {}", result.kernels);
  print_line("arena        {:.2f} MB", megabytes(result.arena_bytes));
  if (result.peak_rss_bytes) print_line("peak memory  {:.1f} MB", megabytes(*result.peak_rss_bytes));
  if (result.running_rss_bytes) print_line("  in runs    {:.1f} MB", megabytes(*result.running_rss_bytes));
  if (result.profiled) write_result('\n' + profile_table(*result.profiled));
}

}  // namespace

Status execute(const BenchCommand& command) {
  const Measurement result = [&] {
    const Progress progress("timing " + command.model.path.string());
    return measure(command);
  }();
  // The file comes first, so that it is there even if nothing reads standard output.
  if (!command.trace_file.empty()) write_file(command.trace_file, to_chrome_trace(*result.profiled));
  (command.json ? print_json : print_text)(result);
  return Status::success;
}

}  // namespace sinter::cli
