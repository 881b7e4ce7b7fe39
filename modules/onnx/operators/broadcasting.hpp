// Broadcasting of a size that is 1 without being written so, as that of `x[:, -1:]` is, and shapes that must
// not broadcast.
#pragma once

#include <algorithm>

#include "sinter/graph/graph_state.hpp"
#include "sinter/modules/onnx/call.hpp"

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

// A matmul in whose batch axes such sizes stretch.
inline GraphTensor stretching_matmul(const GraphTensor& a, const GraphTensor& b) {
  if (a.rank() < 3 || b.rank() < 3) return matmul(a, b);
  const auto batch_of = [](const GraphTensor& x) {
    Shape shape(x.shape().begin(), x.shape().end() - 2);
    shape.insert(shape.end(), {1, 1});
    return shape;
  };
  return matmul(ready_to_stretch(a, batch_of(b)), ready_to_stretch(b, batch_of(a)));
}

// `x`, which must have `shape` without stretching. Each run checks the symbolic sizes.
inline GraphTensor with_exact_shape(const GraphTensor& x, const Shape& shape, std::string_view role) {
  const std::string reason =
      fmt::format("the {} {} must have the shape {}", role, x.type(), to_string(shape));
  if (x.rank() != std::ssize(shape)) reject("{}", reason);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == shape[axis]) continue;
    if ((x.dim(axis) - shape[axis]).is_static()) reject("{}", reason);
    GraphState::of(x).graph.require({x.dim(axis), Requirement::Relation::equal, shape[axis], reason});
  }
  return broadcast_to(x, shape);
}

}  // namespace sinter::onnx
