// The passes, in the order that they run.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/passes/options.hpp"

namespace sinter::passes {

struct PassInfo {
  std::string name;
  std::string purpose;
  std::vector<std::string> rules;
};

// Each pass once, in the order of its first run. The last is `fuse`.
std::vector<PassInfo> list_passes();

// Throws for a pass or a rule that does not exist.
void check_names(const PassOptions& options);

// Whether the options ask for results that differ by more than rounding.
bool lowers_precision(const PassOptions& options);

// Runs the passes that suit any target: all but `fuse`, which a back end runs.
ir::Graph optimize(ir::Graph graph, const PassOptions& options = {});

}  // namespace sinter::passes
