#include "sinter/passes/engine/editable_graph.hpp"

#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::passes {

using ir::Value;

EditableGraph::EditableGraph(ir::Graph graph)
    : given_(std::move(graph)), first_new_(given_->size()), slots_(first_new_), result_(given_->successor()) {
  const ir::ValueMap<bool> live = live_nodes(*given_);
  const std::vector<Value> values = given_->values();
  for (const Value value : values) slot(value).live = live[value];
  for (const Value value : values) {
    if (!live[value]) edit(value) = {};
  }
}

const ir::Node& EditableGraph::operator[](Value value) const {
  const std::size_t position = ir::position(value);
  if (position >= first_new_) return new_nodes_[position - first_new_];
  return given_ ? (*given_)[value] : old_nodes_[position];
}

ir::Node& EditableGraph::edit(Value value) {
  take_apart();
  const std::size_t position = ir::position(value);
  return position >= first_new_ ? new_nodes_[position - first_new_] : old_nodes_[position];
}

void EditableGraph::take_apart() {
  if (!given_) return;
  inputs_ = given_->inputs();
  outputs_ = given_->outputs();
  for (const Requirement& requirement : given_->requirements()) result_.require(requirement);
  old_nodes_.reserve(first_new_);
  for (const Value value : given_->values()) old_nodes_.push_back((*given_)[value]);
  given_.reset();
}

std::span<const Use> EditableGraph::uses(Value value) {
  list_uses();
  return slot(value).uses;
}

void EditableGraph::list_uses() {
  if (std::exchange(has_uses_, true)) return;
  for (std::size_t i = 0; i < first_new_; ++i) {
    if (slots_[i].live) link_operands(static_cast<Value>(i));
  }
  const std::vector<ir::Output>& outputs = given_ ? given_->outputs() : outputs_;
  for (int i = 0; i < std::ssize(outputs); ++i) link(outputs[i].value, {Use::output, i});
}

Value EditableGraph::draft(ir::Op op, std::vector<Value> operands, const ir::Origins& origins) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const Value operand : operands) types.push_back((*this)[operand].type);
  ir::Inference inference(name_of(op), std::move(types), origins.empty() ? "" : origins.front());
  TensorType type = infer(op, inference);
  new_nodes_.push_back({.op = std::move(op), .operands = std::move(operands), .type = std::move(type)});
  slots_.push_back({.requirements = inference.take_requirements()});
  return static_cast<Value>(slots_.size() - 1);
}

void EditableGraph::adopt(Value draft) {
  take_apart();
  list_uses();
  slot(draft).live = true;
  link_operands(draft);
  for (Requirement& requirement : std::exchange(slot(draft).requirements, {})) {
    result_.require(std::move(requirement));
  }
}

void EditableGraph::truncate(std::size_t size) {
  slots_.resize(size);
  new_nodes_.resize(size - first_new_);
}

void EditableGraph::link_operands(Value user) {
  const std::vector<Value>& operands = (*this)[user].operands;
  slot(user).places.resize(operands.size());
  for (int i = 0; i < std::ssize(operands); ++i) link(operands[i], {user, i});
}

void EditableGraph::link(Value value, Use use) {
  std::vector<Use>& uses = slot(value).uses;
  if (use.user != Use::output) slot(use.user).places[use.index] = static_cast<int>(uses.size());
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
  take_apart();
  list_uses();
  for (const Use use : std::exchange(slot(from).uses, {})) {
    (use.user == Use::output ? outputs_[use.index].value : edit(use.user).operands[use.index]) = to;
    link(to, use);
  }
  if ((*this)[to].name.empty()) edit(to).name = (*this)[from].name;
}

void EditableGraph::remove_unused(Value value, const std::function<void(Value)>& removed) {
  list_uses();
  std::vector<Value> suspects{value};
  while (!suspects.empty()) {
    const Value next = suspects.back();
    Slot& suspect = slot(next);
    ir::Node& node = edit(next);
    suspects.pop_back();
    if (!suspect.live || !suspect.uses.empty() || node.is<ir::Input>()) continue;
    if (node.is<ir::Truncate>()) continue;  // its size may still have uses
    for (std::size_t i = 0; i < suspect.places.size(); ++i) {
      unlink(node.operands[i], suspect.places[i]);
      suspects.push_back(node.operands[i]);
    }
    removed(next);
    suspect = {};
    node = {};  // which frees a constant's memory now
  }
}

ir::Graph EditableGraph::finish(std::vector<Value>& copies) && {
  if (given_) {
    copies = given_->values();
    return std::move(*given_);
  }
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
  for (std::size_t i = 0; i < size(); ++i) sources.add(static_cast<Value>(i), (*this)[static_cast<Value>(i)]);
  const auto copy_with_operands = [&](Value start) {
    enter(start);
    while (!path.empty()) {
      const Value value = path.back().first;
      ir::Node& node = edit(value);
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
