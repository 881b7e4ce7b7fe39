// From the MODEL argument to a graph, and from a graph to its results.
#pragma once

#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {

// Applies --dim and --output. Of `inputs`, only one whose value decides a shape affects the graph.
Graph load_model(const ModelOptions& options, const NamedTensors& inputs);

std::vector<Tensor> run_once(Graph graph, std::span<const Tensor> inputs, const BackendOptions& backend);

}  // namespace sinter::cli
