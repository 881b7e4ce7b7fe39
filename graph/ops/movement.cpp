// Views, and joining and splitting.
#include <numeric>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

// No axis is this long, so an end or a step beyond it (exporters write the extremes of int64) means "all".
constexpr std::int64_t beyond_any_axis = std::int64_t{1} << 56;

// A slice's end as a position from `low` to `high`, counting from the back if it is negative.
Dim clamp_end(const Dim& end, const Dim& extent, const Dim& low, const Dim& high) {
  if (end.bounds().low >= beyond_any_axis) return high;
  if (end.bounds().high <= -beyond_any_axis) return low;
  if (end.bounds().high < 0) return max(end + extent, low);
  const Dim is_negative = min(max(-end, 0), 1);
  return min(max(end + is_negative * extent, low), high);
}

void expect_pieces(std::string_view op, const std::vector<GraphTensor>& pieces, Location location) {
  if (pieces.empty())
    fail(ErrorCode::invalid_argument, "{}: there are no pieces ({}:{})", op, location.file_name(),
         location.line());
}

}  // namespace

GraphTensor reshape(const GraphTensor& x, Shape shape, Location location) {
  if (const auto rest = std::ranges::find(shape, Dim(-1)); rest != shape.end()) {
    const std::string wanted = to_string(shape);
    *rest = 1;
    const Dim known = element_count(shape);
    if (known == 0 || std::ranges::count(shape, Dim(-1)) > 0) {
      fail(ErrorCode::shape_mismatch, "reshape: the -1 in {} could be any size: {} ({})", wanted, x.type(),
           GraphState::of(x).place(location));
    }
    *rest = element_count(x.shape()) / known;
  }
  return shape == x.shape() ? x : make_op(ir::Reshape{std::move(shape)}, {x}, location);
}

GraphTensor permute(const GraphTensor& x, std::vector<int> axes, Location location) {
  for (int& axis : axes) axis = resolve_axis("permute", x, axis, x.rank(), location);
  return make_op(ir::Permute{std::move(axes)}, {x}, location);
}

GraphTensor transpose(const GraphTensor& x, Location location) {
  return x.rank() < 2 ? x : swapaxes(x, -2, -1, location);
}

GraphTensor swapaxes(const GraphTensor& x, int first, int second, Location location) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const int one = resolve_axis("swapaxes", x, first, x.rank(), location);
  std::swap(axes[one], axes[resolve_axis("swapaxes", x, second, x.rank(), location)]);
  return make_op(ir::Permute{std::move(axes)}, {x}, location);
}

GraphTensor flatten(const GraphTensor& x, int first, Location location) {
  first = resolve_axis("flatten", x, first, std::max(x.rank(), 1), location);
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.push_back(element_count(std::span(x.shape()).subspan(first)));
  return reshape(x, std::move(shape), location);
}

GraphTensor squeeze(const GraphTensor& x, Location location) {
  Shape shape = x.shape();
  std::erase(shape, Dim(1));
  return reshape(x, std::move(shape), location);
}

GraphTensor broadcast_to(const GraphTensor& x, Shape shape, Location location) {
  return shape == x.shape() ? x : make_op(ir::Broadcast{std::move(shape)}, {x}, location);
}

GraphTensor unsqueeze(const GraphTensor& x, int axis, Location location) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + resolve_axis("unsqueeze", x, axis, x.rank() + 1, location), 1);
  return reshape(x, std::move(shape), location);
}

GraphTensor squeeze(const GraphTensor& x, int axis, Location location) {
  Shape shape = x.shape();
  const auto dim = shape.begin() + resolve_axis("squeeze", x, axis, x.rank(), location);
  if (dim->is_static() && *dim != 1) {
    fail(ErrorCode::shape_mismatch, "squeeze: axis {} is not of size 1: {} ({})", axis, x.type(),
         GraphState::of(x).place(location));
  }
  shape.erase(dim);
  return reshape(x, std::move(shape), location);
}

GraphTensor slice(const GraphTensor& x, int axis, const Range& range, Location location) {
  axis = resolve_axis("slice", x, axis, x.rank(), location);
  const Dim& extent = x.shape()[axis];
  const std::int64_t step = std::clamp(range.step, -beyond_any_axis, beyond_any_axis);
  const bool forward = step >= 0;
  const Dim low = forward ? 0 : -1;
  const Dim high = forward ? extent : extent - 1;
  const Dim start = range.start ? clamp_end(*range.start, extent, low, high) : (forward ? low : high);
  const Dim stop = range.stop ? clamp_end(*range.stop, extent, low, high) : (forward ? high : low);
  // The last k elements are written as min(k, extent), whose bounds show that there are at most k.
  const bool is_tail = forward && stop == extent && range.start && range.start->is_static() &&
                       range.start->value() < 0 && range.start->value() > -beyond_any_axis;
  const Dim span = is_tail ? min(-*range.start, extent) : max(forward ? stop - start : start - stop, 0);
  const Dim size = ceil_div(span, std::abs(step));
  return make_op(
      ir::Slice{axis, start, size, step != 0 && provably_at_most(size, 1) ? (forward ? 1 : -1) : step}, {x},
      location);
}

GraphTensor concat(const std::vector<GraphTensor>& pieces, int axis, Location location) {
  expect_pieces("concat", pieces, location);
  return make_op(ir::Concat{resolve_axis("concat", pieces[0], axis, pieces[0].rank(), location)}, pieces,
                 location);
}

GraphTensor stack(const std::vector<GraphTensor>& pieces, int axis, Location location) {
  expect_pieces("stack", pieces, location);
  const GraphTensor& first = pieces.front();
  axis = resolve_axis("stack", first, axis, first.rank() + 1, location);
  std::vector<GraphTensor> layers;
  layers.reserve(pieces.size());
  for (const GraphTensor& piece : pieces) {
    // What this leaves to each run, the concat requires too.
    ir::Inference check("stack", {first.type(), piece.type()}, GraphState::of(first).place(location));
    check.common_dtype();
    check.expect_shape(piece.shape(), first.shape(), "shapes differ");
    layers.push_back(unsqueeze(piece, axis, location));
  }
  return concat(layers, axis, location);
}

std::vector<GraphTensor> split_sizes(const GraphTensor& x, const Shape& sizes, int axis, Location location) {
  axis = resolve_axis("split", x, axis, x.rank(), location);
  Shape whole = x.shape();
  whole[axis] = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  GraphState& state = GraphState::of(x);
  ir::Inference check("split", {x.type()}, state.place(location));
  check.unify(whole[axis], x.shape()[axis],
              fmt::format("the sizes {} do not make up axis {}", to_string(sizes), axis));
  for (Requirement& requirement : check.take_requirements()) state.graph.require(std::move(requirement));
  std::vector<GraphTensor> pieces;
  Dim start = 0;
  for (const Dim& size : sizes) {
    pieces.push_back(make_op(ir::Slice{axis, start, size}, {x}, location));
    start = start + size;
  }
  return pieces;
}

std::vector<GraphTensor> split(const GraphTensor& x, std::int64_t count, int axis, Location location) {
  if (count < 1) reject(ErrorCode::invalid_argument, "split", "the count must be positive", x, location);
  const Dim& length = x.shape()[resolve_axis("split", x, axis, x.rank(), location)];
  if (length.is_static() && length % count != 0) {
    reject(ErrorCode::shape_mismatch, "split",
           fmt::format("axis {} does not divide into {} equal pieces", axis, count), x, location);
  }
  return split_sizes(x, Shape(count, length / count), axis, location);
}

GraphTensor flip(const GraphTensor& x, int axis, Location location) {
  axis = resolve_axis("flip", x, axis, x.rank(), location);
  return make_op(ir::Slice{axis, x.shape()[axis] - 1, x.shape()[axis], -1}, {x}, location);
}

}  // namespace sinter
