// A graph whose edges can be redirected in constant time: what the rewrite engine works on.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::passes {

// One edge: operand `index` of `user`, or the graph's output `index`.
struct Use {
  static constexpr ir::Value output{-1};

  ir::Value user;
  int index;
};

// Every use is known, and a node lives only while it has one or is an input. Nodes are in no useful order
// until `finish`. Most passes change nothing, so the given graph stays whole until the first edit, and its
// uses are not listed until one is asked for.
class EditableGraph {
 public:
  // The live nodes of `graph`, under the same Values.
  explicit EditableGraph(ir::Graph graph);

  std::size_t size() const { return slots_.size(); }
  // A reference lasts until the next edit, which a draft is not.
  const ir::Node& operator[](ir::Value value) const;
  bool is_live(ir::Value value) const { return slot(value).live; }
  std::span<const Use> uses(ir::Value value);

  // Appends a node and gives it its type. It is a draft: it uses nothing, and requires nothing of the sizes,
  // until `adopt`.
  ir::Value draft(ir::Op op, std::vector<ir::Value> operands, const ir::Origins& origins);
  void adopt(ir::Value draft);
  // Forgets the drafts from position `size` on.
  void truncate(std::size_t size);

  // Makes every use of `from` a use of `to`, which also takes its name if it has none.
  void redirect(ir::Value from, ir::Value to);
  // Removes `value` if nothing uses it, and then whatever that leaves unused, showing each to `removed`
  // after its operands have lost their uses.
  void remove_unused(ir::Value value, const std::function<void(ir::Value)>& removed);
  ir::Origins& origins(ir::Value value) { return edit(value).origins; }

  // The live nodes: inputs first, and the rest as near their first order as their operands allow. `copies`
  // gets each node's place in the result, which is negative for one that is not live. If the given graph
  // is still whole, that is the result.
  ir::Graph finish(std::vector<ir::Value>& copies) &&;

 private:
  struct Slot {
    bool live = false;
    std::vector<Use> uses;
    std::vector<int> places;                // for each operand, where this node is in that operand's `uses`
    std::vector<Requirement> requirements;  // of a draft
  };

  Slot& slot(ir::Value value) { return slots_[ir::position(value)]; }
  const Slot& slot(ir::Value value) const { return slots_[ir::position(value)]; }
  ir::Node& edit(ir::Value value);
  void take_apart();
  void list_uses();
  void link_operands(ir::Value user);
  void link(ir::Value value, Use use);
  void unlink(ir::Value value, int place);

  std::optional<ir::Graph> given_;
  std::vector<ir::Node> old_nodes_;  // those of `given_`, once that is taken apart
  std::deque<ir::Node> new_nodes_;
  std::size_t first_new_;
  std::vector<Slot> slots_;
  bool has_uses_ = false;
  std::vector<ir::Value> inputs_;
  std::vector<ir::Output> outputs_;
  ir::Graph result_;  // holds only requirements until `finish`
};

}  // namespace sinter::passes
