// Cuts a random graph that fails down to a few nodes that still do.
#pragma once

#include "sinter/codegen/inspect/diagnose/search.hpp"
#include "sinter/tests/support/graphs/random_graph.hpp"

namespace sinter::test {

// `fails` holds for some run of the graph. The result has that one run.
RandomGraph shrink(const RandomGraph& whole, const diagnose::FaultTest& fails);

}  // namespace sinter::test
