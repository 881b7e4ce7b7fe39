#include "sinter/codegen/artifact.hpp"

#include "sinter/codegen/artifact/build.hpp"
#include "sinter/codegen/artifact/stored_graph.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/artifact/file.hpp"

namespace sinter {
namespace {

CompileOptions first_compile(const ArtifactOptions& options) {
  if (options.targets.empty()) fail(ErrorCode::invalid_argument, "an artifact needs a target");
  return {.target = options.targets.front(), .passes = options.passes, .fold_state = options.fold_state};
}

void write_artifact(Snapshot source, const std::filesystem::path& path, const ArtifactOptions& options) {
  source = optimize_snapshot(std::move(source), first_compile(options));
  if (const ir::Node* call = artifact::find_host_call(source.graph)) {
    fail(ErrorCode::unsupported, "cannot save {}: {} calls a host function, which no file can hold",
         path.string(), describe(*call));
  }
  artifact::write_contents(
      path, artifact::build(std::move(source), options.targets, options.passes, cpu::Portability::level));
}

}  // namespace

void compile_to_file(const Graph& graph, const std::filesystem::path& path, const ArtifactOptions& options) {
  write_artifact(take_snapshot(graph, first_compile(options)), path, options);
}

void compile_to_file(Graph&& graph, const std::filesystem::path& path, const ArtifactOptions& options) {
  Snapshot source = take_snapshot(Graph(std::move(graph)), first_compile(options));
  write_artifact(std::move(source), path, options);
}

Graph load_artifact_graph(const std::filesystem::path& path) {
  return Graph(artifact::restore_graph(artifact::read_contents(path), path.string()));
}

}  // namespace sinter
