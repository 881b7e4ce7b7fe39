// `sinter dump`: a model at each stage of the compiler.
#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/listing.hpp"
#include "sinter/codegen/inspect/nodes.hpp"
#include "sinter/codegen/inspect/sizes.hpp"
#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/modules/onnx/proto.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/extension.hpp"
#include "sinter/tools/cli/graph_file.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {
namespace {

Colour colour_of(std::string_view line) {
  if (line.starts_with("# ") || line.starts_with("@ ") || line.starts_with("> ")) return Colour::bold;
  if (line.starts_with("+ ")) return Colour::green;
  if (line.starts_with("- ")) return Colour::red;
  return line.starts_with("~ ") ? Colour::yellow : Colour::none;
}

void write_highlighted(std::string_view text) {
  while (!text.empty()) {
    const Colour colour = colour_of(text);
    std::size_t end = 0;
    while (end < text.size() && colour_of(text.substr(end)) == colour)
      end = std::min(text.find('\n', end), text.size() - 1) + 1;
    write_result(text.substr(0, end), colour);
    text.remove_prefix(end);
  }
}

std::string for_display(const ir::Graph& graph) { return text::print(graph, {.elide = true}); }

// The importer evaluates the arithmetic on shapes itself, and drops what no output needs.
std::optional<std::string> explain_absence(const std::filesystem::path& model, const std::string& name) {
  if (!has_extension(model, ".onnx")) return std::nullopt;
  const MappedFile file(model);
  const onnx::proto::Model parsed = onnx::proto::read_model(file.text());
  for (const onnx::proto::Node& node : parsed.graph.nodes) {
    if (node.name != name && std::ranges::count(node.outputs, name) == 0) continue;
    return printable(
               fmt::format("{} is an ONNX {} node that the importer left no node for.", name, node.op_type)) +
           "\nEither its value is known before a run, as a shape's is, or no output needs it. It is in no "
           "kernel.\n";
  }
  return std::nullopt;
}

class Dump {
 public:
  Dump(const DumpCommand& command, Graph graph, NamedTensors given)
      : command_(command), graph_(std::move(graph)), given_(std::move(given)) {}

  void run() const {
    switch (command_.emit) {
      case Emit::report: return show_whole();
      case Emit::graph: return show_passes();
      case Emit::kernels: return show_code(Listing::kernels);
      case Emit::llvm: return show_code(Listing::llvm);
      case Emit::assembly: return show_code(Listing::assembly);
      case Emit::cuda: return show_code(Listing::cuda);
      case Emit::ptx: return show_code(Listing::ptx);
    }
  }

 private:
  void deliver(const std::string& text) const {
    if (!command_.output_file.empty()) return write_file(command_.output_file, text);
    if (command_.format == Format::text) return write_highlighted(text);
    write_result(text);
  }

  InspectOptions options(bool kernels) const {
    InspectOptions options{
        .compile = command_.backend.compile,
        .name = command_.model.path.filename().string(),
        .kernels = kernels && !command_.backend.reference,
        .generated_code = command_.emit == Emit::report && command_.format != Format::text};
    if (!options.kernels) return options;
    const Signature signature = graph_.ir().signature();
    const Bindings sizes = choose_sizes(signature, given_);
    for (const Dim& symbol : signature.symbols())
      options.sizes.emplace(*symbol.symbol_name(), symbol.evaluate(sizes));
    return options;
  }

  void show_code(Listing kind) const {
    deliver(listing(graph_, kind, command_.backend.compile, command_.kernel));
  }

  Inspection inspect_whole() const {
    if (!command_.profile) return inspect(graph_, options(true));
    return profile(graph_, complete_inputs(graph_.ir(), given_),
                   {.inspect = options(true), .threads = command_.backend.context.threads});
  }

  void show_whole() const {
    const Inspection whole = inspect_whole();
    if (command_.format == Format::json) return deliver(to_json(whole));
    if (command_.format == Format::html) return deliver(to_html(whole));
    if (command_.explain.empty()) return deliver(report(whole));
    std::optional<std::string> absence;
    if (!inspection::match_nodes(whole, command_.explain))
      absence = explain_absence(command_.model.path, command_.explain);
    deliver(absence ? *absence : explain(whole, command_.explain));
  }

  void show_passes() const {
    constexpr std::array formats = {GraphView::Format::text, GraphView::Format::json, GraphView::Format::dot};
    GraphView view{.pass = command_.diff.empty() ? command_.after : command_.diff,
                   .changes_only = !command_.diff.empty(),
                   .focus = command_.focus,
                   .radius = command_.radius,
                   .format = formats.at(static_cast<std::size_t>(command_.format))};
    const bool is_for_gradients = view.pass == "backward-fusion" || view.pass == "differentiate";
    if (is_for_gradients && command_.backend.compile.passes.pipeline.empty() &&
        !gradient::has_requests(as_run(graph_))) {
      notice("{} has nothing to do, as the model has no gradients. --grad adds some", view.pass);
      if (view.changes_only) return deliver("");
      view.pass = "import";
    }
    const bool is_plain = view.format == GraphView::Format::text && !view.changes_only && view.focus.empty();
    const bool is_fused = view.pass.starts_with("fuse");
    if (is_plain && view.pass == "all") return deliver(every_stage());
    if (is_plain && (!is_fused || has_extension(command_.output_file, ".sg")))
      return show_graph_text(view.pass);
    deliver(show_graph(inspect(graph_, options(is_fused || view.pass == "all")), view));
  }

  std::string every_stage() const {
    std::vector<std::string> stages = {for_display(graph_.ir())};
    InspectOptions request = options(true);
    request.compile.passes.after_pass = [&](const PassReport&, const ir::Graph& graph) {
      stages.push_back(for_display(graph));
    };
    const Inspection whole = inspect(graph_, request);
    stages.resize(whole.passes.size());
    if (inspection::is_fused(whole)) stages.back() = show_graph(whole);
    std::string text;
    for (std::size_t i = 0; i < stages.size(); ++i)
      text += fmt::format("{}# after {}\n{}", i == 0 ? "" : "\n", whole.passes[i].label, stages[i]);
    return text;
  }

  // Graph text, which loads again.
  void show_graph_text(const std::string& pass) const {
    const ir::Graph result = pass == "import" ? graph_.ir() : graph_after(pass);
    if (command_.output_file.empty()) return deliver(for_display(result));
    save_graph_file(result, command_.output_file);
  }

  ir::Graph graph_after(const std::string& pass) const {
    std::map<std::size_t, ir::Graph> runs = {{0, graph_.ir()}};  // by their places among the passes
    std::size_t place = 0;
    InspectOptions request = options(pass.starts_with("fuse"));
    request.compile.passes.after_pass = [&](const PassReport& report, const ir::Graph& graph) {
      ++place;
      if (pass.empty()) runs.clear();
      if (pass.empty() || pass.starts_with(report.pass)) runs[place] = graph;
    };
    const Inspection whole = inspect(graph_, request);
    return runs.at(inspection::find_passes(whole, pass).back());
  }

  const DumpCommand& command_;
  Graph graph_;
  NamedTensors given_;
};

}  // namespace

Status execute(const DumpCommand& command) {
  Progress progress("loading " + command.model.path.string());
  NamedTensors given = read_inputs(command.model);
  Graph graph = load_model(command.model, given);
  check_input_names(graph.ir().signature(), given);
  progress.update("compiling " + command.model.path.string());
  Dump(command, std::move(graph), std::move(given)).run();
  return Status::success;
}

}  // namespace sinter::cli
