#include "sinter/codegen/cuda/module.hpp"

#include "sinter/codegen/cuda/emit.hpp"
#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/codegen/cuda/prelude/prelude.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/runtime/cuda/device.hpp"

namespace sinter::cuda {
namespace {

constexpr int oldest_architecture = 75;

std::string kernel_name(std::size_t number) { return fmt::format("sinter_kernel_{}", number); }

// Whether kernels must do nothing after a bad index, so that it does not reach the state. Then all do: one
// kernel may serve several steps, and none should work on what a skipped one has left.
bool must_protect_state(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, &Step::updates_state) &&
         std::ranges::any_of(steps, [](const Step& step) { return !step.checks.empty(); });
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

// Names from a model are quoted, so that none can end its comment or continue it on the next line.
std::string program_source(const LoweredProgram& lowered, std::optional<std::size_t> only) {
  std::string source(prelude_source);
  const std::vector<Dim> symbols = all_symbols(lowered.program.signature);
  const bool guarded = must_protect_state(lowered.program.steps);
  if (!symbols.empty()) source += '\n';
  for (std::size_t i = 0; i < symbols.size(); ++i)
    source += fmt::format("// s{} is {}\n", i, printable(quote(*symbols[i].symbol_name())));
  for (std::size_t number = 0; number < lowered.kernels.size(); ++number) {
    if (only && *only != number) continue;
    source += fmt::format("\n// {}\n", describe_kernel(lowered, number));
    for (const std::string& node : lowered.nodes[number])
      source += fmt::format("//   {}\n", printable(quote(node)));
    source += emit_kernel(lowered.kernels[number], kernel_name(number), symbols.size(), guarded);
  }
  return source;
}

CudaModule build_module(const LoweredProgram& lowered, const CudaOptions& options) {
  CudaModule module{.device = options.device,
                    .architecture = options.architecture,
                    .image = compile_source(program_source(lowered), options.architecture).image};
  for (const kernel::Kernel& kernel : lowered.kernels)
    module.entries.push_back({kernel_name(module.entries.size()), kernel.threads});
  return module;
}

}  // namespace sinter::cuda
