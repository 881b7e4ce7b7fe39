// Kernel IR's `dot` in LLVM IR.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "sinter/codegen/cpu/machine.hpp"

namespace sinter::cpu {

// By `processor`'s own instruction if it has one of that width, and otherwise a product at a time.
llvm::Value* emit_dot(llvm::IRBuilder<>& ir, const Machine& processor, llvm::Value* a, llvm::Value* b,
                      llvm::Value* sums);

}  // namespace sinter::cpu
