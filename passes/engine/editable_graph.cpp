#include "sinter/passes/engine/editable_graph.hpp"

#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::passes {

using ir::Value;

EditableGraph::EditableGraph(const ir::Graph& graph)
    : slots_(graph.size()), inputs_(graph.inputs()), outputs_(graph.outputs()), result_(graph.successor()) {
  for (const Requirement& requirement : graph.requirements()) result_.require(requirement);
  const ir::ValueMap<bool> live = live_nodes(graph);
  for (const Value value : graph.values()) {
    if (!live[value]) continue;
    slot(value).node = graph[value];
    adopt(value);
  }
  for (int i = 0; i < std::ssize(outputs_); ++i) link(outputs_[i].value, {Use::output, i});
}

Value EditableGraph::draft(ir::Op op, std::vector<Value> operands, const ir::Origins& origins) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const Value operand : operands) types.push_back(slot(operand).node.type);
  ir::Inference inference(name_of(op), std::move(types), origins.empty() ? "" : origins.front());
  TensorType type = infer(op, inference);
  slots_.push_back({.node = {.op = std::move(op), .operands = std::move(operands), .type = std::move(type)},
                    .requirements = inference.take_requirements()});
  return static_cast<Value>(slots_.size() - 1);
}

void EditableGraph::adopt(Value draft) {
  Slot& adopted = slot(draft);
  adopted.live = true;
  adopted.places.resize(adopted.node.operands.size());
  for (int i = 0; i < std::ssize(adopted.places); ++i) link(adopted.node.operands[i], {draft, i});
  for (Requirement& requirement : std::exchange(adopted.requirements, {})) {
    result_.require(std::move(requirement));
  }
}

void EditableGraph::link(Value value, Use use) {
  std::vector<Use>& uses = slot(value).uses;
  if (use.user == Use::output) {
    outputs_[use.index].value = value;
  } else {
    slot(use.user).node.operands[use.index] = value;
    slot(use.user).places[use.index] = static_cast<int>(uses.size());
  }
  uses.push_back(use);
}

void EditableGraph::unlink(Value value, int place) {
  std::vector<Use>& uses = slot(value).uses;
  const Use moved = uses.back();
  uses[place] = moved;
  if (moved.user != Use::output) slot(moved.user).places[moved.index] = place;
  uses.pop_back();
}

void EditableGraph::redirect(Value from, Value to) {
  for (const Use use : std::exchange(slot(from).uses, {})) link(to, use);
  if (slot(to).node.name.empty()) slot(to).node.name = slot(from).node.name;
}

void EditableGraph::remove_unused(Value value, const std::function<void(Value)>& removed) {
  std::vector<Value> suspects{value};
  while (!suspects.empty()) {
    const Value next = suspects.back();
    Slot& suspect = slot(next);
    suspects.pop_back();
    if (!suspect.live || !suspect.uses.empty() || suspect.node.is<ir::Input>()) continue;
    if (suspect.node.is<ir::Truncate>()) continue;  // its size may still have uses
    for (std::size_t i = 0; i < suspect.places.size(); ++i) {
      unlink(suspect.node.operands[i], suspect.places[i]);
      suspects.push_back(suspect.node.operands[i]);
    }
    removed(next);
    suspect = {};  // which frees a constant's memory now
  }
}

ir::Graph EditableGraph::finish(std::vector<Value>& copies) && {
  constexpr Value unseen{-1};
  constexpr Value open{-2};
  copies.assign(size(), unseen);
  std::vector<std::pair<Value, std::size_t>> path;  // each node, with the operand to look at next
  const auto enter = [&](Value value) {
    Value& copy = copies[ir::position(value)];
    if (copy == open)
      fail(ErrorCode::internal, "a rewrite made {} its own operand", describe((*this)[value]));
    if (copy != unseen) return;
    copy = open;
    path.emplace_back(value, 0);
  };
  ir::SizeSources sources;
  for (std::size_t i = 0; i < size(); ++i) sources.add(static_cast<Value>(i), slots_[i].node);
  const auto copy_with_operands = [&](Value start) {
    enter(start);
    while (!path.empty()) {
      const Value value = path.back().first;
      ir::Node& node = slot(value).node;
      if (path.back().second < node.operands.size()) {
        enter(node.operands[path.back().second++]);
        continue;
      }
      const std::vector<Value> needed = sources.of(node);
      const auto is_late = [&](Value source) { return copies[ir::position(source)] < Value{0}; };
      if (const auto late = std::ranges::find_if(needed, is_late); late != needed.end()) {
        enter(*late);
        continue;
      }
      for (Value& operand : node.operands) operand = copies[ir::position(operand)];
      copies[ir::position(value)] = result_.add(std::move(node));
      path.pop_back();
    }
  };
  for (const Value input : inputs_) copy_with_operands(input);
  for (std::size_t i = 0; i < size(); ++i) {
    if (slots_[i].live) copy_with_operands(static_cast<Value>(i));
  }
  for (const ir::Output& output : outputs_)
    result_.add_output(output.name, copies[ir::position(output.value)], output.role);
  return std::move(result_);
}

}  // namespace sinter::passes
