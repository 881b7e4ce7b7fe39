// The values that a Dim can take when more is known of its symbols than their declared bounds.
#pragma once

#include "sinter/graph/types/dim_terms.hpp"

namespace sinter {

// As `Dim::bounds`, with each symbol in the interval that `of_symbol` gives. Allocates nothing.
Interval bounds_within(const Dim& dim, const std::function<Interval(const Dim::Atom&)>& of_symbol);

}  // namespace sinter
