// `sinter verify MODEL`: the compiler's results against the reference evaluator's, and the cause of a
// difference.
#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/diagnose/comparison.hpp"
#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/graph_file.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"
#include "sinter/tools/cli/runnable.hpp"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view reproducer_suffix = ".repro.sg";

// MODEL.repro.sg in the current folder. Empty for a model that is a reproducer already.
fs::path default_reproducer_file(const fs::path& model) {
  if (model.string().ends_with(reproducer_suffix)) return {};
  const fs::path named = model.has_filename() ? model : model.parent_path();
  return named.stem().concat(reproducer_suffix);
}

void save_reproducer(const ir::Graph& graph, const fs::path& file) {
  if (file.empty()) return;
  save_graph_file(graph, file);
  const auto ops = std::ranges::count_if(graph.values(), [&](ir::Value value) {
    return !graph[value].is<ir::Input>() && !graph[value].is<ir::Constant>();
  });
  print_line("reproducer: {}, with {} op{} and the values of its inputs", file.string(), ops,
             ops == 1 ? "" : "s");
}

Verification verify_with_progress(const Graph& graph, std::span<const Tensor> inputs,
                                  const BackendOptions& backend) {
  Progress progress("verifying");
  return verify(graph, inputs,
                {.compile = backend.compile,
                 .threads = backend.context.threads,
                 .passes_only = backend.reference,
                 .progress = [&](const std::string& activity) { progress.update(activity); }});
}

// An artifact's own results, held to the tolerances that its graph, compiled afresh, has met.
Status check_stored_code(std::span<const Tensor> results, const Graph& graph, std::span<const Tensor> inputs,
                         const Verification& fresh) {
  const std::vector<Tensor> expected = reference::evaluate(graph.ir(), inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Verification::Output& output = fresh.outputs.at(i);
    const std::string fault =
        diagnose::compare(results[i], expected.at(i), {.absolute = output.allowed}).fault;
    if (fault.empty()) continue;
    print_line("the artifact's own code is wrong in '{}': {}", output.name, fault);
    return Status::failure;
  }
  print_line("the artifact's own code agrees too");
  return Status::success;
}

}  // namespace

Status execute(const VerifyModelCommand& command) {
  const NamedTensors given = read_inputs(command.model);
  Runnable model(command.model, given, command.backend);
  const std::vector<Tensor> inputs = complete_inputs(model.graph().ir(), given);
  std::optional<std::vector<Tensor>> stored_results;
  if (model.has_code()) stored_results = model.run(inputs);
  const std::optional<Graph> restored =
      stored_results ? std::optional(load_model(command.model, given)) : std::nullopt;
  const Graph& graph = restored ? *restored : model.graph();
  const Verification result = verify_with_progress(graph, inputs, model.backend());
  write_result(to_string(result));
  if (!result.culprit)
    return stored_results ? check_stored_code(*stored_results, graph, inputs, result) : Status::success;
  if (result.reproducer) {
    save_reproducer(result.reproducer->ir(), command.reproducer_file.empty()
                                                 ? default_reproducer_file(command.model.path)
                                                 : command.reproducer_file);
  } else if (result.culprit->kind != Verification::Culprit::Kind::rounding) {
    notice("no part of the graph shows the fault on its own, so there is no reproducer");
  }
  return Status::failure;
}

}  // namespace sinter::cli
