// The reference evaluator: the definition of what a graph computes. It is plain and slow.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/state.hpp"

namespace sinter::reference {

// The results for `inputs`, both in the graph's order. The updates go into `state`, unless the run fails.
std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs, const State& state);
// The same from the graph's initial state.
std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs);

// One node's result. `bindings` holds the symbols that the node mentions, if any.
Tensor evaluate_node(const ir::Node& node, std::span<const Tensor> operands, const Bindings& bindings = {});

// Checks `inputs` against the graph's signature, and gives each symbol its value.
Bindings bind_inputs(const ir::Graph& graph, std::span<const Tensor> inputs);

}  // namespace sinter::reference
