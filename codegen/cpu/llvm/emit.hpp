// Kernel IR to LLVM IR, one instruction at a time.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/kernel/ir.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace sinter::cpu {

// Adds a function with KernelFunction's signature to `module`. `processor` is what will run it. Where that
// has no FMA, one is a multiplication and an addition: the exact one would be a call into the C library.
llvm::Function* emit_function(const kernel::Kernel& kernel, const std::string& name, const Machine& processor,
                              llvm::Module& module);

}  // namespace sinter::cpu
