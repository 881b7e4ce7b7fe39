#include "sinter/codegen/inspect/listing.hpp"

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cuda/module.hpp"
#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/inspect/source.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace {

std::optional<std::size_t> code_of(const LoweredProgram& lowered, std::optional<std::size_t> launch) {
  if (!launch) return std::nullopt;
  const std::vector<Step>& steps = lowered.program.steps;
  if (*launch < steps.size()) return steps[*launch].kernel;
  fail(ErrorCode::invalid_argument, "there is no kernel {}. A run launches {}, numbered from 0", *launch,
       steps.size());
}

std::string text_of(const LoweredProgram& lowered, std::size_t number, Listing kind, const Target& target) {
  const kernel::Kernel& kernel = lowered.kernels[number];
  if (kind == Listing::kernels) return to_string(kernel);
  const auto show = kind == Listing::llvm ? cpu::llvm_listing : cpu::assembly_listing;
  return show(kernel, number, cpu::describe_machine(target.isa()));
}

}  // namespace

std::string listing(const Graph& graph, Listing kind, const CompileOptions& options,
                    std::optional<std::size_t> launch) {
  const std::optional<CudaOptions>& gpu = options.target.cuda_options();
  if (gpu && (kind == Listing::llvm || kind == Listing::assembly)) {
    fail(ErrorCode::invalid_argument,
         "a CUDA target has no LLVM IR or assembly. Ask for its CUDA source or PTX");
  }
  const StandardFloatMode float_mode;
  verify(graph.ir());
  const fusion::Plan plan =
      fusion::fuse(passes::optimize(inspection::source_of(graph, options), options.passes), options.passes);
  if (kind == Listing::fusion) return to_string(plan);
  const bool is_cuda = kind == Listing::cuda || kind == Listing::ptx;
  const Target target = inspection::offline(is_cuda && !gpu ? Target::cuda() : options.target);
  const LoweredProgram lowered = lower_for(plan, target);
  const std::optional<std::size_t> only = code_of(lowered, launch);
  if (is_cuda) {
    const std::string source = cuda::program_source(lowered, only);
    return kind == Listing::cuda ? source
                                 : cuda::compile_source(source, target.cuda_options()->architecture).ptx;
  }
  std::string text;
  for (std::size_t number = 0; number < lowered.kernels.size(); ++number) {
    if (only && *only != number) continue;
    text += fmt::format("{}{} {}\n{}", text.empty() ? "" : "\n", kind == Listing::llvm ? ';' : '#',
                        describe_kernel(lowered, number), text_of(lowered, number, kind, target));
  }
  return text;
}

}  // namespace sinter
