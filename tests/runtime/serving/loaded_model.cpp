#include <cstdlib>

#include "sinter/runtime/artifact.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"
#include "sinter/tests/support/skip.hpp"

namespace sinter::test {

Executable served_model(int version) {
  const char* folder = std::getenv("SINTER_SERVED_MODELS");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  if (folder == nullptr) skip_suite("it needs the CPU back end, or its artifacts in SINTER_SERVED_MODELS");
  return load_artifact(std::filesystem::path(folder) / served_file(version));
}

}  // namespace sinter::test
