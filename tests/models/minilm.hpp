// The published all-MiniLM-L6-v2 model, for the suites that need it.
#pragma once

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/tests/support/skip.hpp"

namespace sinter::test {

// Skips the suite where the model has not been downloaded.
inline Graph load_minilm() {
  const std::string path = ".cache/models/minilm.onnx";
  if (!std::filesystem::exists(path))
    skip_suite("MiniLM is not at " + path + "; `tools/fetch-model minilm` downloads it");
  return onnx::load(path);
}

}  // namespace sinter::test
