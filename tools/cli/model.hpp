// From the MODEL argument to a graph, and from a graph to its results.
#pragma once

#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {

bool is_artifact(const std::filesystem::path& path);

// Applies --dim, --output and --grad. Of `inputs`, only one whose value decides a shape affects the graph.
Graph load_model(const ModelOptions& options, const NamedTensors& inputs);

// The graph for the reference evaluator, with its random draws numbered as `compile` numbers them.
ir::Graph as_run(const Graph& graph);

std::vector<Tensor> run_once(Graph graph, std::span<const Tensor> inputs, const BackendOptions& backend);

}  // namespace sinter::cli
