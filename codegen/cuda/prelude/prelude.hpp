// The CUDA source that comes before every program's kernels.
#pragma once

namespace sinter::cuda {

// The .cuh files of this folder, which the build wraps in a string literal.
extern const char* const prelude_source;

}  // namespace sinter::cuda
