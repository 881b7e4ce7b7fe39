// A scene as lines of text, with nodes under their ids.
#include <ranges>

#include "sinter/codegen/inspect/views/scene.hpp"
#include "sinter/codegen/inspect/views/words.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::inspection {
namespace {

std::string marked_line(const Scene& scene, const Node& node) {
  const std::string_view mark = !scene.focus ? "" : scene.centre.contains(node.id) ? "> " : "  ";
  return fmt::format("{}{}\n", mark, node_line(node, scene.nodes));
}

std::string kernel_as_text(const Scene& scene, std::size_t number) {
  const std::vector<Inspection::Kernel>& kernels = scene.inspection.kernels;
  const Inspection::Kernel& kernel = kernels[number];
  std::string text = "\n";
  for (std::size_t launch = number; launch < kernels.size() && kernels[launch].group == kernel.group;
       ++launch)
    text += kernel_heading(scene.inspection, launch) + '\n';
  std::vector<Id> shown = kernel.nodes;
  const std::size_t hidden = std::erase_if(shown, [&](Id id) { return !scene.shows(id); });
  text += kernel_body(kernel, shown, scene.nodes, scene.centre);
  return hidden == 0 ? text : text + fmt::format("        (and {} out of focus)\n", counted(hidden, "node"));
}

std::string output_line(const Inspection::Output& output) {
  if (output.role == "effect") return fmt::format("effect %{}", output.node);
  return printable(fmt::format("{} {} = %{}", output.role == "result" ? "return" : output.role,
                               quote_unless_identifier(output.name), output.node));
}

// The lines of one rewrite, which go by the node that it left.
struct Hunk {
  std::set<std::string> rules;
  std::vector<const Node*> removed;
  std::vector<const Node*> nodes;
};

class ChangeList {
 public:
  explicit ChangeList(const Scene& scene) : scene_(scene) {
    for (const Inspection::Removal& removal : scene.pass.removed) {
      if (!scene.shows(removal.id)) continue;
      Hunk& hunk = removal.into ? start(*removal.into, removal.rule) : dropped_;
      hunk.removed.push_back(&scene.before[removal.id]);
    }
    for (const Inspection::Removal& wrap : scene.pass.wrapped) start(*wrap.into, wrap.rule);
    // What a rewrite built belongs with the result that it leads to.
    for (const Node& node : std::views::reverse(scene.pass.nodes)) {
      if (!owners_.contains(node.id) || !is_added(node.id)) continue;
      for (const Id operand : node.operands) {
        if (is_added(operand)) owners_.emplace(operand, owners_.at(node.id));
      }
    }
    for (const Node& node : scene.pass.nodes) place(node);
  }

  std::string text() const {
    std::string text;
    bool in_loose_lines = false;
    for (const Node& node : scene_.pass.nodes) {
      const auto hunk = hunks_.find(node.id);
      if (hunk == hunks_.end()) continue;
      const std::string body = lines(hunk->second);
      if (body.empty()) continue;
      const bool is_loose = hunk->second.rules.empty() && hunk->second.removed.empty();
      if (!(std::exchange(in_loose_lines, is_loose) && is_loose)) text += '\n';
      if (!hunk->second.rules.empty())
        text += printable(fmt::format("@ {}", fmt::join(hunk->second.rules, ", "))) + '\n';
      text += body;
    }
    return dropped_.removed.empty() ? text : text + "\n@ no longer needed\n" + lines(dropped_);
  }

 private:
  bool is_added(Id id) const { return !scene_.before.contains(id); }

  Hunk& start(Id id, const std::string& rule) {
    owners_.emplace(id, id);
    if (!rule.empty()) hunks_[id].rules.insert(rule);
    return hunks_[id];
  }

  // A node that only reads something new goes with the rewrite that made that.
  void place(const Node& node) {
    if (!scene_.shows(node.id)) return;
    if (owners_.contains(node.id)) return hunks_[owners_.at(node.id)].nodes.push_back(&node);
    const Change change = change_of(node, scene_.before);
    if (change != Change::added && change != Change::changed) return;
    Id owner = node.id;
    if (change == Change::changed) {
      const Node& old = scene_.before[node.id];
      if (formula(old, scene_.before) == formula(node, scene_.nodes) && old.type == node.type) return;
      for (const Id operand : node.operands) {
        if (owners_.contains(operand) && std::ranges::count(old.operands, operand) == 0)
          owner = owners_.at(operand);
      }
    }
    hunks_[owner].nodes.push_back(&node);
  }

  std::string lines(const Hunk& hunk) const {
    std::string text;
    for (const Node* node : hunk.removed) text += fmt::format("- {}\n", node_line(*node, scene_.before));
    for (const Node* node : hunk.nodes) {
      const Change change = change_of(*node, scene_.before);
      if (change == Change::added && is_scalar(*node) && hunk.removed.empty()) continue;
      const char mark = change == Change::added ? '+' : change == Change::changed ? '~' : ' ';
      text += fmt::format("{} {}\n", mark, node_line(*node, scene_.nodes));
    }
    return text;
  }

  const Scene& scene_;
  std::unordered_map<Id, Hunk> hunks_;
  std::unordered_map<Id, Id> owners_;
  Hunk dropped_;
};

}  // namespace

std::string graph_as_text(const Scene& scene) {
  const std::vector<std::size_t> kernels = kernels_in(scene);
  Ids in_kernels;
  for (const std::size_t number : kernels)
    in_kernels.insert(scene.inspection.kernels[number].nodes.begin(),
                      scene.inspection.kernels[number].nodes.end());
  std::string text;
  for (const Node& node : scene.pass.nodes) {
    const bool is_shown_in_line = is_scalar(node) && !scene.centre.contains(node.id);
    if (scene.shows(node.id) && !in_kernels.contains(node.id) && !is_shown_in_line)
      text += marked_line(scene, node);
  }
  for (const std::size_t number : kernels) text += kernel_as_text(scene, number);
  if (text.starts_with('\n')) text.erase(0, 1);
  const char* gap = kernels.empty() ? "" : "\n";
  for (const Inspection::Output& output : scene.pass.outputs) {
    if (scene.shows(output.node)) text += std::exchange(gap, "") + output_line(output) + '\n';
  }
  return text;
}

std::string changes_as_text(const Scene& scene) {
  const Pass& pass = scene.pass;
  const std::string changes = ChangeList(scene).text();
  std::string text =
      fmt::format("# {}: {} -> {}", pass.label, pass.nodes_before, counted(pass.nodes.size(), "node"));
  if (!pass.rules.empty()) text += "; " + rules_fired(pass);
  if (changes.empty()) text += scene.focus ? "; no change here" : "; no change";
  text += '\n' + changes;
  for (const auto& [id, rule, reason] : pass.refusals) {
    const Node* node = scene.nodes.find(id);
    if (node != nullptr && scene.shows(id))
      text += fmt::format("\n@ {} declined: {}\n  {}\n", printable(rule), printable(reason),
                          node_line(*node, scene.nodes));
  }
  return text;
}

}  // namespace sinter::inspection
