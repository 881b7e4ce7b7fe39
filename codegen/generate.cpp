#include "sinter/codegen/generate.hpp"

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cuda/module.hpp"
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter {

Target resolve(const Target& target) {
  if (target.cuda_options()) return Target::cuda(cuda::resolve_architecture(*target.cuda_options()));
  return Target::cpu(cpu::describe_machine(target.isa()).isa);
}

LoweredProgram lower_for(const fusion::Plan& plan, const Target& target) {
  if (target.cuda_options()) return cuda::lower(plan, cuda::resolve_architecture(*target.cuda_options()));
  return cpu::lower(plan, cpu::describe_machine(target.isa()));
}

Program generate_code(LoweredProgram lowered, const Target& target) {
  if (target.cuda_options()) {
    lowered.program.cuda = cuda::build_module(lowered, cuda::resolve_architecture(*target.cuda_options()));
  } else {
    const auto label = [&](std::size_t number) {
      const Step& first = *std::ranges::find(lowered.program.steps, number, &Step::kernel);
      return first.origin.empty() ? first.name : first.name + ' ' + quote(first.origin);
    };
    cpu::LoadedKernels loaded =
        cpu::load_kernels(lowered.kernels, cpu::describe_machine(target.isa()), label);
    lowered.program.kernels = std::move(loaded.functions);
    lowered.program.code = std::move(loaded.code);
  }
  for (const Tensor& constant : std::move(lowered.constants).pack())
    lowered.program.constants.emplace_back(constant);
  return std::move(lowered.program);
}

}  // namespace sinter
