// Between the layouts of a transformer's linear layers and of its attention.
#pragma once

#include "sinter/graph/ops.hpp"

namespace sinter::zoo {

// [batch, tokens, heads * depth] to [batch, heads, tokens, depth].
inline GraphTensor split_heads(const GraphTensor& x, std::int64_t heads,
                               Location location = Location::current()) {
  return swapaxes(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}, location), 1, 2, location);
}

// And back.
inline GraphTensor join_heads(const GraphTensor& x, Location location = Location::current()) {
  return flatten(swapaxes(x, 1, 2, location), 2, location);
}

}  // namespace sinter::zoo
