#include "sinter/passes/pass.hpp"

#include <chrono>

#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/engine/apply_rules.hpp"

namespace sinter::passes {

ir::Graph run_pass(const Pass& pass, ir::Graph graph, const PassOptions& options) {
  if (options.disabled_passes.contains(std::string(pass.name))) return graph;
  observe_pass(pass.name, graph, options, [&](PassReport& report) {
    for (const std::vector<Rule>& rules : pass.stages)
      graph = apply_rules(std::move(graph), rules, options, report);
  });
  return graph;
}

void observe_pass(std::string_view name, const ir::Graph& graph, const PassOptions& options,
                  const std::function<void(PassReport&)>& work) {
  using Clock = std::chrono::steady_clock;
  PassReport report{.pass = std::string(name), .nodes_before = graph.size()};
  const Clock::time_point start = Clock::now();
  work(report);
  report.milliseconds = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  report.nodes_after = graph.size();
  if (options.verify) {
    try {
      verify(graph);
    } catch (const Error& error) {
      fail(error.code(), "after {}: {}", name, error.what());
    }
  }
  if (options.after_pass) options.after_pass(report, graph);
}

}  // namespace sinter::passes
