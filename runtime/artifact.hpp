// Loading a compiled model from a file, with no compiler present. docs/artifacts.md is the reference.
#pragma once

#include <filesystem>

#include "sinter/runtime/executable.hpp"

namespace sinter {

struct LoadOptions {
  int device = 0;  // the GPU, for an artifact of CUDA code
  // Maps the weights, so that processes share them. The file must then not be written to while the executable
  // lives, though it may be replaced or removed. Off, they are copied onto huge pages and the file is let go.
  bool share_weights = true;
};

// Loads the best of the artifact's variants that this machine runs. An artifact is native code: trust it as
// you would a shared library. Throws `io`, `invalid_file` for one that is truncated or altered, and
// `unsupported` for a newer format, another release's code, or a processor that is absent.
Executable load_artifact(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace sinter
