// What the compiler makes of a graph below the passes, as text.
#pragma once

#include "sinter/codegen/compile.hpp"

namespace sinter {

enum class Listing {
  fusion,   // the graph's nodes, grouped into kernels
  kernels,  // kernel IR
  llvm,     // LLVM IR, after its passes
  assembly,
  cuda,  // CUDA source; this and PTX need no GPU, and are for sm_80 unless the target says otherwise
  ptx,
};

// Compiles as `compile` does, as far as the listing needs. `launch` keeps the code to the kernel that a run
// launches in that place.
std::string listing(const Graph& graph, Listing kind, const CompileOptions& options = {},
                    std::optional<std::size_t> launch = std::nullopt);

}  // namespace sinter
