// A name for all that decides what a compile makes.
#pragma once

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ir/graph.hpp"

namespace sinter::artifact {

// Of the graph with every weight, the options, the processor, and the builds of Sinter and of NVRTC. There is
// none where a C++ function has a part in the compile, or a build cannot be told from another.
std::optional<std::string> cache_key(const ir::Graph& graph, const CompileOptions& options);

}  // namespace sinter::artifact
