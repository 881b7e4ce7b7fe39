// The steps of `compile`, for the code that saves or caches what it makes.
#pragma once

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/graph_state.hpp"

namespace sinter {

using Snapshot = GraphState::Snapshot;

// The graph that a compile starts from, with its state folded as the options say.
Snapshot take_snapshot(const Graph& graph, const CompileOptions& options);

// Runs every pass but `fuse`.
Snapshot optimize_snapshot(Snapshot source, const CompileOptions& options);

// The rest of `compile`, from the first pass on.
Executable compile_snapshot(Snapshot source, const CompileOptions& options);

}  // namespace sinter
