// Walking tensors by strides: the loops under the ops' reference semantics.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter::ir {

using Strides = std::vector<std::int64_t>;

Strides dense_strides(const Extents& extents);

// The strides that read a dense tensor as if it had `rank` axes, with 0 on each axis that stretches.
Strides broadcast_strides(const Extents& extents, int rank);

// Calls `visit(position, offset)` for each index of `extents` in row-major order, where `offset` is the
// index's dot product with `strides`.
template <typename Visit>
void for_each_offset(const Extents& extents, const Strides& strides, Visit visit) {
  const std::int64_t count = element_count(extents);
  Extents index(extents.size());
  std::int64_t offset = 0;
  for (std::int64_t position = 0; position < count; ++position) {
    visit(position, offset);
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < extents[axis]) break;
      offset -= strides[axis] * extents[axis];
      index[axis] = 0;
    }
  }
}

// A dense copy of the elements of `source` at `first + index . strides`.
Tensor copy_strided(const Tensor& source, const Extents& extents, const Strides& strides,
                    std::int64_t first = 0);

Tensor broadcast_to(const Tensor& source, const Extents& extents);

}  // namespace sinter::ir
