// Gives each chain that a rule matches one custom gradient, before `differentiate` expands them.
#include "sinter/passes/backward/backward_fusion.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/copier.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/backward/rules.hpp"
#include "sinter/passes/engine/budget.hpp"

namespace sinter::passes::backward {
namespace {

std::vector<Rule> table(const PassOptions& options) {
  std::vector<Rule> rules;
  rules.reserve(options.backward_fusion.rules.size());
  for (const BackwardRule& rule : options.backward_fusion.rules) rules.push_back(from_user(rule));
  for (const auto family : {loss_rules, layer_rules, collapsing_rules})
    std::ranges::copy(family(), std::back_inserter(rules));
  return rules;
}

bool is_below(const TensorType& type, std::int64_t least) {
  const Dim count = element_count(type.shape);
  return count.is_static() && count.value() < least;
}

// The tensors whose gradients are hooked or asked for in a sweep over a gradient. What reaches the end of a
// chain there depends on whether the chain's gradient was written in terms of its result.
ir::ValueMap<bool> observed_at_higher_order(const ir::Graph& graph) {
  ir::ValueMap<bool> after_gradient(graph);
  ir::ValueMap<bool> is_higher_sweep(graph);
  ir::ValueMap<bool> observed(graph);
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    after_gradient[value] = node.is<ir::Gradient>() || std::ranges::any_of(node.operands, [&](Value operand) {
                              return after_gradient[operand];
                            });
    if (node.is<ir::Backward>()) is_higher_sweep[value] = after_gradient[node.input(0)];
    if (node.is<ir::ReplaceGradient>()) is_higher_sweep[value] = is_higher_sweep[node.input(0)];
    const bool observes = node.is<ir::Gradient>() || node.is<ir::ReplaceGradient>();
    if (observes && is_higher_sweep[node.input(0)]) observed[node.input(1)] = true;
  }
  return observed;
}

class Fusion {
 public:
  Fusion(const ir::Graph& graph, const PassOptions& options, PassReport& report)
      : graph_(graph),
        forward_(graph),
        options_(options),
        report_(report),
        rules_(table(options)),
        chosen_(graph),
        observed_again_(observed_at_higher_order(graph)) {
    std::erase_if(rules_, [&](const Rule& rule) { return options.disabled_rules.contains(rule.name); });
    for (Rule& rule : rules_) rule.min_elements = min_elements(rule.name, rule.min_elements, options);
  }

  ir::Graph run() && {
    choose_chains();
    const auto state = std::make_shared<GraphState>();
    state->graph = start_copy(graph_);
    ir::Copier copies(graph_, state->graph);
    for (const Value value : graph_.values()) {
      copies.copy(value);
      for (const Match& match : chosen_[value]) {
        if (attach(*state, match, value, copies)) break;
      }
    }
    copies.copy_outputs(graph_.outputs());
    return prune(state->graph);
  }

 private:
  struct Match {
    const Rule* rule;
    Chain chain;
  };

  // From the end, so that the longest chain wins, and only where a gradient still arrives.
  void choose_chains() {
    const ir::ValueMap<bool> differentiated = gradient::differentiated_nodes(graph_);
    ir::ValueMap<bool> reached(graph_);
    for (std::size_t i = graph_.size(); i-- > 0;) {
      const auto value = static_cast<Value>(i);
      const Node& node = graph_[value];
      if (node.is<ir::Backward>()) reached[node.input(0)] = true;
      if (!reached[value] || !differentiated[value]) continue;
      find_matches(value);
      for (const Value next : chosen_[value].empty() ? node.operands : chosen_[value].front().chain.inputs)
        reached[next] = true;
    }
  }

  // All of them, since a user's rule may yet decline.
  void find_matches(Value last) {
    for (const Rule& rule : rules_) {
      std::optional<Chain> chain = rule.match(forward_, last);
      if (!chain) continue;
      if (observed_again_[last] ||
          std::ranges::any_of(chain->inner, [&](Value inner) { return forward_.is_observed(inner); })) {
        decline(last, rule, "a gradient within the chain is hooked or asked for");
      } else if (is_below(graph_.type(chain->inputs.front()), rule.min_elements)) {
        decline(last, rule, "it is below the minimum size");
      } else {
        chosen_[last].push_back({&rule, *std::move(chain)});
      }
    }
  }

  void decline(Value last, const Rule& rule, const std::string& reason) {
    ++report_.declined[rule.name + ": " + reason];
    report_.refusals.push_back({graph_[last].id, rule.name, reason});
  }

  // Returns false if the rule declines.
  bool attach(GraphState& state, const Match& match, Value last, ir::Copier& copies) {
    const Node& node = graph_[last];
    state.origin = gradient::gradient_origin(node);
    ir::Builder build(state.graph, node.origins);
    std::vector<Value> operands{build.make(ir::Upstream{}, {copies[last]})};
    BackwardCall call{{}, state.handle(copies[last]), state.handle(operands.front())};
    for (const Value input : match.chain.inputs) call.inputs.push_back(state.handle(copies[input]));
    try {
      const InputGradients gradients = match.chain.backward(call);
      if (gradients.empty()) {
        decline(last, *match.rule, "its backward declines");
        return false;
      }
      if (!may_rewrite(options_, report_)) {
        if (!report_.withheld) report_.withheld = {match.rule->name, node.id};
        return true;
      }
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        if (gradients[i])
          operands.insert(operands.end(), {copies[match.chain.inputs[i]], state.value_of(*gradients[i], {})});
      }
      copies[last] = build.make(ir::CustomGradient{}, std::move(operands));
    } catch (const Error& error) {
      fail(error.code(), "the backward rule '{}', at {}: {}", match.rule->name, describe(node), error.what());
    }
    ++report_.rewrites[match.rule->name];
    report_.removals.push_back({node.id, match.rule->name, state.graph[copies[last]].id});
    return true;
  }

  const ir::Graph& graph_;
  Forward forward_;
  const PassOptions& options_;
  PassReport& report_;
  std::vector<Rule> rules_;
  ir::ValueMap<std::vector<Match>> chosen_;
  ir::ValueMap<bool> observed_again_;
};

}  // namespace

Forward::Forward(const ir::Graph& graph) : graph_(graph), observed_(graph) {
  for (const Value value : gradient::observed_values(graph)) observed_[value] = true;
}

bool Forward::is_number(Value value, double number) const {
  const auto* constant = graph_[value].as<ir::Constant>();
  return constant != nullptr && constant->value.rank() == 0 && constant->value.as_double(0) == number &&
         !observed_[value];
}

std::int64_t min_elements(const std::string& rule, std::int64_t own, const PassOptions& options) {
  const auto given = options.backward_fusion.min_elements.find(rule);
  return given == options.backward_fusion.min_elements.end() ? own : given->second;
}

std::vector<std::string> rule_names(const PassOptions& options) {
  std::vector<std::string> names;
  for (const Rule& rule : table(options)) names.push_back(rule.name);
  names.emplace_back(recompute_rule);
  return names;
}

ir::Graph fuse_gradients(const ir::Graph& graph, const PassOptions& options, PassReport& report) {
  const ir::Graph live = prune(graph);
  return Fusion(live, options, report).run();
}

}  // namespace sinter::passes::backward
