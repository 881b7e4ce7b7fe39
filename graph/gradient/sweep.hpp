// One reverse pass over a graph, which appends the gradients' nodes to it.
#pragma once

#include "sinter/graph/graph_state.hpp"

namespace sinter::gradient {

// The graph that sweeps read and extend. Rules build on it with the ordinary ops.
class Tape {
 public:
  ir::Graph& graph() { return state_->graph; }
  GraphState& state() { return *state_; }

  // Says that the gradient of the latest node will be asked for.
  void observe(ir::Value value);
  // Whether a gradient that reaches `value` may end up at such a node.
  bool leads_to_observed(ir::Value value);

 private:
  std::shared_ptr<GraphState> state_ = std::make_shared<GraphState>();
  std::vector<bool> leads_;
};

// It works on demand: a node passes its gradient on only when one from further back is asked for.
class Sweep {
 public:
  // Only the nodes from `first` on take part.
  Sweep(Tape& tape, ir::Value end, ir::Value seed, ir::Value first = {});

  ir::Value gradient(ir::Value x);
  void replace(ir::Value x, ir::Value gradient);

 private:
  struct Entry {
    std::vector<ir::Value> users;
    std::optional<ir::Value> gradient;  // the sum so far
    bool passed_on = false;
  };

  void complete(ir::Value x);
  void pass_on(ir::Value value, ir::Value gradient);
  void pass_through_decomposition(const ir::Node& node, ir::Value gradient);
  void pass_through_custom(ir::Value value, ir::Value gradient);
  void add(ir::Value x, ir::Value contribution);

  Tape* tape_;
  std::map<ir::Value, Entry> entries_;
};

// The first operand of a CustomGradient. Throws if it is not an Upstream.
const ir::Node& upstream_node(const ir::Graph& graph, const ir::Node& custom);

}  // namespace sinter::gradient
