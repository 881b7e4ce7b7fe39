#include "sinter/tools/cli/model.hpp"

#include "sinter/codegen/artifact.hpp"
#include "sinter/graph/gradient.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/zoo/zoo.hpp"
#include "sinter/tools/cli/extension.hpp"
#include "sinter/tools/cli/graph_file.hpp"

namespace sinter::cli {
namespace {

// The importer takes an input that decides a shape only in the model's own dtype, which is not known until
// the model has been read. For shapes and axes that is i64, so other integers get a second try as that.
Graph read_onnx(const ModelOptions& options, NamedTensors inputs) {
  try {
    return onnx::load(options.path, {.dims = options.dims, .inputs = inputs});
  } catch (const Error& error) {
    if (std::string_view(error.what()).ends_with("must be given at import")) {
      fail(error.code(), "{}. Give it with --input NAME=FILE", error.what());
    }
    if (error.code() != ErrorCode::type_mismatch) throw;
  }
  for (auto& [name, tensor] : inputs) {
    if (is_integer(tensor.dtype())) tensor = tensor.cast(DType::i64);
  }
  return onnx::load(options.path, {.dims = options.dims, .inputs = inputs});
}

Graph read_graph(const ModelOptions& options, const NamedTensors& inputs) {
  std::error_code ignored;  // whatever is wrong with the path is reported when it is opened
  if (is_artifact(options.path) || std::filesystem::is_directory(options.path, ignored)) {
    Graph graph = is_artifact(options.path) ? load_artifact_graph(options.path) : zoo::load(options.path);
    return options.dims.empty() ? std::move(graph) : Graph(ir::specialize(graph.ir(), options.dims));
  }
  if (has_extension(options.path, ".safetensors") || has_extension(options.path, ".json")) {
    fail(ErrorCode::invalid_file, "{} is only a part of a model. For one from Hugging Face, give its folder",
         options.path.string());
  }
  if (!has_extension(options.path, ".sg")) return read_onnx(options, inputs);
  ir::Graph graph = load_graph_file(options.path);
  return Graph(options.dims.empty() ? std::move(graph) : ir::specialize(graph, options.dims));
}

// Each is an output named NAME.grad.
void append_gradients(const Graph& graph, const std::vector<std::string>& names) {
  const std::vector<GraphTensor> outputs = graph.outputs();
  if (outputs.empty()) fail(ErrorCode::invalid_argument, "--grad needs an output, and the model has none");
  const auto expect_float = [](const GraphTensor& tensor, const std::string& role) {
    if (!is_float(tensor.dtype()))
      fail(ErrorCode::type_mismatch, "--grad: only floats have gradients, but {} is {}", role, tensor.type());
  };
  expect_float(outputs.front(), "the first output");
  std::vector<GraphTensor> tensors;
  tensors.reserve(names.size());
  for (const std::string& name : names)
    expect_float(tensors.emplace_back(graph.find(name)), fmt::format("'{}'", name));
  GraphState::of(graph).origin = "--grad";
  const std::vector<GraphTensor> gradients = grad(outputs.front(), tensors);
  for (std::size_t i = 0; i < names.size(); ++i) gradients[i].retrieve(names[i] + ".grad");
}

}  // namespace

bool is_artifact(const std::filesystem::path& path) { return has_extension(path, ".sinter"); }

Graph load_model(const ModelOptions& options, const NamedTensors& inputs) {
  Graph graph = read_graph(options, inputs);
  for (const std::string& name : options.extra_outputs) graph.find(name).retrieve(name);
  if (!options.gradients.empty()) append_gradients(graph, options.gradients);
  return graph;
}

ir::Graph as_run(const Graph& graph) { return GraphState::of(graph).snapshot().graph; }

std::vector<Tensor> run_once(Graph graph, std::span<const Tensor> inputs, const BackendOptions& backend) {
  if (backend.reference) return reference::evaluate(as_run(graph), inputs);
  return compile(std::move(graph), backend.compile).make_context(backend.context).run(inputs);
}

}  // namespace sinter::cli
