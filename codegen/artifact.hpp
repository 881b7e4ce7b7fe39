// Compiling ahead of time, and getting an artifact's graph back. docs/artifacts.md is the reference.
#pragma once

#include <filesystem>

#include "sinter/codegen/compile.hpp"
#include "sinter/runtime/artifact.hpp"

namespace sinter {

struct ArtifactOptions {
  // Instruction sets of this machine's kind of CPU, or else GPUs. This machine need not be able to run them.
  std::vector<Target> targets = {Target::cpu()};
  PassOptions passes;
  bool fold_state = true;  // as in CompileOptions
};

// Writes one file, whole or not at all, with a variant for each target. Throws `unsupported` for a graph that
// calls the host.
void compile_to_file(const Graph& graph, const std::filesystem::path& path,
                     const ArtifactOptions& options = {});
// The same, freeing each weight of a graph that nothing else holds as soon as it has been packed.
void compile_to_file(Graph&& graph, const std::filesystem::path& path, const ArtifactOptions& options = {});

// The graph as the passes left it, to compile again. It needs neither the processor nor the release that the
// artifact's code is for, and runs none of that code.
Graph load_artifact_graph(const std::filesystem::path& path);

}  // namespace sinter
