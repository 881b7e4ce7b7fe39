#include "sinter/graph/ir/builder.hpp"

#include <numeric>

namespace sinter::ir {

Value Builder::dim_value(const Dim& dim, DType dtype) {
  if (dim.is_static()) return constant(Tensor::of<std::int64_t>({}, {dim.value()}).cast(dtype));
  return cast(make(DimValue{dim}, {}), dtype);
}

Value Builder::cast(Value x, DType dtype) { return type(x).dtype == dtype ? x : make(Cast{dtype}, {x}); }

Value Builder::reshape(Value x, Shape shape) {
  return type(x).shape == shape ? x : make(Reshape{std::move(shape)}, {x});
}

Value Builder::broadcast(Value x, Shape shape) {
  return type(x).shape == shape ? x : make(Broadcast{std::move(shape)}, {x});
}

Value Builder::permute(Value x, std::vector<int> axes) {
  bool identity = std::ssize(axes) == type(x).rank();
  for (int i = 0; identity && i < type(x).rank(); ++i) identity = axes[i] == i;
  return identity ? x : make(Permute{std::move(axes)}, {x});
}

Value Builder::transpose(Value x) {
  std::vector<int> axes(type(x).rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (axes.size() >= 2) std::swap(axes.end()[-1], axes.end()[-2]);
  return permute(x, std::move(axes));
}

// A 16-bit sum would overflow long before its mean does, so it is taken in f32.
Value Builder::mean(Value x, const std::vector<int>& axes) {
  const DType dtype = type(x).dtype;
  const Value sum = reduce(Reduction::sum, cast(x, arithmetic_dtype(dtype)), axes);
  Dim count = 1;
  for (const int axis : axes) count = count * type(x).shape[axis];
  return cast(div(sum, dim_value(count, type(sum).dtype)), dtype);
}

}  // namespace sinter::ir
