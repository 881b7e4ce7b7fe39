#include "sinter/tests/support/shrink.hpp"

#include "sinter/graph/gradient/differentiate.hpp"

namespace sinter::test {
namespace {

// What leads to the earliest node that fails as the only output, or else the whole graph.
ir::Graph earliest_failure(const ir::Graph& graph, const std::vector<Tensor>& inputs,
                           const diagnose::FaultTest& fails) {
  for (const ir::Value value : graph.values()) {
    if (is_request(graph[value].op) && !graph[value].is<ir::Gradient>()) continue;
    if (ir::Graph part = with_only_output(graph, value); fails(part, inputs)) return part;
  }
  return graph;
}

}  // namespace

RandomGraph shrink(const RandomGraph& whole, const diagnose::FaultTest& fails) {
  const auto run =
      std::ranges::find_if(whole.runs, [&](const auto& inputs) { return fails(whole.graph, inputs); });
  if (run == whole.runs.end()) return whole;
  diagnose::Finding finding{.graph = earliest_failure(whole.graph, *run, fails)};
  // A gradient depends on the way to a value, so the value cannot stand in for that way.
  if (gradient::has_requests(finding.graph)) return {finding.graph, {*run}};
  for (const ir::Output& output : finding.graph.outputs()) finding.nodes.push_back(output.value);
  const std::optional<ir::Graph> part = diagnose::reduce(finding, *run, fails);
  if (!part) return {finding.graph, {*run}};
  std::vector<Tensor> pinned;
  for (const ir::Value input : part->inputs()) pinned.push_back(*(*part)[input].as<ir::Input>()->pinned);
  return {*part, {pinned}};
}

}  // namespace sinter::test
