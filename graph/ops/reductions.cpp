// Reductions, scans, sorting and the matrix product.
#include <numeric>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

using ir::Reduction;

std::vector<int> resolve_axes(std::string_view op, const GraphTensor& x, const Axes& axes,
                              Location location) {
  std::vector<int> list(x.rank());
  std::iota(list.begin(), list.end(), 0);
  if (axes.list) list = *axes.list;
  for (int& axis : list) axis = resolve_axis(op, x, axis, x.rank(), location);
  std::ranges::sort(list);
  return list;
}

GraphTensor drop_axes(const GraphTensor& x, const std::vector<int>& axes, Location location) {
  Shape shape = x.shape();
  for (std::size_t i = axes.size(); i-- > 0;) shape.erase(shape.begin() + axes[i]);
  return reshape(x, std::move(shape), location);
}

GraphTensor reduce(Reduction reduction, const GraphTensor& x, const Axes& axes, bool keep_dims,
                   Location location) {
  ir::Reduce op{reduction, {}};
  op.axes = resolve_axes(op.name(), x, axes, location);
  const GraphTensor result = make_op(op, {x}, location);
  return keep_dims ? result : drop_axes(result, op.axes, location);
}

GraphTensor scan(ir::ScanKind kind, const GraphTensor& x, int axis, const ScanOptions& options,
                 Location location) {
  ir::Scan op{kind, 0, options.reverse};
  op.axis = axis = resolve_axis(op.name(), x, axis, x.rank(), location);
  GraphTensor inclusive = make_op(op, {x}, location);
  if (!options.exclusive) return inclusive;
  std::vector<Padding> shift(x.rank() - axis);
  shift.front() = options.reverse ? Padding{-1, 1} : Padding{1, -1};
  return pad(inclusive, shift, {.value = kind == ir::ScanKind::sum ? 0.0 : 1.0}, location);
}

}  // namespace

GraphTensor sum(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  return reduce(Reduction::sum, x, axes, keep_dims, location);
}

GraphTensor prod(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  return reduce(Reduction::prod, x, axes, keep_dims, location);
}

GraphTensor max(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  return reduce(Reduction::max, x, axes, keep_dims, location);
}

GraphTensor min(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  return reduce(Reduction::min, x, axes, keep_dims, location);
}

GraphTensor argmax(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  return reduce(Reduction::argmax, x, axes, keep_dims, location);
}

GraphTensor argmin(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  return reduce(Reduction::argmin, x, axes, keep_dims, location);
}

GraphTensor mean(const GraphTensor& x, const Axes& axes, bool keep_dims, Location location) {
  GraphState& state = GraphState::of(x);
  if (!is_float(x.dtype())) {
    fail(ErrorCode::type_mismatch, "mean: needs a floating-point operand: {} ({}). Cast first", x.type(),
         state.place(location));
  }
  const std::vector<int> list = resolve_axes("mean", x, axes, location);
  const GraphTensor result = state.handle(state.builder(location).mean(state.operand(x, location), list));
  return keep_dims ? result : drop_axes(result, list, location);
}

GraphTensor var(const GraphTensor& x, const Axes& axes, bool keep_dims, int correction, Location location) {
  if (!is_float(x.dtype()))
    reject(ErrorCode::type_mismatch, "var", "needs a floating-point operand", x, location);
  const std::vector<int> list = resolve_axes("var", x, axes, location);
  Dim count = 1;
  for (const int axis : list) count = count * x.shape()[axis];
  const GraphTensor wide = cast(x, arithmetic_dtype(x.dtype()), location);
  const GraphTensor centred = Operand(wide, location) - mean(wide, list, true, location);
  const Operand total(sum(square({centred, location}), list, keep_dims, location), location);
  return cast(total / x.graph().dim_value(max(count - correction, 0), wide.dtype(), location), x.dtype(),
              location);
}

GraphTensor sum_to(const GraphTensor& x, const Shape& shape, Location location) {
  const int leading = x.rank() - static_cast<int>(shape.size());
  const auto refuse = [&] {
    reject(ErrorCode::shape_mismatch, "sum_to", fmt::format("{} does not broadcast to it", to_string(shape)),
           x, location);
  };
  if (leading < 0) refuse();
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = x.shape()[axis];
    const Dim wanted = axis < leading ? 1 : shape[axis - leading];
    if (wanted == 1 && size != 1) axes.push_back(axis);
    const bool differ = size == 1 || (wanted.is_static() && size.is_static() && wanted != size);
    if (wanted != 1 && differ) refuse();
  }
  const GraphTensor total = axes.empty() ? x : sum(x, axes, true, location);
  const GraphTensor trimmed =
      reshape(total, Shape(total.shape().begin() + leading, total.shape().end()), location);
  return broadcast_to(trimmed, shape, location);  // which requires each remaining size to agree
}

GraphTensor cumsum(const GraphTensor& x, int axis, const ScanOptions& options, Location location) {
  return scan(ir::ScanKind::sum, x, axis, options, location);
}

GraphTensor cumprod(const GraphTensor& x, int axis, const ScanOptions& options, Location location) {
  return scan(ir::ScanKind::prod, x, axis, options, location);
}

GraphTensor argsort(const GraphTensor& x, int axis, bool descending, Location location) {
  return make_op(ir::ArgSort{resolve_axis("argsort", x, axis, x.rank(), location), descending}, {x},
                 location);
}

GraphTensor sort(const GraphTensor& x, int axis, bool descending, Location location) {
  return gather_elements(x, argsort(x, axis, descending, location), axis, location);
}

TopK top_k(const GraphTensor& x, const Dim& k, int axis, bool largest, Location location) {
  axis = resolve_axis("top_k", x, axis, x.rank(), location);
  if (provably_at_most(x.shape()[axis] + 1, k))
    reject(ErrorCode::shape_mismatch, "top_k", fmt::format("axis {} has fewer than {} elements", axis, k), x,
           location);
  const GraphTensor indices = make_op(ir::Slice{axis, 0, k}, {argsort(x, axis, largest, location)}, location);
  return {gather_elements(x, indices, axis, location), indices};
}

GraphTensor matmul(const GraphTensor& a, const GraphTensor& b, Location location) {
  const bool row = a.rank() == 1;
  const bool column = b.rank() == 1;
  GraphTensor product = make_op(
      ir::MatMul{}, {row ? unsqueeze(a, 0, location) : a, column ? unsqueeze(b, 1, location) : b}, location);
  if (row) product = squeeze(product, -2, location);
  return column ? squeeze(product, -1, location) : product;
}

}  // namespace sinter
