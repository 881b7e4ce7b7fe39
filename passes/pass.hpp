// What a pass is, the passes that there are, and how one is run.
#pragma once

#include "sinter/passes/engine/rewriter.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::passes {

struct Pass {
  std::string_view name;
  std::string_view purpose;
  // The rules of one stage have finished before those of the next start.
  std::vector<std::vector<Rule>> stages;
};

Pass constant_fold();
Pass simplify();
Pass cse();
Pass dce();
Pass recognize();
Pass fold_weights();
Pass layout();
Pass lower_precision(const PassOptions& options = {});

// Applies the pass's rules under `observe_pass`, unless `options` disables it.
ir::Graph run_pass(const Pass& pass, ir::Graph graph, const PassOptions& options = {});

// Times `work`, which may change `graph` and add counts to the report. Then verifies `graph` if `options`
// asks for that, and calls `options.after_pass`.
void observe_pass(std::string_view name, const ir::Graph& graph, const PassOptions& options,
                  const std::function<void(PassReport&)>& work);

}  // namespace sinter::passes
