#include "sinter/codegen/inspect/listing.hpp"

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cuda/module.hpp"
#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"

namespace sinter {
namespace {

// What a listing is for when there need be no device to ask.
constexpr int default_architecture = 80;

// Each kernel's text, under a comment that describes it.
std::string each_kernel(const LoweredProgram& lowered, char comment,
                        const std::function<std::string(const kernel::Kernel&, std::size_t)>& text_of) {
  std::string text;
  for (std::size_t number = 0; number < lowered.kernels.size(); ++number) {
    text += fmt::format("{}{} {}\n{}", number == 0 ? "" : "\n", comment, describe_kernel(lowered, number),
                        text_of(lowered.kernels[number], number));
  }
  return text;
}

std::string kernel_listing(const LoweredProgram& lowered) {
  return each_kernel(lowered, '#',
                     [](const kernel::Kernel& kernel, std::size_t) { return to_string(kernel); });
}

std::string cuda_listing(const fusion::Plan& plan, Listing kind, CudaOptions options) {
  if (options.architecture == 0) options.architecture = default_architecture;
  const LoweredProgram lowered = cuda::lower(plan, cuda::resolve_architecture(options));
  if (kind == Listing::kernels) return kernel_listing(lowered);
  const std::string source = cuda::program_source(lowered);
  return kind == Listing::cuda ? source : cuda::compile_source(source, options.architecture).ptx;
}

std::string cpu_listing(const fusion::Plan& plan, Listing kind, Isa isa) {
  const cpu::Machine machine = cpu::describe_machine(isa);
  const LoweredProgram lowered = cpu::lower(plan, machine);
  if (kind == Listing::kernels) return kernel_listing(lowered);
  const bool llvm = kind == Listing::llvm;
  return each_kernel(lowered, llvm ? ';' : '#', [&](const kernel::Kernel& kernel, std::size_t number) {
    return llvm ? cpu::llvm_listing(kernel, number, machine) : cpu::assembly_listing(kernel, number, machine);
  });
}

}  // namespace

std::string listing(const Graph& graph, Listing kind, const CompileOptions& options) {
  const std::optional<CudaOptions>& gpu = options.target.cuda_options();
  if (gpu && (kind == Listing::llvm || kind == Listing::assembly)) {
    fail(ErrorCode::invalid_argument,
         "a CUDA target has no LLVM IR or assembly. Ask for its CUDA source or PTX");
  }
  verify(graph.ir());
  ir::Graph source =
      GraphState::of(graph).snapshot([&](const std::string&) { return options.fold_state; }).graph;
  const fusion::Plan plan = fusion::fuse(passes::optimize(std::move(source), options.passes), options.passes);
  if (kind == Listing::fusion) return to_string(plan);
  if (gpu || kind == Listing::cuda || kind == Listing::ptx)
    return cuda_listing(plan, kind, gpu.value_or(CudaOptions{}));
  return cpu_listing(plan, kind, options.target.isa());
}

}  // namespace sinter
