// The rules of backward fusion. Each looks back from one node for a chain that has a better gradient than its
// ops have one by one.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::passes::backward {

using ir::Function;
using ir::Node;
using ir::Value;

// The forward graph, as a rule sees it.
class Forward {
 public:
  explicit Forward(const ir::Graph& graph);

  const Node& operator[](Value value) const { return graph_[value]; }
  // Whether its own gradient is asked for, or hooked. A chain may start or end there, but not pass through.
  bool is_observed(Value value) const { return observed_[value]; }
  // The node behind `value` if it is of that kind, else null.
  template <typename T>
  const Node* producer(Value value) const {
    return graph_[value].is<T>() ? &graph_[value] : nullptr;
  }
  const Node* producer(Value value, Function function) const {
    return graph_[value].is(function) ? &graph_[value] : nullptr;
  }
  // Whether it is a constant of rank 0 with this value.
  bool is_number(Value value, double number) const;

 private:
  const ir::Graph& graph_;
  ir::ValueMap<bool> observed_;
};

struct Chain {
  // What the backward is given. It returns a gradient for each, or for only the first few.
  std::vector<Value> inputs;
  // The nodes before the last, which the gradient goes round. Their other users are not affected.
  std::vector<Value> inner;
  std::function<InputGradients(const BackwardCall&)> backward;
};

struct Rule {
  std::string name;
  std::function<std::optional<Chain>(const Forward& graph, Value last)> match;
  std::int64_t min_elements = 0;
};

std::vector<Rule> collapsing_rules();
std::vector<Rule> loss_rules();
std::vector<Rule> layer_rules();
// Throws for a rule that is incomplete or names an op that does not exist.
Rule from_user(const BackwardRule& rule);

}  // namespace sinter::passes::backward
