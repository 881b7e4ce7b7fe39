// What the compiler makes of a graph below the passes, as text.
#pragma once

#include "sinter/codegen/compile.hpp"

namespace sinter {

enum class Listing {
  fusion,   // the graph's nodes, grouped into kernels
  kernels,  // kernel IR
  llvm,     // LLVM IR, after its passes
  assembly,
};

// Compiles as `compile` does, as far as the listing needs.
std::string listing(const Graph& graph, Listing kind, const CompileOptions& options = {});

}  // namespace sinter
