#include "sinter/graph/ir/ops/strided.hpp"

#include <cstring>

namespace sinter::ir {

Strides dense_strides(const Extents& extents) {
  Strides strides(extents.size());
  if (element_count(extents) == 0) return strides;
  std::int64_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= extents[axis];
  }
  return strides;
}

Strides broadcast_strides(const Extents& extents, int rank) {
  Strides strides = dense_strides(extents);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - extents.size(), 0);
  return strides;
}

Tensor copy_strided(const Tensor& source, const Extents& extents, const Strides& strides,
                    std::int64_t first) {
  Tensor result(source.dtype(), extents);
  const std::byte* from = source.bytes().data();
  std::byte* to = result.mutable_bytes().data();
  with_element_type(source.dtype(), [&]<typename T>(T) {
    for_each_offset(extents, strides, [&](std::int64_t position, std::int64_t offset) {
      std::memcpy(to + position * sizeof(T), from + (first + offset) * sizeof(T), sizeof(T));
    });
  });
  return result;
}

Tensor broadcast_to(const Tensor& source, const Extents& extents) {
  if (source.size() == element_count(extents)) return source.reshape(extents);
  return copy_strided(source, extents, broadcast_strides(source.extents(), static_cast<int>(extents.size())));
}

}  // namespace sinter::ir
