// The precision for a formula of several steps, so that its result is rounded to 16 bits only once.
#pragma once

#include "sinter/graph/ops.hpp"

namespace sinter {

// A 16-bit float as f32, and anything else as it is.
inline GraphTensor widened(const GraphTensor& x, Location location = Location::current()) {
  return cast(x, arithmetic_dtype(x.dtype()), location);
}

}  // namespace sinter
