// Kernel IR to CUDA source, one instruction to a statement.
#pragma once

#include "sinter/codegen/kernel/ir.hpp"

namespace sinter::cuda {

// A function with the parameters of runtime/cuda/kernel_abi.hpp. It relies on the files of prelude/. If it is
// `guarded`, it does nothing once an earlier step has met a bad index.
std::string emit_kernel(const kernel::Kernel& kernel, const std::string& name, std::size_t symbols,
                        bool guarded);

}  // namespace sinter::cuda
