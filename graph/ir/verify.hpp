// The verifier: what must hold of a whole graph, beyond each node's type rule.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::ir {

// Throws unless operands come before their users, ids are unique, each type is what its op's rule gives, and
// every symbol is defined by an input's shape and has the same bounds everywhere.
void verify(const Graph& graph);

}  // namespace sinter::ir
