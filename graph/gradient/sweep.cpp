#include "sinter/graph/gradient/sweep.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/gradient/rules/rules.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::gradient {

using ir::Value;

void Tape::observe(Value value) {
  leads_to_observed(value);
  leads_[position(value)] = true;
}

bool Tape::leads_to_observed(Value value) {
  while (leads_.size() <= position(value)) {
    const ir::Node& node = graph()[static_cast<Value>(leads_.size())];
    bool leads = false;
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot)
      leads = leads || (leads_[position(node.input(slot))] && flows(graph(), node, slot));
    leads_.push_back(leads);
  }
  return leads_[position(value)];
}

const ir::Node& upstream_node(const ir::Graph& graph, const ir::Node& custom) {
  const ir::Node& upstream = graph[custom.input(0)];
  if (!upstream.is<ir::Upstream>())
    fail(ErrorCode::invalid_argument, "{}: its first operand must be an upstream", describe(custom));
  return upstream;
}

Sweep::Sweep(Tape& tape, Value end, Value seed, Value first) : tape_(&tape) {
  const ir::Graph& graph = tape.graph();
  entries_[end].gradient = seed;
  // An operand sorts before its user, so this meets the entries that it adds.
  for (auto entry = entries_.end(); entry != entries_.begin();) {
    const Value value = (--entry)->first;
    const ir::Node& node = graph[value];
    for (std::size_t slot = 0; slot < node.operands.size(); ++slot) {
      const Value operand = node.input(slot);
      if (operand >= first && flows(graph, node, slot) && tape.leads_to_observed(operand))
        entries_[operand].users.push_back(value);
    }
  }
}

Value Sweep::gradient(Value x) {
  complete(x);
  if (const std::optional<Value> sum = entries_[x].gradient) return *sum;
  ir::Builder build(tape_->graph(), {gradient_origin(tape_->graph()[x])});
  return build.broadcast(build.scalar_like(x, 0), build.type(x).shape);
}

void Sweep::replace(Value x, Value gradient) {
  complete(x);
  if (entries_[x].passed_on) {
    fail(ErrorCode::invalid_argument, "the gradient of {} is replaced after it has been passed on",
         describe(tape_->graph()[x]));
  }
  entries_[x].gradient = gradient;
}

// Has every node after `x` that depends on it pass its gradient on, the last first.
void Sweep::complete(Value x) {
  std::vector<Value> pending{x};
  for (std::size_t i = 0; i < pending.size(); ++i) {
    for (const Value user : entries_[pending[i]].users) {
      if (!std::exchange(entries_[user].passed_on, true)) pending.push_back(user);
    }
  }
  std::ranges::sort(pending, std::greater{});
  pending.pop_back();
  for (const Value value : pending) {
    if (const std::optional<Value> sum = entries_[value].gradient) pass_on(value, *sum);
  }
}

void Sweep::add(Value x, Value contribution) {
  ir::Builder build = tape_->state().builder({});
  // Sizes that are only required to be equal may be spelled differently.
  contribution = build.reshape(contribution, build.type(x).shape);
  std::optional<Value>& sum = entries_[x].gradient;
  sum = sum ? build.add(*sum, contribution) : contribution;
}

void Sweep::pass_on(Value value, Value gradient) {
  GraphState& state = tape_->state();
  const ir::Node& node = state.graph[value];
  state.origin = gradient_origin(node);
  if (node.is<ir::CustomGradient>()) return pass_through_custom(value, gradient);
  if (is_composite(node.op) && !has_rule(node.op)) return pass_through_decomposition(node, gradient);
  std::vector<GraphTensor> operands;
  operands.reserve(node.operands.size());
  for (const Value operand : node.operands) operands.push_back(state.handle(operand));
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    if (!flows(state.graph, node, slot) || !tape_->leads_to_observed(node.input(slot))) continue;
    const Step step{node, operands, state.handle(value), state.handle(gradient), slot};
    if (const std::optional<GraphTensor> contribution = apply_rule(step))
      add(node.input(slot), state.value_of(*contribution, {}));
  }
}

// For a composite that a custom backward has built. The others are decomposed as they are copied.
void Sweep::pass_through_decomposition(const ir::Node& node, Value gradient) {
  ir::Builder build = tape_->state().builder({});
  std::vector<Value> operands;
  operands.reserve(node.operands.size());
  for (const Value operand : node.operands)
    operands.push_back(build.make(ir::Reshape{build.type(operand).shape}, {operand}));
  const Value result = build.broadcast(decompose(node.op, build, operands), node.type.shape);
  Sweep inner(*tape_, result, gradient, operands.front());
  for (std::size_t slot = 0; slot < operands.size(); ++slot)
    add(node.input(slot), inner.gradient(operands[slot]));
}

// Everything after the upstream is copied, so what a backward recomputes is computed now and not kept.
void Sweep::pass_through_custom(Value value, Value gradient) {
  ir::Graph& graph = tape_->graph();
  const ir::Node& custom = graph[value];
  const Value upstream = custom.input(0);
  std::map<Value, Value> copies{{upstream_node(graph, custom).input(0), value}, {upstream, gradient}};
  const auto copy_of = [&](Value original) {
    return copies.contains(original) ? copies[original] : original;
  };

  std::set<Value> needed;
  for (std::size_t slot = 1; slot < custom.operands.size(); slot += 2) {
    if (tape_->leads_to_observed(custom.input(slot))) needed.insert(custom.input(slot + 1));
  }
  for (auto each = needed.rbegin(); each != needed.rend() && *each > upstream; ++each)
    needed.insert(graph[*each].operands.begin(), graph[*each].operands.end());
  for (const Value original : needed) {
    const ir::Node& node = graph[original];
    if (original <= upstream || node.operands.empty()) continue;
    std::vector<Value> operands = node.operands;
    std::ranges::transform(operands, operands.begin(), copy_of);
    copies[original] = graph.add(node.op, std::move(operands), node.origins);
  }
  for (std::size_t slot = 1; slot < custom.operands.size(); slot += 2) {
    if (tape_->leads_to_observed(custom.input(slot)))
      add(custom.input(slot), copy_of(custom.input(slot + 1)));
  }
}

}  // namespace sinter::gradient
