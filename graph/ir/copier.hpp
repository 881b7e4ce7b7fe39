// The bookkeeping of a copy from one graph into another. `transform` serves most copies; this is for those
// that choose their own order, or that need to know which node of the source they are at.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::ir {

// A successor of `graph` that has its requirements and no nodes yet.
inline Graph start_copy(const Graph& graph) {
  Graph target = graph.successor();
  for (const Requirement& requirement : graph.requirements()) target.require(requirement);
  return target;
}

class Copier {
 public:
  Copier(const Graph& source, Graph& target) : source_(source), target_(target), copies_(source) {}

  // What stands for the source's `value` in the target.
  Value& operator[](Value value) { return copies_[value]; }

  // The source's node, with the target's values as its operands.
  Node translate(Value value) const {
    Node node = source_[value];
    for (Value& operand : node.operands) operand = copies_[operand];
    return node;
  }

  void copy(Value value) { copies_[value] = target_.add(translate(value)); }

  void copy_outputs(std::span<const Output> outputs) {
    for (const Output& output : outputs) target_.add_output(output.name, copies_[output.value], output.role);
  }

 private:
  const Graph& source_;
  Graph& target_;
  ValueMap<Value> copies_;
};

}  // namespace sinter::ir
