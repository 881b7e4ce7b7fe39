// Brings a graph into the form that kernels are made from.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::fusion {

// Decomposes composites, nests wide concats, and gives each output a node of its own. With `for_fusion`, it
// keeps the composites that have a lowering of their own, and spells out what only a fused kernel does well.
ir::Graph prepare(const ir::Graph& graph, bool for_fusion);

}  // namespace sinter::fusion
