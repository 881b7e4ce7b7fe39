#include "sinter/passes/pipeline.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/suggest.hpp"
#include "sinter/passes/backward/backward_fusion.hpp"
#include "sinter/passes/engine/budget.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::passes {
namespace {

constexpr std::string_view differentiate_name = "differentiate";

std::vector<Pass> exact_rewrites() {
  return {
      dce(),           constant_fold(), simplify(),
      cse(),  // patterns compare operands by identity
      recognize(),     layout(),
      constant_fold(),  // a scale must be one constant to go into a weight
      fold_weights(),
      simplify(),  // merges the views that recognition and weight folding leave
      constant_fold(), cse(),
  };
}

// Precision is lowered last, so that each weight is rounded once, with its scales already in it.
std::vector<Pass> rewrites(const PassOptions& options) {
  std::vector<Pass> passes = exact_rewrites();
  if (lowers_precision(options)) passes.insert(passes.end(), {lower_precision(options), cse()});
  return passes;
}

std::vector<Pass> all_rewrites(const PassOptions& options) {
  std::vector<Pass> passes = exact_rewrites();
  passes.push_back(lower_precision(options));
  return passes;
}

void check_known(std::string_view kind, const std::string& name, const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) != known.end()) return;
  fail(ErrorCode::invalid_argument, "there is no {} '{}'.{} Choose from: {}", kind, name,
       did_you_mean(name, known), fmt::join(known, ", "));
}

// Gradients are expanded first, and even with their pass disabled. A rewrite keeps a value, but not which
// tensors it flows through, nor the slope that is chosen at a kink.
void expand_gradients(ir::Graph& graph, const PassOptions& options) {
  if (!gradient::has_requests(graph)) return;
  observe_pass(differentiate_name, graph, options,
               [&](PassReport&) { graph = gradient::differentiate(graph); });
}

// One half comes before the gradients are expanded, and the other after.
void fuse_backward(ir::Graph& graph, const PassOptions& options) {
  if (!options.backward_fusion.enabled || options.disabled_passes.contains(std::string(backward::pass_name)))
    return;
  const auto half =
      gradient::has_requests(graph) ? backward::fuse_gradients : backward::recompute_cheap_values;
  observe_pass(backward::pass_name, graph, options,
               [&](PassReport& report) { graph = half(graph, options, report); });
}

ir::Graph run_usual_pipeline(ir::Graph graph, const PassOptions& options) {
  const bool has_gradients = gradient::has_requests(graph);
  if (has_gradients) fuse_backward(graph, options);
  expand_gradients(graph, options);
  for (const Pass& pass : rewrites(options)) graph = run_pass(pass, std::move(graph), options);
  if (has_gradients) fuse_backward(graph, options);
  return graph;
}

ir::Graph run_own_pipeline(ir::Graph graph, const PassOptions& options) {
  const std::vector<Pass> passes = all_rewrites(options);
  for (const std::string& name : options.pipeline) {
    if (name == backward::pass_name) {
      fuse_backward(graph, options);
      continue;
    }
    expand_gradients(graph, options);
    if (const auto pass = std::ranges::find(passes, name, &Pass::name); pass != passes.end())
      graph = run_pass(*pass, std::move(graph), options);
  }
  return graph;
}

}  // namespace

std::vector<PassInfo> list_passes() {
  std::vector<PassInfo> list{
      {std::string(backward::pass_name), "gives chains of ops one cheaper gradient",
       backward::rule_names({})},
      {std::string(differentiate_name), "expands gradient requests into ordinary nodes", {}}};
  for (const Pass& pass : all_rewrites({})) {
    if (std::ranges::find(list, pass.name, &PassInfo::name) != list.end()) continue;
    list.push_back({std::string(pass.name), std::string(pass.purpose), {}});
    for (const std::vector<Rule>& rules : pass.stages) {
      for (const Rule& rule : rules) list.back().rules.emplace_back(rule.name);
    }
  }
  list.push_back({std::string(fusion::pass_name), "groups nodes into kernels", {}});
  return list;
}

void check_names(const PassOptions& options) {
  const std::vector<std::string> backward_rules = backward::rule_names(options);
  std::vector<std::string> passes;
  std::vector<std::string> rules = backward_rules;
  for (const PassInfo& pass : list_passes()) {
    passes.push_back(pass.name);
    if (pass.name != backward::pass_name) rules.insert(rules.end(), pass.rules.begin(), pass.rules.end());
  }
  for (const std::string& name : options.pipeline) {
    check_known("pass", name, passes);
    if (name == fusion::pass_name && &name != &options.pipeline.back())
      fail(ErrorCode::invalid_argument, "'{}' makes kernels, so no pass can follow it", name);
  }
  const bool other_weights =
      options.weights != WeightFormat::unchanged && options.weights != WeightFormat::bf16;
  if (options.precision == ProductPrecision::bf16 && other_weights)
    fail(ErrorCode::invalid_argument, "a precision of bf16 holds weights in bf16, and in no other format");
  for (const std::string& name : options.disabled_passes) check_known("pass", name, passes);
  for (const std::string& name : options.disabled_rules) check_known("rule", name, rules);
  for (const auto& [name, least] : options.backward_fusion.min_elements)
    check_known("backward rule", name, backward_rules);
}

bool lowers_precision(const PassOptions& options) {
  return options.weights != WeightFormat::unchanged || options.precision != ProductPrecision::full;
}

ir::Graph optimize(ir::Graph graph, const PassOptions& options) {
  check_names(options);
  const RewriteBudget budget(options);
  const auto run = options.pipeline.empty() ? run_usual_pipeline : run_own_pipeline;
  return run(std::move(graph), budget.options());
}

}  // namespace sinter::passes
