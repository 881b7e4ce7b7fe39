#include "sinter/codegen/inspect/nodes.hpp"

#include <charconv>

#include "sinter/graph/ir/op.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/graph/types/suggest.hpp"

namespace sinter::inspection {
namespace {

// What lies between an origin's C++ line and its module's path.
constexpr std::string_view in_module = ", in ";

std::string_view module_path(std::string_view origin) {
  const std::size_t at = origin.find(in_module);
  return at == std::string_view::npos ? origin : origin.substr(at + in_module.size());
}

// As ".encoder.0.dense.". An exporter spells that module "/encoder/encoder.0/dense" or "/encoder.0/dense".
std::string dotted(std::string_view path) {
  std::string text = ".";
  while (!path.empty()) {
    const std::string part(path.substr(0, path.find('/')));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    if (!part.empty() && !path.starts_with(part + '.')) text += part + '.';
  }
  return text;
}

template <typename Test>
Ids nodes_where(std::span<const Node> nodes, const Test& test) {
  Ids found;
  for (const Node& node : nodes) {
    if (test(node)) found.insert(node.id);
  }
  return found;
}

// Of an op's nodes, those that do its work. The views round them cancel against other ops' views, and its
// weights lead nowhere, so both count only if there is nothing else.
template <typename Test>
Ids essential_nodes(std::span<const Node> nodes, const Test& test) {
  Ids found =
      nodes_where(nodes, [&](const Node& node) { return !is_source(node) && !is_view(node) && test(node); });
  if (found.empty())
    found = nodes_where(nodes, [&](const Node& node) { return !is_source(node) && test(node); });
  return found.empty() ? nodes_where(nodes, test) : found;
}

// Likewise, a convolution's result is named on the permute that its importer puts after it.
Id under_own_views(const NodeIndex& nodes, const Node& named) {
  const Node* node = &named;
  while (is_view(*node) && nodes[node->operands.front()].origins == named.origins)
    node = &nodes[node->operands.front()];
  return is_view(*node) || is_source(*node) ? named.id : node->id;
}

// A tensor's own name may be a number, so that comes before an id.
Ids match_exactly(std::span<const Node> nodes, std::string_view name) {
  Ids found = nodes_where(nodes, [&](const Node& node) { return node.name == name; });
  if (found.empty())
    found =
        essential_nodes(nodes, [&](const Node& node) { return std::ranges::count(node.origins, name) > 0; });
  if (!found.empty()) return found;
  name.remove_prefix(name.starts_with('%') ? 1 : 0);
  Id id = 0;
  const auto [stop, error] = std::from_chars(name.data(), name.data() + name.size(), id);
  if (error != std::errc() || stop != name.data() + name.size()) return {};
  return nodes_where(nodes, [&](const Node& node) { return node.id == id; });
}

enum class Anchor { start, anywhere };

// By a C++ line, or by a module that the node lies within.
template <Anchor anchor>
Ids match_place(std::span<const Node> nodes, std::string_view name) {
  const std::string scope = dotted(name);
  const auto within = [&](std::string_view origin) {
    const std::size_t at = dotted(module_path(origin)).find(scope);
    return origin.substr(0, origin.find(in_module)) == name ||
           (anchor == Anchor::start ? at == 0 : at != std::string::npos);
  };
  return essential_nodes(nodes, [&](const Node& node) { return std::ranges::any_of(node.origins, within); });
}

// The strictest first.
constexpr std::array matchers = {match_exactly, match_place<Anchor::start>, match_place<Anchor::anywhere>};

}  // namespace

NodeIndex::NodeIndex(std::span<const Node> nodes) {
  nodes_.reserve(nodes.size());
  for (const Node& node : nodes) nodes_.emplace(node.id, &node);
}

const Node* NodeIndex::find(Id id) const {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : found->second;
}

bool is_view(const Node& node) {
  static const std::set<std::string_view> views = [] {
    std::set<std::string_view> names;
    for (const ir::Op& op : ir::all_ops()) {
      if (ir::is_view(op)) names.insert(ir::name_of(op));
    }
    return names;
  }();
  return views.contains(node.op);
}

bool is_constant(const Node& node) { return node.op == "constant"; }

bool is_source(const Node& node) { return is_constant(node) || node.op == "input" || node.op == "state"; }

bool is_scalar(const Node& node) { return is_constant(node) && node.type.ends_with("[]"); }

Change change_of(const Node& node, const NodeIndex& before) {
  const Node* old = before.find(node.id);
  if (old == nullptr) return Change::added;
  if (old->op != node.op || old->operands != node.operands || old->attributes != node.attributes ||
      old->type != node.type)
    return Change::changed;
  return old->name == node.name && old->origins == node.origins ? Change::none : Change::relabelled;
}

bool is_fused(const Inspection& inspection) {
  return !inspection.passes.empty() && inspection.passes.back().name == "fuse";
}

std::vector<std::size_t> find_passes(const Inspection& inspection, const std::string& name) {
  std::vector<std::size_t> found;
  std::vector<std::string> labels;
  for (const Pass& pass : inspection.passes) {
    const bool is_only_run = pass.label == pass.name && name == pass.name + ".1";
    const bool is_last = name.empty() && &pass == &inspection.passes.back();
    if (name == "all" || name == pass.name || name == pass.label || is_only_run || is_last)
      found.push_back(labels.size());
    labels.push_back(pass.label);
  }
  if (!found.empty()) return found;
  fail(ErrorCode::invalid_argument, "no pass '{}' ran.{} These did: {}", name, did_you_mean(name, labels),
       fmt::join(labels, ", "));
}

Ids match_among(std::span<const Node> nodes, std::string_view name) {
  for (const auto match : matchers) {
    if (Ids found = match(nodes, name); !found.empty()) return found;
  }
  return {};
}

std::optional<Match> match_nodes(const Inspection& inspection, std::string_view name) {
  if (name.empty() || inspection.passes.empty()) return std::nullopt;
  for (const Inspection::Output& output : inspection.passes.front().outputs) {
    if (output.name == name && output.role == "result") return Match{0, {output.node}};
  }
  for (const auto match : matchers) {
    for (std::size_t pass = 0; pass < inspection.passes.size(); ++pass) {
      const std::vector<Node>& nodes = inspection.passes[pass].nodes;
      const Ids found = match(nodes, name);
      if (found.empty()) continue;
      const NodeIndex index(nodes);
      Match result{pass};
      for (const Id id : found)
        result.nodes.insert(index[id].name == name ? under_own_views(index, index[id]) : id);
      return result;
    }
  }
  return std::nullopt;
}

Match find_nodes(const Inspection& inspection, std::string_view name) {
  if (std::optional<Match> match = match_nodes(inspection, name)) return *std::move(match);
  if (!match_among(inspection.unused, name).empty())
    fail(ErrorCode::invalid_argument, "no output needs '{}', so it is in no pass's graph", printable(name));
  std::vector<std::string> known;
  for (const Pass& first : std::span(inspection.passes).first(inspection.passes.empty() ? 0 : 1)) {
    for (const Node& node : first.nodes) {
      for (const std::string& origin : node.origins) known.emplace_back(module_path(origin));
      known.push_back(node.name);
    }
    for (const Inspection::Output& output : first.outputs) known.push_back(output.name);
  }
  fail(ErrorCode::invalid_argument, "there is no node '{}'.{}", printable(name), did_you_mean(name, known));
}

Ids follow(const Inspection& inspection, const Match& match, std::size_t pass) {
  Ids ids = match.nodes;
  for (std::size_t next = match.pass + 1; next <= pass; ++next) {
    for (const Inspection::Removal& removal : inspection.passes[next].removed) {
      if (ids.erase(removal.id) > 0 && removal.into) ids.insert(*removal.into);
    }
  }
  for (std::size_t last = match.pass; last > pass; --last) {
    for (const Inspection::Removal& removal : inspection.passes[last].removed) {
      if (removal.into && ids.contains(*removal.into)) ids.insert(removal.id);
    }
  }
  return nodes_where(inspection.passes[pass].nodes, [&](const Node& node) { return ids.contains(node.id); });
}

Ids neighbourhood(const Pass& pass, const Ids& centre, int radius) {
  const NodeIndex index(pass.nodes);
  std::unordered_map<Id, std::vector<Id>> edges;
  for (const Node& node : pass.nodes) {
    for (const Id operand : node.operands) {
      edges[node.id].push_back(operand);
      if (!is_source(index[operand]) || centre.contains(operand)) edges[operand].push_back(node.id);
    }
  }
  Ids reached = centre;
  std::vector<Id> rim(centre.begin(), centre.end());
  for (int step = 0; step < radius && !rim.empty(); ++step) {
    for (const Id id : std::exchange(rim, {})) {
      std::ranges::copy_if(edges[id], std::back_inserter(rim),
                           [&](Id next) { return reached.insert(next).second; });
    }
  }
  return reached;
}

}  // namespace sinter::inspection
