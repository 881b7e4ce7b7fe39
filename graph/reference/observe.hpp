// The reference evaluator, watched node by node.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::reference {

// `bindings` holds the sizes that are known so far.
using Observer = std::function<void(ir::Value value, std::span<const Tensor> operands, const Tensor& result,
                                    const Bindings& bindings)>;

// Evaluates a graph that has no gradient requests from its initial state, and shows `observer` each live
// node: first the inputs and the state, and then the rest in order.
void observe(const ir::Graph& graph, std::span<const Tensor> inputs, const Observer& observer);

}  // namespace sinter::reference
