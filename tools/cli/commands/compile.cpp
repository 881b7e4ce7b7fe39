// `sinter compile`: a model as one file that the runtime loads with no compiler.
#include "sinter/codegen/artifact.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {

Status execute(const CompileCommand& command) {
  const Progress progress("compiling " + command.model.path.string());
  const NamedTensors given = read_inputs(command.model);
  Graph graph = load_model(command.model, given);
  check_input_names(graph.ir().signature(), given);
  const std::filesystem::path& file = command.output_file;
  compile_to_file(std::move(graph), file, {.targets = command.targets, .passes = command.passes});

  std::error_code not_a_file;  // a pipe or a device cannot be read back
  const auto bytes = static_cast<double>(std::filesystem::file_size(file, not_a_file));
  if (!not_a_file) {
    print_line("{}: {:.2f} MB, for {}", file.string(), bytes / 1e6,
               artifact::list_processors(artifact::read_contents(file)));
  }
  return Status::success;
}

}  // namespace sinter::cli
