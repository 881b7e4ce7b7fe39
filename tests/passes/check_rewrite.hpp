// Checks of one pass on graphs in text.
#pragma once

#include "sinter/passes/pass.hpp"

namespace sinter::test {

// `simplify`, `cse` and so on.
using PassMaker = passes::Pass (*)();

// The canonical text, which is equal for graphs of one structure.
std::string structure_of(const ir::Graph& graph);

// The reference evaluator must give `after` the values that it gives `before`, to rounding, on ordinary
// inputs and, if `special`, on NaN, infinities, zeros and extremes.
void check_same_values(const ir::Graph& before, const ir::Graph& after, bool special);

// The pass must turn `before` into `after`, which must compute the same values.
void check_rewrite(PassMaker pass, const std::string& before, const std::string& after);
// The same on ordinary inputs only.
void check_rewrite_on_finite_values(PassMaker pass, const std::string& before, const std::string& after);

// The pass must leave the graph alone, and record `reason` ("rule: why") if that is given.
void check_unchanged(PassMaker pass, const std::string& graph, const std::string& reason = {});

// The pass must rewrite `before` under fast_math only, and otherwise say that it needs that.
void check_needs_fast_math(PassMaker pass, const std::string& before, const std::string& after);

}  // namespace sinter::test
