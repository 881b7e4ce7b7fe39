// What no graph may exceed. docs/limits.md lists these, and the limits of each file format.
#pragma once

#include <cstddef>

namespace sinter::ir {

// NumPy's limit too. Work on a shape is quadratic in its rank.
inline constexpr std::size_t most_axes = 64;

// A few bytes of a file can unroll into any number of nodes. This many take 370 MiB or more.
inline constexpr std::size_t most_nodes = std::size_t{1} << 21;

}  // namespace sinter::ir
