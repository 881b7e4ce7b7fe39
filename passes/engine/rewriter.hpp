// What a rule is, and what it may do: look at the graph round one node, and build a replacement for it.
#pragma once

#include "sinter/passes/engine/editable_graph.hpp"

namespace sinter::passes {

using ir::Function;
using ir::Node;
using ir::Value;

// What a rule, or any part of its pattern, gives where it does not apply.
inline constexpr Value no_match{-1};

class Rewriter;

struct Rule {
  std::string_view name;
  // The ops that the pattern starts from, as graph text spells them: "add sub". Empty stands for all.
  std::string_view roots;
  // Gives what stands for the node, which must not be computed from that node. The result needs the node's
  // dtype, but only a shape that broadcasts to the node's. Each run has its own copy of a lambda's captures.
  std::function<Value(Rewriter&, const Node&)> apply;
};

// One attempt at one rule. What the rule builds joins the graph only if the rule gives a replacement.
class Rewriter {
 public:
  struct Replacement {
    Value old_value;
    Value new_value;
  };

  Rewriter(EditableGraph& graph, Value root, bool fast_math)
      : graph_(graph), root_(root), fast_math_(fast_math) {}

  Value root() const { return root_; }
  bool fast_math() const { return fast_math_; }

  // Looking.

  const Node& operator[](Value value) const { return graph_[value]; }
  const TensorType& type(Value value) const { return graph_[value].type; }
  const Shape& shape(Value value) const { return type(value).shape; }
  // Outputs count, and `x * x` uses `x` twice.
  std::span<const Use> uses(Value value) const { return graph_.uses(value); }
  bool used_once(Value value) const { return uses(value).size() == 1; }

  // The node behind `value` if it is of that kind, else null.
  template <typename T>
  const Node* producer(Value value) const {
    return graph_[value].is<T>() ? &graph_[value] : nullptr;
  }
  const Node* producer(Value value, Function function) const;
  const Node* producer(Value value, ir::Reduction reduction) const;
  // A constant's contents, else null.
  const Tensor* tensor(Value value) const;
  // The value of a one-element constant, or of a broadcast of one.
  std::optional<double> scalar(Value value) const;
  // The operand of a broadcast that implicit broadcasting could stand in for, else `value` itself.
  Value unstretched(Value value) const;

  // Building. A cast or a view that would change nothing gives its operand.

  Value make(ir::Op op, std::vector<Value> operands);
  // The same for constant operands, evaluated at once.
  Value fold(ir::Op op, std::vector<Value> operands);
  Value constant(Tensor value);
  // A scalar with the dtype of `model`.
  Value scalar_like(Value model, double value);
  Value apply(Function function, std::vector<Value> operands);
  Value add(Value a, Value b) { return apply(Function::add, {a, b}); }
  Value mul(Value a, Value b) { return apply(Function::mul, {a, b}); }
  Value div(Value a, Value b) { return apply(Function::div, {a, b}); }
  Value cast(Value x, DType dtype);
  Value reshape(Value x, Shape shape);
  Value broadcast(Value x, Shape shape);
  // Merges with a permute that gives `x`.
  Value permute(Value x, std::vector<int> axes);

  // Answering.

  // Records why a pattern that matched is left alone, and gives `no_match`. `reason` is a literal.
  Value decline(std::string_view reason);
  // Replaces a second node along with the root.
  void also_replace(Value old_value, Value new_value) { replacements_.push_back({old_value, new_value}); }

  std::string_view reason() const { return reason_; }
  const std::vector<Replacement>& replacements() const { return replacements_; }

 private:
  EditableGraph& graph_;
  Value root_;
  bool fast_math_;
  std::string_view reason_;
  std::vector<Replacement> replacements_;
};

// A binary node's operands in both orders, for matching a commutative op.
inline std::array<std::pair<Value, Value>, 2> both_orders(const Node& node) {
  return {{{node.input(0), node.input(1)}, {node.input(1), node.input(0)}}};
}

}  // namespace sinter::passes
