// NumPy's `.npy` files.
#pragma once

#include <filesystem>

#include "sinter/graph/types/tensor.hpp"

namespace sinter::npy {

// Reads format versions 1 to 3, in C or Fortran order and in either byte order. Throws `io`, `invalid_file`,
// or `unsupported` for a dtype that Sinter lacks.
Tensor load(const std::filesystem::path& path);

// Writes the whole file or nothing. Throws `io`, or `unsupported` for bf16, which NumPy lacks.
void save(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace sinter::npy
