// The inspection of a graph that is already as a back end gets it, with its state folded.
#pragma once

#include "sinter/codegen/inspect/inspect.hpp"

namespace sinter::inspection {

// The graph that `compile` starts from.
ir::Graph source_of(const Graph& graph, const CompileOptions& options);

// `target` resolved without asking a GPU.
Target offline(const Target& target);

Inspection inspect_source(ir::Graph source, const InspectOptions& options);

// If SINTER_DUMP names a folder, writes the inspection into a new folder within it. It neither throws nor
// prints: what goes wrong is noted in that folder's error.txt, if that can be written.
void dump_if_asked(const ir::Graph& source, const CompileOptions& options) noexcept;

}  // namespace sinter::inspection
