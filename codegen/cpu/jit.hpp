// From kernel IR to machine code in this process. Nothing of LLVM shows through this header.
#pragma once

#include <memory>
#include <span>

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/kernel/ir.hpp"
#include "sinter/runtime/kernel_abi.hpp"

namespace sinter::cpu {

struct LoadedKernels {
  std::vector<KernelFunction> functions;
  std::shared_ptr<const void> code;  // they may be called while this lives
};

// Compiles the kernels in parallel.
LoadedKernels load_kernels(std::span<const kernel::Kernel> kernels, const Machine& machine);

// What `load_kernels` makes of its kernel number `number`, as text.
std::string llvm_listing(const kernel::Kernel& kernel, std::size_t number, const Machine& machine);
std::string assembly_listing(const kernel::Kernel& kernel, std::size_t number, const Machine& machine);

}  // namespace sinter::cpu
