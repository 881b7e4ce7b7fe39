// Ops that pick or place elements by their indices.
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

void expect_matrix(std::string_view op, const GraphTensor& x, Location location) {
  if (x.rank() < 2) reject(ErrorCode::shape_mismatch, op, "needs at least two axes", x, location);
}

// Each element's column minus its row.
GraphTensor diagonal_numbers(std::string_view op, const GraphTensor& x, Location location) {
  expect_matrix(op, x, location);
  const GraphTensor rows = unsqueeze(x.graph().iota(x.dim(-2), location), 1, location);
  return Operand(x.graph().iota(x.dim(-1), location), location) - rows;
}

// For each position of the padded axis, the one that it copies.
GraphTensor source_positions(Graph graph, const Dim& length, const Padding& padding, PadMode mode,
                             Location location) {
  const auto size = [&](const Dim& dim) {
    return Operand(graph.dim_value(dim, DType::i64, location), location);
  };
  const auto here = [&](const GraphTensor& tensor) { return Operand(tensor, location); };
  const Operand counted = here(graph.iota(padding.before + length + padding.after, location));
  const Operand position = here(counted - size(padding.before));
  if (mode == PadMode::edge) return clip(position, 0, size(length - 1));
  if (mode == PadMode::wrap) return mod(position, size(length));
  const Operand period = size(max(2 * length - 2, 1));
  const Operand phase = here(mod(position, period));
  return minimum(phase, period - phase);
}

GraphTensor pad_axis(GraphTensor x, int axis, const Padding& padding, const PadOptions& options,
                     Location location) {
  if (padding.before == 0 && padding.after == 0) return x;
  const Dim length = x.shape()[axis];
  if (options.mode != PadMode::constant) {
    if (length == 0)
      reject(ErrorCode::shape_mismatch, "pad", fmt::format("axis {} has no element to repeat", axis), x,
             location);
    return gather(x, source_positions(x.graph(), length, padding, options.mode, location), axis, location);
  }
  const Dim before = max(padding.before, 0);
  const Dim size = before + length + max(padding.after, 0);
  const Dim wanted = padding.before + length + padding.after;
  if (size != length)
    x = make_op(ir::Pad{axis, before, size}, {x, x.graph().scalar(options.value, x.dtype(), location)},
                location);
  return size == wanted ? x : make_op(ir::Slice{axis, before - padding.before, wanted}, {x}, location);
}

GraphTensor scatter_op(ScatterMode mode, int axis, bool elements, const std::vector<GraphTensor>& operands,
                       Location location) {
  static_assert(static_cast<int>(ScatterMode::min) == static_cast<int>(ir::Combine::min));
  axis = resolve_axis("scatter", operands[0], axis, operands[0].rank(), location);
  return make_op(ir::Scatter{static_cast<ir::Combine>(mode), axis, elements}, operands, location);
}

}  // namespace

GraphTensor diagonal(const GraphTensor& x, std::int64_t offset, Location location) {
  expect_matrix("diagonal", x, location);
  const Dim rows = x.dim(-2);
  const Dim columns = x.dim(-1);
  const Dim first_row = min(max(-Dim(offset), 0), rows);
  const Dim first_column = min(max(offset, 0), columns);
  const Dim length = min(rows - first_row, columns - first_column);
  const GraphTensor flat = flatten(x, -2, location);
  if (length == 0) return make_op(ir::Slice{x.rank() - 2, 0, 0}, {flat}, location);
  const Dim start = first_row * columns + first_column;
  if (columns.is_static() && length.is_static())
    return make_op(ir::Slice{x.rank() - 2, start, length, columns.value() + 1}, {flat}, location);
  Graph graph = x.graph();
  const GraphTensor steps =
      Operand(graph.iota(length, location), location) * graph.dim_value(columns + 1, DType::i64, location);
  return gather(flat, Operand(steps, location) + graph.dim_value(start, DType::i64, location), -1, location);
}

GraphTensor tril(const GraphTensor& x, std::int64_t offset, Location location) {
  return where(Operand(diagonal_numbers("tril", x, location), location) <= offset, {x, location}, 0);
}

GraphTensor triu(const GraphTensor& x, std::int64_t offset, Location location) {
  return where(Operand(diagonal_numbers("triu", x, location), location) < offset, {0, location}, x);
}

GraphTensor pad(const GraphTensor& x, const std::vector<Padding>& padding, const PadOptions& options,
                Location location) {
  if (std::ssize(padding) > x.rank())
    reject(ErrorCode::shape_mismatch, "pad", fmt::format("there is padding for {} axes", padding.size()), x,
           location);
  if (!is_float(x.dtype()) && !holds_exactly(x.dtype(), options.value))
    reject(ErrorCode::type_mismatch, "pad", fmt::format("the dtype cannot hold {}", options.value), x,
           location);
  GraphTensor result = x;
  int axis = x.rank() - static_cast<int>(padding.size());
  for (const Padding& each : padding) result = pad_axis(result, axis++, each, options, location);
  return result;
}

GraphTensor gather(const GraphTensor& x, const GraphTensor& indices, int axis, Location location) {
  return make_op(ir::Gather{resolve_axis("gather", x, axis, x.rank(), location)}, {x, indices}, location);
}

GraphTensor gather_elements(const GraphTensor& x, const GraphTensor& indices, int axis, Location location) {
  return make_op(ir::GatherElements{resolve_axis("gather_elements", x, axis, x.rank(), location)},
                 {x, indices}, location);
}

GraphTensor scatter(const GraphTensor& x, const GraphTensor& indices, const GraphTensor& updates, int axis,
                    ScatterMode mode, Location location) {
  return scatter_op(mode, axis, false, {x, indices, updates}, location);
}

GraphTensor scatter_elements(const GraphTensor& x, const GraphTensor& indices, const GraphTensor& updates,
                             int axis, ScatterMode mode, Location location) {
  return scatter_op(mode, axis, true, {x, indices, updates}, location);
}

}  // namespace sinter
