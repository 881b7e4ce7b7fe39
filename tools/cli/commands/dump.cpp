// `sinter dump`: a model at each stage of the compiler.
#include "sinter/codegen/inspect/listing.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/files/write_file.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/graph_file.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"
#include "sinter/tools/cli/table.hpp"

namespace sinter::cli {
namespace {

std::string for_display(const ir::Graph& graph) { return text::print(graph, {.elide = true}); }

std::string describe_signature(const Signature& signature) {
  Table table;
  for (const Port& port : signature.inputs) {
    table.push_back({"input", quote_unless_identifier(port.name), to_string(port.type)});
  }
  for (const Port& port : signature.outputs) {
    table.push_back({"output", quote_unless_identifier(port.name), to_string(port.type)});
  }
  for (const StatePort& port : signature.state) {
    table.push_back(
        {port.updated ? "updated" : "state", quote_unless_identifier(port.name), to_string(port.type)});
  }
  return format_table(table, "<<<");
}

std::string rules_fired(const PassReport& report) {
  std::vector<std::string> rules;
  rules.reserve(report.rewrites.size());
  for (const auto& [rule, count] : report.rewrites) rules.push_back(fmt::format("{} x{}", rule, count));
  return fmt::format("{}", fmt::join(rules, ", "));
}

std::string report(Graph graph, const BackendOptions& backend) {
  const std::string signature = describe_signature(graph.ir().signature());
  Table table = {{"pass", "nodes before", "after", "ms", "rules fired"}};
  CompileOptions options = backend.compile;
  options.passes.after_pass = [&](const PassReport& pass, const ir::Graph&) {
    table.push_back({pass.pass, std::to_string(pass.nodes_before), std::to_string(pass.nodes_after),
                     fmt::format("{:.1f}", pass.milliseconds), rules_fired(pass)});
  };
  std::string kernels;
  if (backend.reference) {
    passes::optimize(graph.ir(), options.passes);
  } else {
    const int count = compile(std::move(graph), options).kernel_count();
    kernels = fmt::format("\n{} kernel{}\n", count, count == 1 ? "" : "s");
  }
  return fmt::format("{}\n{}{}", signature, format_table(table, "<>>><"), kernels);
}

std::string every_stage(const Graph& graph, const BackendOptions& backend) {
  std::string text = "# after import\n" + for_display(graph.ir());
  PassOptions options = backend.compile.passes;
  options.after_pass = [&](const PassReport& pass, const ir::Graph& result) {
    text += fmt::format("\n# after {}\n{}", pass.pass, for_display(result));
  };
  passes::optimize(graph.ir(), options);
  if (!backend.reference && !options.disabled_passes.contains("fuse")) {
    text += "\n# after fuse\n" + listing(graph, Listing::fusion, backend.compile);
  }
  return text;
}

// Of a pass that runs several times, the last run's result.
ir::Graph graph_after(const std::string& name, const ir::Graph& graph, PassOptions options) {
  if (name == "import") return graph;
  if (name.empty()) return passes::optimize(graph, options);
  ir::Graph latest;
  options.after_pass = [&](const PassReport& pass, const ir::Graph& result) {
    if (pass.pass == name) latest = result;
  };
  passes::optimize(graph, options);
  return latest;
}

void deliver(const std::string& text, const std::filesystem::path& file) {
  if (file.empty()) {
    write_result(text);
  } else {
    write_file(file, text);
  }
}

void dump_graph(const Graph& graph, const DumpCommand& command) {
  const std::filesystem::path& file = command.output_file;
  if (command.after == "all") {
    deliver(every_stage(graph, command.backend), file);
  } else if (command.after == "fuse") {
    deliver(listing(graph, Listing::fusion, command.backend.compile), file);
  } else if (const ir::Graph result = graph_after(command.after, graph.ir(), command.backend.compile.passes);
             file.empty()) {
    write_result(for_display(result));
  } else {
    save_graph_file(result, file);
  }
}

}  // namespace

Status execute(const DumpCommand& command) {
  const NamedTensors given = read_inputs(command.model);
  Graph graph = load_model(command.model, given);
  check_input_names(graph.ir().signature(), given);
  const auto show = [&](Listing kind) {
    deliver(listing(graph, kind, command.backend.compile), command.output_file);
  };
  switch (command.emit) {
    case Emit::report: deliver(report(std::move(graph), command.backend), command.output_file); break;
    case Emit::graph: dump_graph(graph, command); break;
    case Emit::kernels: show(Listing::kernels); break;
    case Emit::llvm: show(Listing::llvm); break;
    case Emit::assembly: show(Listing::assembly); break;
    case Emit::cuda: show(Listing::cuda); break;
    case Emit::ptx: show(Listing::ptx); break;
  }
  return Status::success;
}

}  // namespace sinter::cli
