// The rules of `simplify`, by subject.
#pragma once

#include "sinter/passes/engine/rewriter.hpp"

namespace sinter::passes {

// Identities of elementwise ops, casts and reductions.
std::vector<Rule> arithmetic_rules();
// Views, concatenations and gathers.
std::vector<Rule> movement_rules();

}  // namespace sinter::passes
