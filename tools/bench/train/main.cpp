// `sinter_train`: trains one of the benchmark's workloads with AdamW, and reports the losses and what a step
// costs.
#include <iostream>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "sinter/codegen/inspect/views/table.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/weights/checkpoint.hpp"
#include "sinter/tools/bench/train/trainer.hpp"
#include "sinter/tools/cli/stopwatch.hpp"

namespace sinter::bench {
namespace {

using Json = nlohmann::ordered_json;

// The warm-up's time, as a share of the measurement's.
constexpr double warm_up_share = 0.2;
constexpr std::size_t fewest_steps = 3;
// A unit that has died gets no gradient, so Adam's moments for it decay until, after some 700 steps, they are
// subnormal and slow to compute with. Timing starts the training afresh well before that.
constexpr std::int64_t restart_after = 200;

struct Options {
  TrainerOptions trainer{.context = {.threads = 1}};
  int steps = 20;
  double seconds = 0;
  std::filesystem::path save;
  bool profile = false;
  bool json = false;
  bool rounds = false;
};

void declare_options(CLI::App& app, Options& options) {
  TrainerOptions& trainer = options.trainer;
  const auto set_isa = [&trainer](const std::string& name) {
    const std::optional<Isa> isa = parse_isa(name);
    if (!isa) throw CLI::ValidationError("--isa", "unknown instruction set " + name);
    trainer.compile.target = Target::cpu(*isa);
  };
  app.set_version_flag("--version", SINTER_VERSION);
  app.add_option("workload", trainer.workload)->required()->check(CLI::IsMember({"mlp", "transformer"}));
  app.add_option("--weights", trainer.weights, "A checkpoint to start from. Default: seeded");
  app.add_option("--batches", trainer.batches,
                 "A safetensors file of stacked inputs and labels. Default: seeded");
  app.add_option("--steps", options.steps, "How many steps to take and print the loss of. Default: 20")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--save", options.save, "Where to save the weights after those steps");
  app.add_option("--seconds", options.seconds, "Then times further steps for this long")
      ->check(CLI::Range(0.0, 3600.0));
  app.add_flag("--profile", options.profile, "Then times each kernel");
  app.add_flag("--rounds", options.rounds, "Then times steps for each number of seconds on standard input");
  app.add_option("--threads", trainer.context.threads, "Default: 1")->check(CLI::PositiveNumber);
  app.add_option_function<std::string>("--isa", set_isa, "An instruction set such as avx2");
  app.add_flag("--no-backward-fusion{false}", trainer.compile.passes.backward_fusion.enabled);
  app.add_option("--disable-pass", trainer.compile.passes.disabled_passes);
  app.add_option("--disable-rule", trainer.compile.passes.disabled_rules);
  app.add_flag("--json", options.json, "Prints a line of JSON for the report, and one for each round");
}

std::vector<double> time_steps(Trainer& trainer, double seconds, std::size_t fewest) {
  std::vector<double> times;
  for (const cli::Stopwatch total; times.size() < fewest || total.milliseconds() < seconds * 1e3;) {
    if (trainer.steps_taken() >= restart_after) trainer.restart();
    const cli::Stopwatch one;
    trainer.step();
    times.push_back(one.milliseconds());
  }
  return times;
}

double median_ms(Trainer& trainer, double seconds) {
  time_steps(trainer, warm_up_share * seconds, 1);
  std::vector<double> times = time_steps(trainer, seconds, fewest_steps);
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

// Reading the clock round each kernel takes time, so the profile comes from steps of its own.
Json profile(Trainer& trainer, double seconds) {
  trainer.context().set_profiling(true);
  const auto steps = static_cast<double>(time_steps(trainer, seconds, fewest_steps).size());
  Json kernels = Json::array();
  for (const KernelTime& kernel : trainer.context().profile()) {
    kernels.push_back({{"name", kernel.name},
                       {"origin", kernel.origin},
                       {"ms", kernel.seconds * 1e3 / steps},
                       {"gflops", kernel.seconds > 0 ? kernel.flops / kernel.seconds / 1e9 : 0}});
  }
  trainer.context().set_profiling(false);
  return kernels;
}

void print_profile(const Json& kernels) {
  double total_ms = 0;
  for (const Json& kernel : kernels) total_ms += kernel["ms"].get<double>();
  Table table = {{"kernel", "ms", "share", "GFLOP/s", "origin"}};
  for (const Json& kernel : kernels) {
    const auto ms = kernel["ms"].get<double>();
    table.push_back({kernel["name"].get<std::string>(), fmt::format("{:.4f}", ms),
                     fmt::format("{:.1f}%", 100 * ms / total_ms),
                     fmt::format("{:.1f}", kernel["gflops"].get<double>()),
                     kernel["origin"].get<std::string>()});
  }
  fmt::print("\n{}", format_table(table, "<>>><"));
}

void print(const Json& report, bool as_json) {
  if (as_json) {
    fmt::print("{}\n", report.dump());
  } else {
    if (report.contains("kernels")) {
      fmt::print("compile  {:.1f} ms\nkernels  {}\narena    {:.2f} MB\n", report["compile_ms"].get<double>(),
                 report["kernels"].get<int>(), report["arena_bytes"].get<double>() / 1e6);
    }
    if (report.contains("median_ms")) fmt::print("median   {:.4g} ms\n", report["median_ms"].get<double>());
    if (report.contains("profile")) print_profile(report["profile"]);
  }
  std::fflush(stdout);
}

void train(const Options& options) {
  Trainer trainer(options.trainer);
  std::vector<float> losses;
  for (int step = 1; step <= options.steps; ++step) {
    losses.push_back(trainer.step());
    if (!options.json) fmt::print("step {:<3} loss {:.6f}\n", step, losses.back());
  }
  if (!options.save.empty()) checkpoint::save(options.save, trainer.weights());

  Json report = {
      {"losses", losses}, {"compile_ms", trainer.compile_ms()}, {"kernels", trainer.kernel_count()}};
  if (options.seconds > 0) report["median_ms"] = median_ms(trainer, options.seconds);
  if (options.profile) report["profile"] = profile(trainer, options.seconds);
  report["arena_bytes"] = trainer.context().arena_bytes();
  print(report, options.json);
  for (double seconds = 0; options.rounds && std::cin >> seconds;)
    print({{"median_ms", median_ms(trainer, seconds)}}, options.json);
}

}  // namespace
}  // namespace sinter::bench

int main(int argc, char** argv) try {
  CLI::App app("Trains one of the benchmark's workloads with AdamW");
  sinter::bench::Options options;
  sinter::bench::declare_options(app, options);
  CLI11_PARSE(app, argc, argv);
  sinter::bench::train(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sinter_train: %s\n", error.what());
  return 1;
}
