// `sinter run`: one run, summarised and saved.
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/tools/cli/comparison.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {
namespace {

constexpr std::int64_t shown_elements = 6;
constexpr int shown_digits = 6;

std::string first_values(const Tensor& tensor) {
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::min(tensor.size(), shown_elements); ++i) {
    values.push_back(format_element(tensor, i, shown_digits));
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

}  // namespace

Status execute(const RunCommand& command) {
  const NamedTensors given = read_inputs(command.model);
  Graph graph = load_model(command.model, given);
  const std::vector<Tensor> inputs = complete_inputs(graph.ir(), given);
  const std::vector<Port> names = graph.ir().signature().outputs;
  const std::vector<Tensor> outputs = run_once(std::move(graph), inputs, command.backend);

  // The files come first, so that they are there even if nothing reads standard output.
  if (!command.output_folder.empty()) save_outputs(command.output_folder, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    print_line("{}: {} = {}", quote_unless_identifier(names[i].name), outputs[i].type(),
               first_values(outputs[i]));
  }
  return Status::success;
}

}  // namespace sinter::cli
