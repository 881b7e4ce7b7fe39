// The compiler object that runs the passes that suit any target.
#pragma once

#include "sinter/graph/compiler.hpp"
#include "sinter/passes/pipeline.hpp"

namespace sinter {

// For `Graph::compile`. It installs no executor, so without a back end after it the reference evaluator runs
// the optimised graph.
struct GenericCompiler {
  PassOptions passes;

  void apply(Compilation& compilation) const {
    compilation.graph = passes::optimize(std::move(compilation.graph), passes);
  }
};

}  // namespace sinter
