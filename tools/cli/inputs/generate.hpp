// Seeded values for an input that the user did not give.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::cli {

// The values that a tensor may take without making the graph fail.
struct Domain {
  // As an index it must lie below this.
  std::optional<std::int64_t> index_limit;
  // It goes into a square root or a logarithm.
  bool positive = false;
};

// Follows each gather's indices, and each such function's operand, back towards the inputs.
ir::ValueMap<Domain> find_domains(const ir::Graph& graph, const Bindings& sizes);

// The same on every machine for one seed. Floats lie in -1..1, or 0..1 if positive. Integers are 0 or 1
// unless they are indices, and no row is all zeros, since a mask that hides a whole row is rarely valid.
Tensor generate(DType dtype, const Extents& extents, const Domain& domain, std::uint64_t seed);

}  // namespace sinter::cli
