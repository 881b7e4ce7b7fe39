#include "sinter/codegen/inspect/history.hpp"

#include <ranges>
#include <unordered_set>

#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::inspection {
namespace {

using Stated = std::unordered_map<Id, ir::Origins>;

// A constant with more elements than this is shown by its type alone.
constexpr std::int64_t most_values = 8;

std::string attributes_of(const ir::Node& node) {
  const auto* constant = node.as<ir::Constant>();
  if (node.is<ir::Input>() || (constant != nullptr && constant->value.size() > most_values)) return {};
  const std::string text = text::print_attributes(node.op);
  if (text.empty()) return {};
  return text.substr(constant == nullptr ? 1 : text.rfind(' ') + 1);
}

Pass to_plain(std::string name, const ir::Graph& graph) {
  constexpr std::array roles = {"result", "effect", "update"};
  Pass pass{.name = std::move(name), .nodes_before = graph.size()};
  pass.nodes.reserve(graph.size());
  for (const ir::Value value : graph.values()) pass.nodes.push_back(inspection::to_plain(graph, value));
  for (const ir::Output& output : graph.outputs())
    pass.outputs.push_back(
        {output.name, graph[output.value].id, roles.at(static_cast<std::size_t>(output.role))});
  return pass;
}

Stated stated_origins(const ir::Graph& graph) {
  Stated stated;
  for (const ir::Value value : graph.values()) stated[graph[value].id] = graph[value].origins;
  return stated;
}

// One pass's result beside the graph before it.
class Succession {
 public:
  Succession(const Pass& before, const Stated& stated_before, Pass& after, const Stated& stated_after)
      : before_(before),
        after_(after),
        stated_before_(stated_before),
        stated_after_(stated_after),
        then_(before.nodes),
        now_(after.nodes) {}

  void find_heirs(std::span<const PassReport::Removal> reported) {
    std::unordered_map<Id, const PassReport::Removal*> records;
    for (const PassReport::Removal& record : reported) {
      records.emplace(record.node, &record);
      if (now_.contains(record.node) && now_.contains(record.into))
        after_.wrapped.push_back({record.node, record.rule, record.into});
    }
    note_clues();
    for (const Node& node : before_.nodes) {
      if (now_.contains(node.id)) continue;
      Inspection::Removal removal{node.id};
      // A later stage of the same pass may have removed the heir too.
      for (auto record = records.find(node.id); record != records.end() && !removal.into;
           record = records.find(record->second->into)) {
        if (removal.rule.empty()) removal.rule = record->second->rule;
        if (now_.contains(record->second->into)) removal.into = record->second->into;
      }
      if (removal.rule.empty()) removal.into = heir_from_clues(node);
      if (removal.into && !is_view(node)) removal.into = under_new_views(*removal.into);
      if (removal.into) rewired_[node.id] = *removal.into;
      after_.removed.push_back(std::move(removal));
    }
  }

  void pass_on_origins() {
    std::unordered_map<Id, ir::Origins> inherited;
    std::vector<const Inspection::Removal*> minor;
    std::vector<const Inspection::Removal*> unreported;
    for (const Inspection::Removal& removal : after_.removed) {
      if (!removal.into) continue;
      const Node& node = then_[removal.id];
      const Node& heir = now_[*removal.into];
      if ((is_view(node) && !is_view(heir)) || (is_constant(node) && !is_constant(heir))) {
        minor.push_back(&removal);
      } else if (removal.rule.empty()) {
        unreported.push_back(&removal);
      } else {
        std::ranges::copy(node.origins, std::back_inserter(inherited[heir.id]));
      }
    }
    for (Node& node : after_.nodes) node.origins = origins_of(node, std::move(inherited[node.id]));
    for (const Inspection::Removal& wrap : after_.wrapped)
      changing(*wrap.into).origins = now_[wrap.id].origins;
    lend_to_new_operands();
    for (const Inspection::Removal* removal : unreported) hand_over(*removal, {});
    // A view between two layers is cancelled against the first, which should not cite the second for that.
    std::unordered_set<std::string> cited;
    for (const Node& node : after_.nodes) cited.insert(node.origins.begin(), node.origins.end());
    for (const Inspection::Removal* removal : minor) hand_over(*removal, cited);
    for (Node& node : after_.nodes) drop_repeats(node.origins);
  }

 private:
  Node& changing(Id id) { return after_.nodes[&now_[id] - after_.nodes.data()]; }

  // A pass outside the rewrite engine does not say what it did, but its users, names and origins show it.
  void note_clues() {
    for (const Node& node : after_.nodes) {
      if (!node.name.empty()) by_name_[node.name] = node.id;
      const Node* old = then_.find(node.id);
      if (old == nullptr && !stated_after_.at(node.id).empty())
        by_origins_[stated_after_.at(node.id)] = node.id;
      if (old == nullptr || old->operands.size() != node.operands.size()) continue;
      for (std::size_t i = 0; i < node.operands.size(); ++i) rewired_[old->operands[i]] = node.operands[i];
    }
    for (std::size_t i = 0; i < std::min(before_.outputs.size(), after_.outputs.size()); ++i)
      rewired_[before_.outputs[i].node] = after_.outputs[i].node;
    for (const Node& node : before_.nodes) {
      if (now_.contains(node.id)) continue;
      if (!node.name.empty()) gone_by_name_[node.name] = &node;
      if (!is_view(node) && !stated_before_.at(node.id).empty())
        gone_by_origins_[stated_before_.at(node.id)] = &node;
    }
  }

  std::optional<Id> heir_from_clues(const Node& node) const {
    if (rewired_.contains(node.id)) return rewired_.at(node.id);
    if (by_name_.contains(node.name)) return by_name_.at(node.name);
    if (const auto twin = by_origins_.find(stated_before_.at(node.id)); twin != by_origins_.end())
      return twin->second;
    if (node.op != "reshape" && node.op != "detach") return std::nullopt;
    const Id operand = node.operands.front();
    if (now_.contains(operand)) return operand;
    return rewired_.contains(operand) ? std::optional(rewired_.at(operand)) : std::nullopt;
  }

  // The node that does the work, where the rule has put views after it.
  Id under_new_views(Id id) const {
    while (is_view(now_[id]) && !then_.contains(id) && !then_.contains(now_[id].operands.front()))
      id = now_[id].operands.front();
    return id;
  }

  ir::Origins origins_of(const Node& node, ir::Origins inherited) const {
    if (const Node* old = then_.find(node.id)) {
      inherited.insert(inherited.begin(), old->origins.begin(), old->origins.end());
      return inherited;
    }
    const ir::Origins& stated = stated_after_.at(node.id);
    if (inherited.empty()) {
      if (is_view(node) && gone_by_name_.contains(node.name)) return gone_by_name_.at(node.name)->origins;
      if (gone_by_origins_.contains(stated)) return gone_by_origins_.at(stated)->origins;
    }
    // The one that errors cite comes first.
    const std::string& cited = stated.empty() ? node.name : stated.front();
    if (inherited.empty() ? !stated.empty() : std::ranges::count(inherited, cited) > 0)
      inherited.insert(inherited.begin(), cited);
    return inherited;
  }

  // The IR has no origins to give the parts of a node that had only a name.
  void lend_to_new_operands() {
    for (const Inspection::Removal& removal : after_.removed) {
      if (removal.into && now_[*removal.into].origins.empty()) hand_over(removal, {});
    }
    for (const Node& node : std::views::reverse(after_.nodes)) {
      for (const Id operand : node.operands) {
        if (!then_.contains(operand) && now_[operand].origins.empty())
          changing(operand).origins = node.origins;
      }
    }
  }

  void hand_over(const Inspection::Removal& removal, const std::unordered_set<std::string>& except) {
    std::ranges::copy_if(then_[removal.id].origins, std::back_inserter(changing(*removal.into).origins),
                         [&](const std::string& origin) { return !except.contains(origin); });
  }

  const Pass& before_;
  Pass& after_;
  const Stated& stated_before_;
  const Stated& stated_after_;
  NodeIndex then_;
  NodeIndex now_;
  std::unordered_map<Id, Id> rewired_;  // what a node's users read now
  std::unordered_map<std::string_view, Id> by_name_;
  std::map<ir::Origins, Id> by_origins_;  // the last new node with them
  std::unordered_map<std::string_view, const Node*> gone_by_name_;
  std::map<ir::Origins, const Node*> gone_by_origins_;
};

}  // namespace

Node to_plain(const ir::Graph& graph, ir::Value value) {
  const ir::Node& node = graph[value];
  Node plain{.id = node.id,
             .op = node.is_state() ? "state" : std::string(name_of(node.op)),
             .attributes = attributes_of(node),
             .type = to_string(node.type),
             .name = node.name,
             .origins = node.origins};
  for (const ir::Value operand : node.operands) plain.operands.push_back(graph[operand].id);
  if (plain.origins.empty() && !node.name.empty()) plain.origins.push_back(node.name);
  return plain;
}

void drop_repeats(std::vector<std::string>& origins) {
  if (origins.size() < 2) return;
  std::unordered_set<std::string> seen;
  std::vector<std::string> kept;
  for (std::string& origin : origins) {
    if (seen.insert(origin).second) kept.push_back(std::move(origin));
  }
  origins = std::move(kept);
}

History::History(const ir::Graph& imported)
    : passes_{to_plain("import", imported)}, stated_(stated_origins(imported)) {}

void History::add(const PassReport& report, const ir::Graph& graph) {
  Pass pass = to_plain(report.pass, graph);
  pass.milliseconds = report.milliseconds;
  pass.nodes_before = passes_.back().nodes.size();
  pass.rules = report.rewrites;
  pass.declined = report.declined;
  pass.refusals = report.refusals;
  Stated stated = stated_origins(graph);
  Succession succession(passes_.back(), stated_, pass, stated);
  succession.find_heirs(report.removals);
  succession.pass_on_origins();
  passes_.push_back(std::move(pass));
  stated_ = std::move(stated);
}

std::vector<Pass> History::finish() && {
  std::map<std::string, int> runs;
  for (Pass& pass : passes_) {
    const bool repeats = std::ranges::count(passes_, pass.name, &Pass::name) > 1;
    pass.label = repeats ? fmt::format("{}.{}", pass.name, ++runs[pass.name]) : pass.name;
  }
  return std::move(passes_);
}

}  // namespace sinter::inspection
