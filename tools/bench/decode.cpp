// Times greedy decoding of an exported decoder whose past and present are bound to a cache.
#include <numeric>

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/modules/nn/layers/decoding.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/tools/cli/stopwatch.hpp"

namespace sinter {
namespace {

using Ids = std::vector<std::int64_t>;

struct Options {
  std::string model;
  std::string ids;
  std::string isa = "native";
  WeightFormat weights = WeightFormat::unchanged;
  int threads = 1;
  int prompt = 128;
  int steps = 32;
  int rounds = 3;
  bool profile = false;
};

Ids prompt_of(const Options& options) {
  if (options.ids.empty()) {
    Ids ids(options.prompt);
    for (int i = 0; i < options.prompt; ++i) ids[i] = i % 100;
    return ids;
  }
  const Tensor given = npy::load(options.ids).cast(DType::i64);
  if (given.size() == 0) throw Error(ErrorCode::invalid_argument, options.ids + " holds no ids");
  return {given.data<std::int64_t>().begin(), given.data<std::int64_t>().end()};
}

// The inputs that Hugging Face's exports take, for `ids` after `held` tokens.
std::vector<Tensor> inputs_for(const Signature& signature, const Ids& ids, std::int64_t held) {
  std::vector<Tensor> inputs;
  for (const Port& port : signature.inputs) {
    Ids values = ids;
    if (port.name == "attention_mask") {
      values.assign(held + ids.size(), 1);
    } else if (port.name == "position_ids") {
      std::iota(values.begin(), values.end(), held);
    } else if (port.name != "input_ids") {
      throw Error(ErrorCode::unsupported, "there is no value to give the input '" + port.name + "'");
    }
    inputs.push_back(Tensor::of({1, std::ssize(values)}, values).cast(port.type.dtype));
  }
  return inputs;
}

// The likeliest token after the last.
std::int64_t greedy(const Tensor& logits) {
  const std::span<const float> last = logits.data().last(logits.extents().back());
  return std::ranges::max_element(last) - last.begin();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void print_profile(const std::vector<KernelTime>& kernels, int steps) {
  std::map<std::string, double> seconds;
  for (const KernelTime& kernel : kernels) seconds[kernel.name] += kernel.seconds;
  for (const auto& [name, total] : seconds)
    fmt::print(stderr, "{:9.3f} ms a token  {}\n", total * 1e3 / steps, name);
}

void measure(const Options& options) {
  const Ids prompt = prompt_of(options);
  const cli::Stopwatch compiling;
  const onnx::CacheOptions cache{.capacity = std::ssize(prompt) + options.steps};
  const std::optional<Isa> isa = options.isa == "native" ? Isa::native : parse_isa(options.isa);
  if (!isa) throw Error(ErrorCode::invalid_argument, "there is no instruction set '" + options.isa + "'");
  const Executable executable =
      compile(onnx::load(options.model, {.cache = cache}),
              {.target = Target::cpu(*isa), .passes = {.weights = options.weights}});
  Context context = executable.make_context({.threads = options.threads});
  const double compile_ms = compiling.milliseconds();

  const auto next = [&](const Ids& ids, std::vector<double>& times) {
    const std::vector<Tensor> inputs =
        inputs_for(executable.signature(), ids, nn::cached_tokens(context.state()));
    const cli::Stopwatch running;
    const std::vector<Tensor> outputs = context.run(inputs);
    times.push_back(running.milliseconds());
    return greedy(outputs.at(0));
  };
  std::vector<double> prompt_ms;
  std::vector<double> token_ms;
  Ids tokens;
  for (int round = 0; round < options.rounds; ++round) {
    nn::rewind_cache(context.state());
    tokens = {next(prompt, prompt_ms)};
    context.set_profiling(options.profile);
    for (int step = 0; step < options.steps; ++step) tokens.push_back(next({tokens.back()}, token_ms));
    context.set_profiling(false);
  }
  if (options.profile) print_profile(context.profile(), options.steps);
  fmt::print(
      R"({{"compile_ms": {:.1f}, "prompt_ms": {:.3f}, "token_ms": {:.3f}, "tokens_per_second": {:.2f}, )"
      R"("kernels": {}, "arena_bytes": {}, "tokens": {}}})"
      "\n",
      compile_ms, median(prompt_ms), median(token_ms), 1e3 / median(token_ms), executable.kernel_count(),
      context.arena_bytes(), tokens);
}

int run(int count, char** arguments) {
  Options options;
  CLI::App app("Times a prompt and then greedy decoding, and prints the medians as JSON.");
  app.add_option("MODEL", options.model, "An ONNX decoder with past_key_values.* and present.*")->required();
  app.add_option("--ids", options.ids, "An .npy file of the prompt's token ids");
  app.add_option("--prompt", options.prompt, "The length of a made-up prompt")->check(CLI::PositiveNumber);
  app.add_option("--steps", options.steps, "Tokens after the prompt")->check(CLI::PositiveNumber);
  app.add_option("--rounds", options.rounds, "How often to do both")->check(CLI::PositiveNumber);
  app.add_option("--threads", options.threads, "Threads to run on")->check(CLI::PositiveNumber);
  app.add_option("--isa", options.isa, "The instruction set to schedule for");
  const std::map<std::string, WeightFormat> formats{
      {"f16", WeightFormat::f16}, {"bf16", WeightFormat::bf16}, {"int8", WeightFormat::int8}};
  app.add_option("--weights", options.weights, "Hold the weights in fewer bits")
      ->transform(CLI::CheckedTransformer(formats));
  app.add_flag("--profile", options.profile, "Also print a token's time by kernel, to standard error");
  CLI11_PARSE(app, count, arguments);
  measure(options);
  return 0;
}

}  // namespace
}  // namespace sinter

int main(int count, char** arguments) {
  try {
    return sinter::run(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sinter_decode: %s\n", error.what());
    return 1;
  }
}
