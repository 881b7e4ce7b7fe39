// Finding one's way among an inspection's nodes and passes.
#pragma once

#include <unordered_map>

#include "sinter/codegen/inspect/inspect.hpp"

namespace sinter::inspection {

using Id = Inspection::Id;
using Node = Inspection::Node;
using Pass = Inspection::Pass;
using Ids = std::set<Id>;

// Nodes by their ids. They must outlive it.
class NodeIndex {
 public:
  NodeIndex() = default;
  explicit NodeIndex(std::span<const Node> nodes);

  const Node* find(Id id) const;
  const Node& operator[](Id id) const { return *nodes_.at(id); }
  bool contains(Id id) const { return nodes_.contains(id); }

 private:
  std::unordered_map<Id, const Node*> nodes_;
};

bool is_view(const Node& node);
bool is_constant(const Node& node);
bool is_source(const Node& node);  // an input or a constant
// A constant that is shown as its value wherever it is an operand.
bool is_scalar(const Node& node);

enum class Change { none, added, changed, relabelled };
Change change_of(const Node& node, const NodeIndex& before);

// Whether it goes as far as kernels, though there may be none.
bool is_fused(const Inspection& inspection);

// The places in `inspection.passes` that `GraphView::pass` names. Throws if there are none.
std::vector<std::size_t> find_passes(const Inspection& inspection, const std::string& name);

// The nodes that answer to a name, in the first pass that has any.
struct Match {
  std::size_t pass = 0;
  Ids nodes;
};
std::optional<Match> match_nodes(const Inspection& inspection, std::string_view name);
// The same, but it throws, with a suggestion.
Match find_nodes(const Inspection& inspection, std::string_view name);
Ids match_among(std::span<const Node> nodes, std::string_view name);

// What `match` becomes in a later pass, or came from in an earlier one.
Ids follow(const Inspection& inspection, const Match& match, std::size_t pass);

// `centre`, and whatever lies within `radius` edges of it. A constant or an input leads no further.
Ids neighbourhood(const Pass& pass, const Ids& centre, int radius);

}  // namespace sinter::inspection
