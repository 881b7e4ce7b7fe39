// A cheap elementwise value that the backward pass reads is computed there again, if all that it is made from
// is kept anyway. The forward kernel then writes one tensor less, and the arena holds one less.
#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/ir/copier.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/passes/backward/backward_fusion.hpp"
#include "sinter/passes/engine/budget.hpp"
#include "sinter/passes/fuse/plan.hpp"

namespace sinter::passes::backward {
namespace {

using ir::Node;
using ir::Value;

// Instructions for one element: about what storing it, and fetching it from beyond the cache, take.
constexpr int most_cost = 32;

class Recomputation {
 public:
  Recomputation(const ir::Graph& graph, std::int64_t least)
      : graph_(graph),
        least_(least),
        is_backward_(graph),
        read_(graph),
        read_from_memory_(graph),
        cost_(graph) {
    for (const Value value : graph.values()) {
      const Node& node = graph[value];
      is_backward_[value] =
          (gradient::is_gradient(node) && !node.operands.empty()) ||
          std::ranges::any_of(node.operands, [&](Value operand) { return is_backward_[operand]; });
    }
    for (const ir::Output& output : graph.outputs()) read_from_memory_[output.value] = true;
    for (std::size_t i = graph.size(); i-- > 0;) note_reads(static_cast<Value>(i));
    for (const Value value : graph.values()) keep_rivals(graph[value]);
    for (const Value value : graph.values()) cost_[value] = cost_to_recompute(value);
  }

  ir::Graph run(const PassOptions& options, PassReport& report) && {
    ir::Graph result = start_copy(graph_);
    ir::Copier copies(graph_, result);
    std::map<Value, Value> again;
    // Its depth is bounded by the cost.
    const std::function<Value(Value)> late_copy = [&](Value value) {
      if (!cost_[value]) return copies[value];
      if (again.contains(value)) return again[value];
      const Node& node = graph_[value];
      if (!may_rewrite(options, report)) {
        if (!report.withheld) report.withheld = {std::string(recompute_rule), node.id};
        return copies[value];
      }
      ++report.rewrites[std::string(recompute_rule)];
      std::vector<Value> operands = node.operands;
      std::ranges::transform(operands, operands.begin(), late_copy);
      return again[value] = result.add(node.op, std::move(operands), node.origins);
    };
    for (const Value value : graph_.values()) {
      Node node = graph_[value];
      for (Value& operand : node.operands)
        operand = is_backward_[value] ? late_copy(operand) : copies[operand];
      copies[value] = result.add(std::move(node));
    }
    copies.copy_outputs(graph_.outputs());
    return prune(result);
  }

 private:
  void note_reads(Value value) {
    const Node& node = graph_[value];
    const bool passes_on = is_view(node.op) && !is_backward_[value];
    if (!is_backward_[value] && !(passes_on && read_[value])) return;
    const bool in_line = fusion::is_elementwise(node) || node.is<ir::Reduce>();
    for (const Value operand : node.operands) {
      read_[operand] = true;
      if (!in_line) read_from_memory_[operand] = true;
    }
  }

  // A copy may round otherwise, as when its product joins an FMA. Then it would not equal its own maximum.
  void keep_rivals(const Node& node) {
    if (!node.is(ir::Reduction::max) && !node.is(ir::Reduction::min) && !node.is(ir::Function::equal)) return;
    for (Value operand : node.operands) {
      while (is_view(graph_[operand].op)) operand = graph_[operand].input(0);
      read_from_memory_[operand] = true;
    }
  }

  bool is_at_hand(Value operand, const Node& user) const {
    const Node& node = graph_[operand];
    const bool is_stretched = element_count(node.type.shape) != element_count(user.type.shape);
    return node.operands.empty() || is_stretched || read_[operand];
  }

  std::optional<int> cost_to_recompute(Value value) const {
    const Node& node = graph_[value];
    const Dim count = element_count(node.type.shape);
    if (is_backward_[value] || read_from_memory_[value] || !fusion::is_elementwise(node)) return std::nullopt;
    if (count.is_static() && count.value() < std::max<std::int64_t>(least_, 2)) return std::nullopt;
    int cost = fusion::element_cost(node);
    for (const Value operand : node.operands) {
      if (!cost_[operand] && !is_at_hand(operand, node)) return std::nullopt;
      cost += cost_[operand].value_or(0);
    }
    return cost <= most_cost ? std::optional(cost) : std::nullopt;
  }

  const ir::Graph& graph_;
  std::int64_t least_;
  ir::ValueMap<bool> is_backward_;
  ir::ValueMap<bool> read_;                // by the backward pass
  ir::ValueMap<bool> read_from_memory_;    // as by a matmul, so it must be stored in any case
  ir::ValueMap<std::optional<int>> cost_;  // of the values that are recomputed
};

}  // namespace

ir::Graph recompute_cheap_values(const ir::Graph& graph, const PassOptions& options, PassReport& report) {
  const std::string rule(recompute_rule);
  if (options.disabled_rules.contains(rule)) return graph;
  return Recomputation(graph, min_elements(rule, 0, options)).run(options, report);
}

}  // namespace sinter::passes::backward
