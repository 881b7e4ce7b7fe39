// `sinter run`: one run, summarised and saved.
#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/diagnose/comparison.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"
#include "sinter/tools/cli/runnable.hpp"

namespace sinter::cli {
namespace {

constexpr std::int64_t shown_elements = 6;
constexpr int shown_digits = 6;

std::string first_values(const Tensor& tensor) {
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::min(tensor.size(), shown_elements); ++i) {
    values.push_back(diagnose::format_element(tensor, i, shown_digits));
  }
  if (tensor.size() > shown_elements) values.emplace_back("...");
  return fmt::format("[{}]", fmt::join(values, ", "));
}

void save_outputs(const std::filesystem::path& folder, const std::vector<Tensor>& outputs) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::io, "cannot make the folder '{}': {}", folder.string(), error.message());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = fmt::format("output_{}.npy", i);
    const bool widen = outputs[i].dtype() == DType::bf16;
    if (widen) notice("NumPy has no bf16, so {} holds f32", name);
    npy::save(folder / name, widen ? outputs[i].cast(DType::f32) : outputs[i]);
  }
}

std::optional<NonFinite> search_for_non_finite(const Graph& graph, std::span<const Tensor> inputs) {
  const Progress progress("checking each node with the reference evaluator");
  return find_non_finite(graph, inputs);
}

// For a graph in which the reference evaluator has found none.
void check_compiled_outputs(const std::vector<Port>& names, const std::vector<Tensor>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<std::int64_t> places = diagnose::non_finite_elements(outputs[i]);
    if (places.empty()) continue;
    fail(ErrorCode::invalid_argument,
         "output '{}' has {} at {}, which only the compiled code makes. 'sinter verify' finds the rewrite or "
         "the kernel",
         names[i].name, diagnose::format_element(outputs[i], places.front()),
         diagnose::format_index(outputs[i].extents(), places.front()));
  }
}

}  // namespace

Status execute(const RunCommand& command) {
  const NamedTensors given = read_inputs(command.model);
  Runnable model(command.model, given, command.backend);
  const Graph& graph = model.graph();
  const std::vector<Tensor> inputs = complete_inputs(graph.ir(), given);
  const std::vector<Port> names = graph.ir().signature().outputs;
  std::optional<NonFinite> non_finite;
  if (command.check_finite) {
    non_finite = model.has_code() ? search_for_non_finite(load_model(command.model, given), inputs)
                                  : search_for_non_finite(graph, inputs);
  }
  const std::vector<Tensor> outputs = model.run(inputs);

  // The files come first, so that they are there even if nothing reads standard output.
  if (!command.output_folder.empty()) save_outputs(command.output_folder, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    print_line("{}: {} = {}", quote_unless_identifier(names[i].name), outputs[i].type(),
               first_values(outputs[i]));
  }
  if (non_finite) fail(ErrorCode::invalid_argument, "{}", non_finite->message);
  if (command.check_finite) check_compiled_outputs(names, outputs);
  return Status::success;
}

}  // namespace sinter::cli
