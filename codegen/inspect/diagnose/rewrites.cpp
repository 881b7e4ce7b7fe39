// Finds the first rewrite that changes a graph's results, by bisecting on `max_rewrites`.
#include <unordered_map>

#include "sinter/codegen/inspect/diagnose/search.hpp"
#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/engine/budget.hpp"

namespace sinter::diagnose {
namespace {

using ir::Value;

struct Limited {
  ir::Graph result;
  std::size_t rewrites = 0;
  // The rewrite that would have come next, with its pass and the graph that it would have worked on.
  std::optional<PassReport::Rewrite> next;
  std::string pass;
  ir::Graph graph;
};

Limited optimize_up_to(const Trial& trial, std::optional<std::size_t> limit) {
  Limited limited;
  PassOptions options = trial.options().compile.passes;
  options.max_rewrites = limit;
  options.after_pass = [&](const PassReport& report, const ir::Graph& graph) {
    limited.rewrites += passes::count_rewrites(report);
    if (limited.next || !report.withheld) return;
    limited.next = report.withheld;
    limited.pass = report.pass;
    limited.graph = graph;
  };
  limited.result = trial.optimize(options);
  return limited;
}

std::string fault_in(const Trial& trial, const ir::Graph& graph) {
  return first_fault(trial.check(trial.evaluate(graph)));
}

std::optional<Value> find_id(const ir::Graph& graph, std::int64_t id) {
  for (const Value value : graph.values()) {
    if (graph[value].id == id) return value;
  }
  return std::nullopt;
}

// For passes that go wrong with no rewrite at all.
Finding blame_first_pass(const Trial& trial, std::size_t limit) {
  std::optional<Finding> finding;
  ir::Graph before = trial.source();
  PassOptions options = trial.options().compile.passes;
  options.max_rewrites = limit;
  options.after_pass = [&](const PassReport& report, const ir::Graph& after) {
    if (!finding && !fault_in(trial, after).empty()) finding = blame_pass(trial, report.pass, before, after);
    before = after;
  };
  trial.optimize(options);
  if (!finding) fail(ErrorCode::internal, "the passes' result is wrong, but no pass reported a wrong graph");
  return *std::move(finding);
}

// The first node of `before` that has another value under the same id in `after`, or that an output now
// stands in for.
std::optional<Value> first_changed(const Trial& trial, const ir::Graph& before, const ir::Graph& after) {
  const NodeValues old_values(before, trial.inputs());
  const NodeValues new_values(after, trial.inputs());
  std::unordered_map<std::int64_t, Value> counterparts;
  for (const Value value : after.values()) counterparts[after[value].id] = value;
  for (std::size_t i = 0; i < std::min(before.outputs().size(), after.outputs().size()); ++i)
    counterparts[before[before.outputs()[i].value].id] = after.outputs()[i].value;
  for (const Value value : before.values()) {
    const auto found = counterparts.find(before[value].id);
    if (found == counterparts.end()) continue;
    const std::optional<Tensor>& expected = old_values.tensors[value];
    const std::optional<Tensor>& actual = new_values.tensors[found->second];
    if (expected && actual && !trial.check(*actual, *expected).fault.empty()) return value;
  }
  return std::nullopt;
}

}  // namespace

Finding blame_rewrite(const Trial& trial) {
  const Limited whole = optimize_up_to(trial, trial.options().compile.passes.max_rewrites);
  std::size_t low = 0;  // each count below it is taken to be right
  std::size_t wrong = whole.rewrites;
  while (low < wrong) {
    const std::size_t middle = low + (wrong - low) / 2;
    trial.note(fmt::format("trying the first {} of {} rewrites", middle, whole.rewrites));
    if (fault_in(trial, optimize_up_to(trial, middle).result).empty()) {
      low = middle + 1;
    } else {
      wrong = middle;
    }
  }
  if (wrong == 0) return blame_first_pass(trial, 0);
  Limited right = optimize_up_to(trial, wrong - 1);
  if (!right.next) return blame_first_pass(trial, wrong);

  const Value root = find_id(right.graph, right.next->node).value();
  Finding finding{.culprit = {.kind = Culprit::Kind::rewrite,
                              .pass = right.pass,
                              .rule = right.next->rule,
                              .number = wrong,
                              .node = describe(right.graph[root]),
                              .fault = fault_in(trial, optimize_up_to(trial, wrong).result)},
                  .in_gradient = gradient::has_requests(right.graph)};
  // The gradients may be all that is asked of the node, which would then go with their requests.
  if (finding.in_gradient) right.graph.add_output("", root, ir::Output::Role::effect);
  finding.graph = gradient::differentiate(right.graph);
  if (const std::optional<Value> node = find_id(finding.graph, right.next->node)) finding.nodes = {*node};
  return finding;
}

Finding blame_pass(const Trial& trial, std::string_view pass, ir::Graph before, const ir::Graph& after) {
  const Outcome outcome = trial.evaluate(after);
  Finding finding{
      .culprit = {.kind = Culprit::Kind::pass,
                  .pass = std::string(pass),
                  .fault = first_fault(trial.check(outcome))},
      .graph = gradient::has_requests(before) ? gradient::differentiate(before) : std::move(before)};
  if (!outcome.failure.empty()) return finding;
  if (const std::optional<Value> node = first_changed(trial, finding.graph, gradient::differentiate(after))) {
    finding.culprit.node = describe(finding.graph[*node]);
    finding.nodes = {*node};
  }
  return finding;
}

}  // namespace sinter::diagnose
