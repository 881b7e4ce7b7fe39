// The search for the first step of the compiler that goes wrong, and for a small graph that shows it.
#pragma once

#include "sinter/codegen/inspect/diagnose/trial.hpp"

namespace sinter::diagnose {

using Culprit = Verification::Culprit;

struct Finding {
  Culprit culprit;
  // What the culprit was given, which is still right, and the nodes of it that the culprit worked on. The
  // first of those is where the fault shows.
  ir::Graph graph;
  std::vector<ir::Value> nodes;
  bool in_gradient = false;  // it shows only in the gradient of that node
};

// For a trial whose passes go wrong.
Finding blame_rewrite(const Trial& trial);
// For a step outside any rule that makes the wrong `after` of the right `before`.
Finding blame_pass(const Trial& trial, std::string_view pass, ir::Graph before, const ir::Graph& after);
// For a trial that goes wrong although the plan's graph is right.
Finding blame_kernel(const Trial& trial, const fusion::Plan& plan);

// Whether a part of the graph, on these inputs, still shows the fault.
using FaultTest = std::function<bool(const ir::Graph& part, const std::vector<Tensor>& inputs)>;

// A part of the finding's graph that passes `test`, with its inputs pinned, and as few nodes as a bounded
// search leaves it. `inputs` are the whole graph's.
std::optional<ir::Graph> reduce(const Finding& finding, std::span<const Tensor> inputs,
                                const FaultTest& test);

}  // namespace sinter::diagnose
