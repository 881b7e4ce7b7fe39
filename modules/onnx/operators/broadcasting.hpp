// Broadcasting of a size that is 1 without being written so, as that of `x[:, -1:]` is.
#pragma once

#include <algorithm>

#include "sinter/graph/ops.hpp"

namespace sinter::onnx {

// `x` with a literal 1 for each size that is at most 1 and meets one of `other` that may be more. Each run
// checks that the size is not 0.
inline GraphTensor ready_to_stretch(const GraphTensor& x, const Shape& other) {
  Shape shape = x.shape();
  for (std::size_t back = 1; back <= std::min(shape.size(), other.size()); ++back) {
    Dim& own = shape[shape.size() - back];
    if (!own.is_static() && own.bounds().high <= 1 && other[other.size() - back].bounds().high > 1) own = 1;
  }
  return shape == x.shape() ? x : reshape(x, std::move(shape));
}

}  // namespace sinter::onnx
