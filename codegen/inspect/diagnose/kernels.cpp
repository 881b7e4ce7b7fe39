// Finds the first kernel that is wrong for the operands that it was given. Each is compared alone, so neither
// the rounding nor the faults of those before it count against it.
#include <map>
#include <set>

#include "sinter/codegen/inspect/diagnose/search.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter::diagnose {
namespace {

using ir::Value;
using Role = ir::Output::Role;

// The same kernels, with all that they store among the outputs.
fusion::Plan expose_stores(fusion::Plan plan) {
  ir::ValueMap<bool> exposed(plan.graph);
  for (const ir::Output& output : plan.graph.outputs()) {
    if (output.role != Role::effect) exposed[output.value] = true;
  }
  for (const fusion::Group& group : plan.groups) {
    for (const fusion::Member& member : group.members) {
      const ir::Node& node = plan.graph[member.value];
      if (member.stored && !exposed[member.value] && !node.is<ir::Truncate>())
        plan.graph.add_output(fmt::format("%{}", node.id), member.value);
    }
  }
  return plan;
}

struct Prefix {
  std::size_t groups = 0;
  Outcome outcome;
  std::string failure;  // of the group after these, if there is one
};

// As many of the groups as run without an index out of range.
Prefix run_what_runs(const Trial& trial, const fusion::Plan& plan) {
  Prefix prefix;
  std::size_t too_many = plan.groups.size() + 1;
  for (std::size_t count = plan.groups.size(); count > prefix.groups;
       count = (prefix.groups + too_many) / 2) {
    fusion::Plan start = plan;
    start.groups.resize(count);
    if (Outcome outcome = trial.run(start); outcome.failure.empty()) {
      prefix.groups = count;
      prefix.outcome = std::move(outcome);
    } else {
      too_many = count;
      prefix.failure = std::move(outcome.failure);
    }
  }
  return prefix;
}

// Replays a run's groups one by one with the reference evaluator, each on what the run really gave it.
class Replay {
 public:
  struct Departure {
    Value value;
    std::string fault;
  };

  Replay(const Trial& trial, const ir::Graph& graph, const Outcome& outcome)
      : trial_(trial), graph_(graph), stored_(graph), sizes_(reference::bind_inputs(graph, trial.inputs())) {
    for (const Value value : graph.values()) {
      if (const auto* constant = graph[value].as<ir::Constant>()) stored_[value] = constant->value;
      if (graph[value].is_state()) stored_[value] = graph[value].as<ir::Input>()->initial;
    }
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) stored_[graph.inputs()[i]] = trial.inputs()[i];
    for (std::size_t i = 0; i < outcome.results.size(); ++i)
      stored_[graph.outputs()[i].value] = outcome.results[i];
    for (const ir::Output& update : graph.outputs(Role::update)) {
      if (outcome.state.contains(update.name)) stored_[update.value] = outcome.state.get(update.name);
    }
  }

  // The groups must come in their order.
  std::optional<Departure> check(const fusion::Group& group) {
    if (group.family == fusion::Family::host) {
      note_found_size(graph_[group.members.front().value]);
      return std::nullopt;
    }
    std::map<Value, Tensor> computed;
    for (const Value value : nodes_to_evaluate(group)) {
      std::vector<Tensor> operands;
      for (const Value operand : graph_[value].operands) {
        const auto own = computed.find(operand);
        operands.push_back(own != computed.end() ? own->second : stored(operand));
      }
      computed.emplace(value, reference::evaluate_node(graph_[value], operands, sizes_));
    }
    for (const fusion::Member& member : group.members) {
      if (!member.stored) continue;
      std::string fault = trial_.check(stored(member.value), computed.at(member.value)).fault;
      if (!fault.empty()) return Departure{member.value, std::move(fault)};
    }
    return std::nullopt;
  }

 private:
  // A kernel may do without an operand that the evaluator needs, as an append does without its indices.
  std::set<Value> nodes_to_evaluate(const fusion::Group& group) const {
    std::set<Value> nodes;
    for (std::vector<Value> pending = group.nodes; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (!nodes.insert(value).second) continue;
      std::ranges::copy_if(graph_[value].operands, std::back_inserter(pending),
                           [&](Value operand) { return !stored_[operand]; });
    }
    return nodes;
  }

  const Tensor& stored(Value value) const {
    if (!stored_[value]) fail(ErrorCode::internal, "no kernel stores {}", describe(graph_[value]));
    return *stored_[value];
  }

  void note_found_size(const ir::Node& node) {
    if (const auto* truncate = node.as<ir::Truncate>())
      sizes_.set(*truncate->size.symbol_name(), stored(node.input(1)).as_integer(0));
  }

  const Trial& trial_;
  const ir::Graph& graph_;
  ir::ValueMap<std::optional<Tensor>> stored_;
  Bindings sizes_;
};

// On a GPU a group may have launches for several sizes, of which the others are idle.
std::size_t first_launch(const Trial& trial, const fusion::Plan& plan, std::size_t place) {
  const LoweredProgram lowered = trial.stages().lower(plan, resolve(trial.options().compile.target));
  const Bindings sizes = reference::bind_inputs(plan.graph, trial.inputs());
  const SizeLimits limits(lowered.program.signature, sizes);
  const auto own = std::ranges::equal_range(lowered.groups, place);
  std::size_t launch = own.begin() - lowered.groups.begin();
  for (std::size_t left = own.size(); left > 1 && limits.of(lowered.program.steps[launch].tasks) == 0; --left)
    ++launch;
  return launch;
}

Finding accuse(const Trial& trial, const fusion::Plan& plan, std::size_t place, Replay::Departure departure) {
  const fusion::Group& group = plan.groups[place];
  Finding finding{
      .culprit = {.kind = Culprit::Kind::kernel,
                  .kernel = fmt::format("{} {}", to_string(group.family), to_string(group.space)),
                  .number = first_launch(trial, plan, place),
                  .node = describe(plan.graph[main_node(plan, group)]),
                  .fault = fmt::format("its {}: {}", describe(plan.graph[departure.value]), departure.fault)},
      .graph = plan.graph,
      .nodes = {departure.value}};
  for (const Value value : group.nodes) {
    if (value != departure.value) finding.nodes.push_back(value);
  }
  return finding;
}

}  // namespace

Finding blame_kernel(const Trial& trial, const fusion::Plan& plan) {
  trial.note("running with every kernel's results kept");
  const fusion::Plan exposed = expose_stores(plan);
  const Prefix prefix = run_what_runs(trial, exposed);
  Replay replay(trial, exposed.graph, prefix.outcome);
  for (std::size_t place = 0; place < prefix.groups; ++place) {
    trial.note(fmt::format("checking kernel {} of {}", place + 1, plan.groups.size()));
    if (auto departure = replay.check(plan.groups[place]))
      return accuse(trial, plan, place, *std::move(departure));
  }
  if (prefix.groups < plan.groups.size()) {
    const Value last = plan.groups[prefix.groups].members.back().value;
    return accuse(trial, plan, prefix.groups, {last, "the run fails: " + prefix.failure});
  }
  if (!first_fault(trial.check(prefix.outcome)).empty())
    return {.culprit = {.kind = Culprit::Kind::rounding}};

  Finding finding{.culprit = {.kind = Culprit::Kind::memory}, .graph = plan.graph};
  for (const ir::Output& output : plan.graph.outputs()) finding.nodes.push_back(output.value);
  return finding;
}

}  // namespace sinter::diagnose
