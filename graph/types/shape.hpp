// Shapes and tensor types, symbolic and concrete.
#pragma once

#include "sinter/graph/types/dim.hpp"
#include "sinter/graph/types/dtype.hpp"

namespace sinter {

using Shape = std::vector<Dim>;
// A shape whose sizes are all known.
using Extents = std::vector<std::int64_t>;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};

Dim element_count(std::span<const Dim> shape);
std::int64_t element_count(std::span<const std::int64_t> extents);
Dim byte_count(const TensorType& type);

bool is_static(const Shape& shape);
Shape to_shape(std::span<const std::int64_t> extents);
Extents evaluate(const Shape& shape, const Bindings& bindings = {});

// `[batch,384]` and `f32[batch,384]`.
std::string to_string(const Shape& shape);
std::string to_string(const TensorType& type);

}  // namespace sinter
