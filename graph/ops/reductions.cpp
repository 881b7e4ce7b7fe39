// Reductions and the matrix product.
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
  const GraphTensor result = state.handle(state.builder(location).mean(state.value_of(x, location), list));
  return keep_dims ? result : drop_axes(result, list, location);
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
