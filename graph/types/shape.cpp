#include "sinter/graph/types/shape.hpp"

#include <algorithm>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {

Dim element_count(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

std::int64_t element_count(std::span<const std::int64_t> extents) {
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) count = checked_multiply(count, extent);
  return count;
}

Dim byte_count(const TensorType& type) { return element_count(type.shape) * size_of(type.dtype); }

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_static); }

Shape to_shape(std::span<const std::int64_t> extents) { return {extents.begin(), extents.end()}; }

Extents evaluate(const Shape& shape, const Bindings& bindings) {
  Extents extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(dim.evaluate(bindings));
  return extents;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}", type.dtype, to_string(type.shape));
}

}  // namespace sinter
