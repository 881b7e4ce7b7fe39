#include "sinter/runtime/artifact.hpp"

#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/runtime/artifact/load.hpp"

namespace sinter {

Executable load_artifact(const std::filesystem::path& path, const LoadOptions& options) {
  return artifact::instantiate(artifact::read_contents(path), path.string(), options);
}

void Executable::save(const std::filesystem::path& path) const {
  for (const HostStep& step : program_->host_steps) {
    if (step.found_size) continue;
    fail(ErrorCode::unsupported, "cannot save {}: {} calls a host function, which no file can hold",
         path.string(), step.node);
  }
  if (!program_->artifact) {
    fail(ErrorCode::invalid_argument,
         "cannot save {}: the executable has not kept its graph. Compile it with `savable` set",
         path.string());
  }
  artifact::write_contents(path, *program_->artifact);
}

}  // namespace sinter
