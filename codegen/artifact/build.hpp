// From a graph that has been through the passes to an artifact's contents.
#pragma once

#include "sinter/codegen/cpu/portability.hpp"
#include "sinter/codegen/snapshot.hpp"
#include "sinter/runtime/artifact/contents.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter::artifact {

// The first node that calls the host, which no file can hold, or null.
const ir::Node* find_host_call(const ir::Graph& graph);

// A variant for each of the distinct targets, in their order. The graph must not call the host. Code that is
// only for the host names no processor that `choose_variant` knows.
Contents build(Snapshot source, std::span<const Target> targets, const PassOptions& options,
               cpu::Portability portability);

// Runs the first variant, which was built just now, or in the same way, from a graph that folded `folded`.
Program load_built(const Contents& contents, const Target& target, std::vector<FoldedState> folded);

// The back end of a compile that is `savable`.
Executable generate_savable(Snapshot source, const CompileOptions& options);

}  // namespace sinter::artifact
