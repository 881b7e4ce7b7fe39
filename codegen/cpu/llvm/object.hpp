// One kernel through LLVM's code generator.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/cpu/portability.hpp"
#include "sinter/codegen/kernel/ir.hpp"

namespace sinter::cpu {

// Sets up LLVM for the host, the first time that it is called.
void initialize_llvm();

std::string kernel_symbol(std::size_t number);

// A position-independent object file that defines `kernel_symbol(number)` and refers to nothing outside
// itself.
std::string compile_object(const kernel::Kernel& kernel, std::size_t number, const Machine& machine,
                           Portability portability);

}  // namespace sinter::cpu
