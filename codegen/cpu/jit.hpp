// From kernel IR to machine code in this process. Nothing of LLVM shows through this header.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/cpu/portability.hpp"
#include "sinter/codegen/kernel/ir.hpp"
#include "sinter/runtime/kernel_abi.hpp"

namespace sinter::cpu {

struct LoadedKernels {
  std::vector<KernelFunction> functions;
  std::shared_ptr<const void> code;  // they may be called while this lives
};

// One line on what the kernel of this number computes.
using KernelLabel = std::function<std::string(std::size_t number)>;

// Compiles the kernels in parallel. gdb learns their symbols, and under SINTER_PERF_MAP `perf` their labels
// too.
LoadedKernels load_kernels(std::span<const kernel::Kernel> kernels, const Machine& machine,
                           const KernelLabel& label = {});

// Compiles the kernels in parallel, each to an object file.
std::vector<std::string> compile_objects(std::span<const kernel::Kernel> kernels, const Machine& machine,
                                         Portability portability);

// All that LLVM knows of this processor, and LLVM's version.
std::string describe_host();

// What `load_kernels` makes of its kernel number `number`, as text.
std::string llvm_listing(const kernel::Kernel& kernel, std::size_t number, const Machine& machine);
std::string assembly_listing(const kernel::Kernel& kernel, std::size_t number, const Machine& machine);

}  // namespace sinter::cpu
