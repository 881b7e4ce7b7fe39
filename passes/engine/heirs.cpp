#include "sinter/passes/engine/heirs.hpp"

#include <ranges>
#include <unordered_map>

namespace sinter::passes {

// Where three matmuls become slices of one, the heir of each is that matmul and not its slice.
void Heirs::note(EditableGraph& graph, ir::Value value, std::string_view rule, ir::Value result,
                 std::span<const ir::Value> drafts) {
  const ir::Node& node = graph[value];
  const auto likeness = [&](ir::Value other) {
    if (other == value || !graph.is_live(other) || graph.uses(other).empty()) return 0;
    if (name_of(graph[other].op) != name_of(node.op)) return 0;
    return graph[other].type.rank() == node.type.rank() ? 2 : 1;
  };
  ir::Value heir = result;
  for (const ir::Value draft : std::views::reverse(drafts)) {
    if (!is_view(node.op) && likeness(draft) > likeness(heir)) heir = draft;
  }
  removals_.push_back({value, node.id, rule, heir});
}

// An heir can only be removed later, so going backwards meets it first.
void Heirs::report(const std::function<std::int64_t(ir::Value)>& id_of, PassReport& report) const {
  std::unordered_map<ir::Value, std::int64_t> final_heirs;
  for (const Removal& removal : std::views::reverse(removals_)) {
    const auto later = final_heirs.find(removal.heir);
    const std::int64_t into = later == final_heirs.end() ? id_of(removal.heir) : later->second;
    final_heirs[removal.value] = into;
    if (removal.id != ir::Node::no_id)
      report.removals.push_back({removal.id, std::string(removal.rule), into});
  }
}

}  // namespace sinter::passes
