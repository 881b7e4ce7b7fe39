#include "sinter/codegen/cuda/module.hpp"

#include <future>

#include "sinter/codegen/cuda/emit.hpp"
#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/codegen/cuda/prelude/prelude.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/runtime/thread_pool.hpp"

namespace sinter::cuda {
namespace {

constexpr int oldest_architecture = 75;
// Less source than this compiles in about the time that NVRTC takes to start.
constexpr std::size_t least_part_bytes = 32 << 10;
// Each holds up to some hundreds of megabytes.
constexpr int most_compiler_threads = 16;

std::string kernel_name(std::size_t number) { return fmt::format("sinter_kernel_{}", number); }

// Whether kernels must do nothing after a bad index, so that it does not reach the state. Then all do: one
// kernel may serve several steps, and none should work on what a skipped one has left.
bool must_protect_state(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, &Step::updates_state) &&
         std::ranges::any_of(steps, [](const Step& step) { return !step.checks.empty(); });
}

std::string heading(const LoweredProgram& lowered) {
  std::string source(prelude_source);
  const std::vector<Dim> symbols = all_symbols(lowered.program.signature);
  if (!symbols.empty()) source += '\n';
  for (std::size_t i = 0; i < symbols.size(); ++i)
    source += fmt::format("// s{} is {}\n", i, printable(quote(*symbols[i].symbol_name())));
  return source;
}

// Names from a model are quoted, so that none can end its comment or continue it on the next line.
std::string kernel_source(const LoweredProgram& lowered, std::size_t number) {
  std::string source = fmt::format("\n// {}\n", describe_kernel(lowered, number));
  for (const std::string& node : lowered.nodes[number])
    source += fmt::format("//   {}\n", printable(quote(node)));
  return source + emit_kernel(lowered.kernels[number], kernel_name(number),
                              all_symbols(lowered.program.signature).size(),
                              must_protect_state(lowered.program.steps));
}

std::size_t count_parts(std::span<const std::string> kernels) {
  std::size_t bytes = 0;
  for (const std::string& kernel : kernels) bytes += kernel.size();
  const std::size_t threads = std::min(available_threads(), most_compiler_threads);
  return std::max<std::size_t>(std::min({bytes / least_part_bytes, kernels.size(), threads}), 1);
}

}  // namespace

CudaOptions resolve_architecture(CudaOptions options) {
  if (options.architecture == 0) options.architecture = CudaDevice(options.device).architecture();
  if (options.architecture < oldest_architecture) {
    fail(ErrorCode::unsupported, "the CUDA back end needs sm_{} or later, not sm_{}", oldest_architecture,
         options.architecture);
  }
  return options;
}

std::string program_source(const LoweredProgram& lowered, std::optional<std::size_t> only) {
  std::string source = heading(lowered);
  for (std::size_t number = 0; number < lowered.kernels.size(); ++number) {
    if (!only || *only == number) source += kernel_source(lowered, number);
  }
  return source;
}

// NVRTC works on one thread, so a large program is compiled in parts, side by side.
CudaModule build_module(const LoweredProgram& lowered, const CudaOptions& options) {
  CudaModule module{.device = options.device, .architecture = options.architecture};
  std::vector<std::string> kernels(lowered.kernels.size());
  for (std::size_t number = 0; number < kernels.size(); ++number)
    kernels[number] = kernel_source(lowered, number);
  std::vector<std::string> parts(count_parts(kernels), heading(lowered));
  for (std::size_t number = 0; number < kernels.size(); ++number) {
    const auto shortest = std::ranges::min_element(parts, {}, &std::string::size);
    *shortest += kernels[number];
    module.entries.push_back({kernel_name(number), lowered.kernels[number].threads,
                              static_cast<std::size_t>(shortest - parts.begin())});
  }
  std::vector<std::future<CompiledSource>> compilations;
  compilations.reserve(parts.size());
  for (const std::string& part : parts) {
    const std::launch policy = compilations.empty() ? std::launch::deferred : std::launch::async;
    compilations.push_back(std::async(policy, compile_source, std::cref(part), options.architecture));
  }
  for (std::future<CompiledSource>& compilation : compilations)
    module.images.push_back(compilation.get().image);
  return module;
}

}  // namespace sinter::cuda
