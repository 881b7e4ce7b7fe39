// A scene in Graphviz's DOT, with each kernel as a cluster.
#include "sinter/codegen/inspect/views/scene.hpp"
#include "sinter/codegen/inspect/views/words.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"

namespace sinter::inspection {
namespace {

// Characters in a line of a label. A longer one would stretch the whole drawing.
constexpr std::size_t widest_line = 72;

constexpr std::string_view plain_fill = "#ffffff";
constexpr std::string_view source_fill = "#eeeeee";
constexpr std::string_view added_fill = "#c8f0c8";
constexpr std::string_view changed_fill = "#fff0b0";
constexpr std::string_view removed_fill = "#f8c8c8";

// In a label, Graphviz acts on backslashes and on HTML's entities.
std::string label(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    if (!text.empty()) text += "\\n";
    std::size_t width = 0;
    for (const char c : printable(line)) {
      if ((c & 0xC0) != 0x80 && ++width > widest_line) break;
      if (c == '"' || c == '\\') text += '\\';
      text += c;
      if (c == '&') text += "amp;";
    }
    if (width > widest_line) text += "...";
  }
  return '"' + text + '"';
}

class Drawing {
 public:
  explicit Drawing(const Scene& scene) : scene_(scene) {}

  std::string draw() && {
    text_ = fmt::format(
        "digraph {{\n  label={};\n  labelloc=t;\n  fontname=Helvetica;\n"
        "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n",
        label(
            {scene_.inspection.name, (scene_.changes_only ? "changes in " : "after ") + scene_.pass.label}));
    if (scene_.changes_only) {
      draw_changes();
    } else {
      draw_graph();
    }
    for (const Inspection::Output& output : scene_.pass.outputs) {
      if (!names_.contains(output.node)) continue;
      text_ += fmt::format("  out{0} [shape=plaintext, style=\"\", label={1}];\n  {2} -> out{0};\n",
                           &output - scene_.pass.outputs.data(), label({output.role + ' ' + output.name}),
                           names_.at(output.node));
    }
    return std::move(text_) + "}\n";
  }

 private:
  // A node that several kernels compute is drawn in each.
  void draw_graph() {
    const std::vector<std::size_t> kernels = kernels_in(scene_);
    const auto name_in = [](std::size_t number, Id id) { return fmt::format("k{}_n{}", number, id); };
    for (const std::size_t number : kernels) {
      text_ += fmt::format(
          "  subgraph cluster_{} {{\n  label={};\n  style=filled;\n  color=\"#dce8f8\";\n  fontsize=11;\n",
          number, label({kernel_heading(scene_.inspection, number)}));
      for (const Id id : scene_.inspection.kernels[number].nodes) {
        if (scene_.shows(id)) add_node(name_in(number, id), scene_.nodes[id], scene_.nodes, plain_fill);
      }
      text_ += "  }\n";
    }
    std::vector<const Node*> loose;
    for (const Node& node : scene_.pass.nodes) {
      if (!scene_.shows(node.id) || names_.contains(node.id) || (is_scalar(node) && !is_wanted(node.id)))
        continue;
      add_node(node, scene_.nodes, is_source(node) ? source_fill : plain_fill);
      loose.push_back(&node);
    }
    for (const Node* node : loose) add_edges(*node, "");
    for (const std::size_t number : kernels) {
      const std::vector<Id>& own = scene_.inspection.kernels[number].nodes;
      for (const Id id : own) {
        for (const Id operand : scene_.nodes[id].operands) {
          if (!scene_.shows(id) || !names_.contains(operand)) continue;
          const bool is_own = std::ranges::count(own, operand) > 0;
          text_ += fmt::format("  {} -> {};\n", is_own ? name_in(number, operand) : names_.at(operand),
                               name_in(number, id));
        }
      }
    }
  }

  // What changed, and the unchanged nodes that it reads.
  void draw_changes() {
    std::vector<const Node*> changed;
    std::vector<const Node*> removed;
    for (const Node& node : scene_.pass.nodes) {
      const Change change = change_of(node, scene_.before);
      if (!scene_.shows(node.id) || is_scalar(node) || (change != Change::added && change != Change::changed))
        continue;
      add_node(node, scene_.nodes, change == Change::added ? added_fill : changed_fill);
      changed.push_back(&node);
    }
    for (const Inspection::Removal& removal : scene_.pass.removed) {
      const Node& node = scene_.before[removal.id];
      if (!scene_.shows(node.id) || is_scalar(node)) continue;
      add_node(node, scene_.before, removed_fill);
      removed.push_back(&node);
    }
    const auto add_context = [&](Id id) {
      const Node* node = scene_.nodes.find(id);
      if (node != nullptr && !names_.contains(id) && !is_scalar(*node))
        add_node(*node, scene_.nodes, plain_fill);
    };
    for (const auto& [nodes, style] : {std::pair{&changed, ""}, {&removed, " [color=\"#d08080\"]"}}) {
      for (const Node* node : *nodes) {
        std::ranges::for_each(node->operands, add_context);
        add_edges(*node, style);
      }
    }
    for (const auto& [id, rule, into] : scene_.pass.removed) {
      if (!into || !names_.contains(id)) continue;
      add_context(*into);
      if (names_.contains(*into))
        text_ += fmt::format("  n{} -> n{} [style=dotted, color=gray, constraint=false];\n", id, *into);
    }
  }

  bool is_wanted(Id id) const {
    return scene_.centre.contains(id) ||
           std::ranges::count(scene_.pass.outputs, id, &Inspection::Output::node) > 0;
  }

  void add_node(const Node& node, const NodeIndex& nodes, std::string_view fill) {
    add_node(fmt::format("n{}", node.id), node, nodes, fill);
  }

  void add_node(const std::string& name, const Node& node, const NodeIndex& nodes, std::string_view fill) {
    names_.emplace(node.id, name);
    text_ += fmt::format("  {} [label={}, fillcolor=\"{}\"{}];\n", name,
                         label({formula(node, nodes), node.type, provenance(node)}), fill,
                         scene_.centre.contains(node.id) ? ", penwidth=3" : "");
  }

  void add_edges(const Node& node, std::string_view style) {
    for (const Id operand : node.operands) {
      if (names_.contains(operand))
        text_ += fmt::format("  {} -> {}{};\n", names_.at(operand), names_.at(node.id), style);
    }
  }

  const Scene& scene_;
  std::unordered_map<Id, std::string> names_;  // of each node's first drawing
  std::string text_;
};

}  // namespace

std::string as_dot(const Scene& scene) { return Drawing(scene).draw(); }

}  // namespace sinter::inspection
