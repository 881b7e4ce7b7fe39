// The story of a node: what the passes did to it, its kernel, and why that ends where it does.
#include "sinter/codegen/inspect/views/table.hpp"
#include "sinter/codegen/inspect/views/words.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"

namespace sinter {
namespace inspection {
namespace {

// Of a list that a name such as a whole encoder's would make very long.
constexpr std::size_t most_lines = 16;

std::string list_nodes(std::span<const Node> nodes, const Ids& ids) {
  const NodeIndex index(nodes);
  std::string text;
  std::size_t count = 0;
  for (const Node& node : nodes) {
    if (ids.contains(node.id) && ++count <= most_lines) text += fmt::format("  {}\n", node_line(node, index));
  }
  return count <= most_lines ? text : text + fmt::format("  (and {} more)\n", count - most_lines);
}

std::string list_ids(std::span<const Id> ids) {
  const std::string text = fmt::format("%{}", fmt::join(ids.first(std::min(ids.size(), most_lines)), " %"));
  return ids.size() <= most_lines ? text : text + " ...";
}

// `ids` are the nodes as the pass found them.
void add_events(Table& events, const Pass& pass, const Ids& ids, const Ids& heirs) {
  const NodeIndex nodes(pass.nodes);
  const auto by = [](const std::string& rule) { return rule.empty() ? "" : " by " + rule; };
  std::map<std::pair<std::optional<Id>, std::string>, std::vector<Id>> removed;
  for (const auto& [id, rule, into] : pass.removed) {
    if (ids.contains(id)) removed[{into, rule}].push_back(id);
  }
  for (const auto& [fate, gone] : removed) {
    const auto& [into, rule] = fate;
    events.push_back(
        {pass.label, into ? fmt::format("{} went into {}{}", list_ids(gone), formula(nodes[*into], nodes),
                                        rule.empty() ? "" : "," + by(rule))
                          : fmt::format("{} went, as no output needs it", list_ids(gone))});
  }
  for (const auto& [id, rule, into] : pass.wrapped) {
    if (ids.contains(id))
      events.push_back(
          {pass.label, fmt::format("%{} was given one gradient for its whole chain,{}", id, by(rule))});
  }
  for (const auto& [id, rule, reason] : pass.refusals) {
    if (heirs.contains(id))
      events.push_back({pass.label, fmt::format("{} matched %{}, but declined: {}", rule, id, reason)});
  }
}

std::string history_of(const Inspection& inspection, const Match& match) {
  Table events;
  Ids ids = match.nodes;
  for (std::size_t number = match.pass + 1; number < inspection.passes.size(); ++number) {
    Ids heirs = follow(inspection, {number - 1, ids}, number);
    add_events(events, inspection.passes[number], ids, heirs);
    ids = std::move(heirs);
  }
  if (events.empty()) return "No pass rewrote it.\n";
  for (std::vector<std::string>& event : events) event.insert(event.begin(), "");
  return "What the passes did:\n" + format_table(events, "<<<");
}

class Explanation {
 public:
  Explanation(const Inspection& inspection, Ids subject)
      : inspection_(inspection), nodes_(inspection.passes.back().nodes), subject_(std::move(subject)) {
    for (std::size_t number = inspection.kernels.size(); number-- > 0;) {
      for (const Id id : inspection.kernels[number].nodes) homes_[id] = number;
    }
  }

  std::string text() const {
    std::string text;
    for (const Id id : subject_) {
      if (!homes_.contains(id)) text += '\n' + outside_kernels(id);
    }
    std::optional<std::size_t> last_group;
    for (std::size_t number = 0; number < inspection_.kernels.size(); ++number) {
      const Inspection::Kernel& kernel = inspection_.kernels[number];
      if (std::ranges::none_of(kernel.nodes, [&](Id id) { return subject_.contains(id); })) continue;
      if (std::exchange(last_group, kernel.group) != kernel.group)
        text += '\n' + inside(number) + borders(number);
    }
    return text;
  }

 private:
  std::string outside_kernels(Id id) const {
    const Node& node = nodes_[id];
    std::set<std::size_t> readers;
    for (std::size_t number = 0; number < inspection_.kernels.size(); ++number) {
      const auto reads_it = [&](Id user) { return std::ranges::count(nodes_[user].operands, id) > 0; };
      if (std::ranges::any_of(inspection_.kernels[number].nodes, reads_it)) readers.insert(number);
    }
    std::string what = "is in no kernel: the host computes it, or it has no elements";
    if (is_source(node))
      what = is_constant(node) ? "is a constant, so it costs no work in a run" : "is given, not computed";
    return fmt::format(
        "{}\n  It {}.{}\n", node_line(node, nodes_), what,
        readers.empty() ? "" : fmt::format(" It is read by kernel {}.", fmt::join(readers, ", ")));
  }

  std::string inside(std::size_t number) const {
    const Inspection::Kernel& kernel = inspection_.kernels[number];
    std::string text = fmt::format("It is in {}\n", kernel_heading(inspection_, number));
    text += kernel_body(kernel, kernel.nodes, nodes_, subject_);
    for (const Id id : kernel.writes) {
      const auto root = inspection_.roots.find(id);
      if (root != inspection_.roots.end())
        text += fmt::format("%{} is computed here, not within its users, because {}.\n", id, root->second);
    }
    return text;
  }

  std::string borders(std::size_t number) const {
    const Inspection::Kernel& kernel = inspection_.kernels[number];
    std::map<std::optional<std::size_t>, std::string_view> reasons;  // the last for each neighbour
    for (const auto& [first, second, reason] : inspection_.decisions) {
      if (home_of(first) == number) reasons[home_of(second)] = reason;
      if (home_of(second) == number) reasons[home_of(first)] = reason;
    }
    if (reasons.empty()) return "It has no neighbour to fuse with.\n";
    std::string text = "\n";
    for (const auto& [other, reason] : reasons) {
      text +=
          fmt::format("Not fused with {}:\n  {}\n",
                      other ? neighbour(kernel, *other) : "a node that is in no kernel", printable(reason));
    }
    return text;
  }

  std::optional<std::size_t> home_of(Id id) const {
    return homes_.contains(id) ? std::optional(homes_.at(id)) : std::nullopt;
  }

  std::string neighbour(const Inspection::Kernel& kernel, std::size_t number) const {
    const Inspection::Kernel& other = inspection_.kernels[number];
    const auto common = [](const std::vector<Id>& a, const std::vector<Id>& b) {
      std::vector<Id> both;
      std::ranges::copy_if(a, std::back_inserter(both), [&](Id id) { return std::ranges::count(b, id) > 0; });
      return both;
    };
    std::string relation;
    if (const auto ids = common(kernel.reads, other.reads); !ids.empty())
      relation = ", which also reads " + list_ids(ids);
    if (const auto ids = common(kernel.writes, other.reads); !ids.empty())
      relation = ", which reads " + list_ids(ids);
    if (const auto ids = common(kernel.reads, other.writes); !ids.empty())
      relation = ", which makes " + list_ids(ids);
    return fmt::format("kernel {} ({}{}{}){}", number, other.name.substr(0, other.name.find(' ')),
                       other.origins.empty() ? "" : ", from ",
                       other.origins.empty() ? "" : printable(other.origins.front()), relation);
  }

  const Inspection& inspection_;
  NodeIndex nodes_;
  Ids subject_;
  std::unordered_map<Id, std::size_t> homes_;  // the first kernel that computes each node
};

// A gradient's nodes cite their forward node as "gradient of OP (ORIGIN)".
std::string gradient_kernels(const Inspection& inspection, const Match& match) {
  std::set<std::string> endings;
  for (const Node& node : inspection.passes[match.pass].nodes) {
    if (match.nodes.contains(node.id) && !node.origins.empty())
      endings.insert(fmt::format(" ({})", node.origins.front()));
  }
  const auto is_its_gradient = [&](const std::string& origin) {
    const std::size_t start = origin.find(" (");
    return origin.starts_with("gradient of ") && start != std::string::npos &&
           endings.contains(origin.substr(start));
  };
  std::vector<std::size_t> numbers;
  for (std::size_t number = 0; number < inspection.kernels.size(); ++number) {
    if (std::ranges::any_of(inspection.kernels[number].origins, is_its_gradient)) numbers.push_back(number);
  }
  return numbers.empty()
             ? ""
             : fmt::format("\nIts gradient is computed in kernel {}.\n", fmt::join(numbers, ", "));
}

}  // namespace
}  // namespace inspection

std::string explain(const Inspection& inspection, std::string_view node) {
  using namespace sinter::inspection;
  if (const Ids unused = match_among(inspection.unused, node);
      !unused.empty() && !match_nodes(inspection, node))
    return fmt::format("No output needs {}, so it is not compiled:\n{}", printable(node),
                       list_nodes(inspection.unused, unused));
  const Match match = find_nodes(inspection, node);
  const Pass& first = inspection.passes[match.pass];
  std::string text = fmt::format("{} is, after {}:\n{}\n{}", printable(node), first.label,
                                 list_nodes(first.nodes, match.nodes), history_of(inspection, match));
  if (!is_fused(inspection)) return text;
  return text + Explanation(inspection, follow(inspection, match, inspection.passes.size() - 1)).text() +
         gradient_kernels(inspection, match);
}

}  // namespace sinter
