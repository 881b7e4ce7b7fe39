// From a graph to machine code.
#pragma once

#include "sinter/codegen/target.hpp"
#include "sinter/graph/graph.hpp"
#include "sinter/passes/options.hpp"
#include "sinter/runtime/executable.hpp"

namespace sinter {

struct CompileOptions {
  Target target = Target::cpu();
  PassOptions passes;
  // Makes constants of the state that the graph does not update, so that weights are folded and packed. Turn
  // it off for an executable that must follow a State which something else changes.
  bool fold_state = true;
  // Keeps what `Executable::save` writes, and limits CPU code to the instructions of the target's level.
  bool savable = false;
};

// Runs every pass and generates code for the graph's retrieved tensors. The executable does not need the
// graph.
Executable compile(const Graph& graph, const CompileOptions& options = {});
// The same, freeing each weight of a graph that nothing else holds as soon as it has been packed.
Executable compile(Graph&& graph, const CompileOptions& options = {});

// The CPU back end as a compiler object for `Graph::compile`: fusion and code generation. The passes before
// those belong to GenericCompiler.
struct CpuCompiler {
  Isa isa = Isa::native;
  PassOptions passes;
  ContextOptions context;

  void apply(Compilation& compilation) const;
};

// The same for an NVIDIA GPU.
struct CudaCompiler {
  CudaOptions cuda;
  PassOptions passes;

  void apply(Compilation& compilation) const;
};

}  // namespace sinter
