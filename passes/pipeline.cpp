#include "sinter/passes/pipeline.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::passes {
namespace {

std::vector<Pass> pipeline() {
  return {
      dce(),           constant_fold(), simplify(),
      cse(),  // patterns compare operands by identity
      recognize(),
      constant_fold(),  // a scale must be one constant to go into a weight
      fold_weights(),
      simplify(),  // merges the views that recognition and weight folding leave
      constant_fold(), cse(),
  };
}

void check_known(std::string_view kind, const std::set<std::string>& names,
                 const std::vector<std::string>& known) {
  for (const std::string& name : names) {
    if (std::ranges::find(known, name) != known.end()) continue;
    fail(ErrorCode::invalid_argument, "there is no {} '{}'. Choose from: {}", kind, name,
         fmt::join(known, ", "));
  }
}

}  // namespace

std::vector<PassInfo> list_passes() {
  std::vector<PassInfo> list;
  for (const Pass& pass : pipeline()) {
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
  std::vector<std::string> passes;
  std::vector<std::string> rules;
  for (const PassInfo& pass : list_passes()) {
    passes.push_back(pass.name);
    rules.insert(rules.end(), pass.rules.begin(), pass.rules.end());
  }
  check_known("pass", options.disabled_passes, passes);
  check_known("rule", options.disabled_rules, rules);
}

ir::Graph optimize(ir::Graph graph, const PassOptions& options) {
  check_names(options);
  graph = gradient::differentiate(graph);
  for (const Pass& pass : pipeline()) graph = run_pass(pass, std::move(graph), options);
  return graph;
}

}  // namespace sinter::passes
