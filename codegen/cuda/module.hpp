// From lowered kernels to what the driver loads.
#pragma once

#include "sinter/codegen/lower.hpp"
#include "sinter/codegen/target.hpp"

namespace sinter::cuda {

// `options` with an architecture: the device's, unless one is given. Throws for one that Sinter does not
// support.
CudaOptions resolve_architecture(CudaOptions options);

// The prelude and every kernel, or only one, as a translation unit that includes nothing.
std::string program_source(const LoweredProgram& lowered, std::optional<std::size_t> only = std::nullopt);

CudaModule build_module(const LoweredProgram& lowered, const CudaOptions& options);

}  // namespace sinter::cuda
