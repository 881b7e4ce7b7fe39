// Operators that choose elements by their values. For all but TopK, each run finds how many there are.
#include <numeric>

#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Unique sorts once for each element of the slices that it compares.
constexpr std::int64_t widest_slice = 64;

GraphTensor true_positions(const GraphTensor& flags) { return squeeze(nonzero(flags), 1); }

Results import_top_k(Call& call) {
  const GraphTensor x = call.input(0);
  const Dim k = call.opset() < 10 ? call.required_integer("k") : call.input_dim(1);
  if (call.opset() >= 11) call.ignore("sorted");  // any order will do for one that is not
  const bool largest = call.opset() < 11 || call.flag("largest", true);
  const auto [values, indices] = top_k(x, k, to_axis(call.integer("axis").value_or(-1), x.rank()), largest);
  return std::vector{values, indices};
}

Results import_nonzero(Call& call) { return transpose(nonzero(call.input(0))); }

Results import_compress(Call& call) {
  const GraphTensor x = call.input(0);
  const GraphTensor condition = call.input(1);
  if (condition.rank() != 1) reject("the condition {} is not a vector", condition.type());
  const std::optional<std::int64_t> axis = call.integer("axis");
  return gather(axis ? x : flatten(x), true_positions(condition), axis ? to_axis(*axis, x.rank()) : 0);
}

// The positions that put a matrix's rows in dictionary order. Equal rows keep theirs.
GraphTensor row_order(const GraphTensor& rows) {
  if (!provably_at_most(rows.dim(1), widest_slice) || !rows.dim(1).is_static())
    refuse("slices that may have more than {} elements", widest_slice);
  GraphTensor order = rows.graph().iota(rows.dim(0));
  for (std::int64_t column = rows.dim(1).value(); column-- > 0;)
    order = gather(order, argsort(gather(squeeze(slice(rows, 1, {column, column + 1}), 1), order)));
  return order;
}

Results import_unique(Call& call) {
  Graph& graph = call.graph();
  const std::optional<std::int64_t> listed = call.integer("axis");
  const GraphTensor x = listed ? call.input(0) : flatten(call.input(0));
  const int axis = to_axis(listed.value_or(0), x.rank());
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const GraphTensor rows = flatten(unsqueeze(permute(x, axes), -1), 1);

  const GraphTensor order = row_order(rows);
  const GraphTensor place = graph.iota(rows.dim(0));
  const GraphTensor differs =
      not_equal(gather(rows, order), gather(rows, gather(order, maximum(place - 1, 0))));
  const GraphTensor is_new = equal(place, 0) | (sum(cast(differs, DType::i64), 1) > 0);
  GraphTensor firsts = gather(order, true_positions(is_new));
  GraphTensor groups = scatter(place, order, cumsum(cast(is_new, DType::i64)) - 1);
  if (!call.flag("sorted", true)) {
    groups = gather(argsort(argsort(firsts)), groups);
    firsts = sort(firsts);
  }
  const GraphTensor counts = scatter(zeros_like(firsts), groups, ones_like(groups), 0, ScatterMode::add);
  return std::vector{gather(x, firsts, axis), firsts, groups, counts};
}

// The least and greatest coordinate on each of two axes.
struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// From two opposite corners, or from a centre and two sizes.
Box read_box(const float* numbers, bool centred) {
  Box box{};
  for (int axis = 0; axis < 2; ++axis) {
    const float a = numbers[axis];
    const float b = numbers[axis + 2];
    box.low[axis] = centred ? a - b / 2 : std::min(a, b);
    box.high[axis] = centred ? a + b / 2 : std::max(a, b);
  }
  return box;
}

bool overlap_exceeds(const Box& a, const Box& b, float threshold) {
  float shared = 1;
  for (int axis = 0; axis < 2; ++axis)
    shared *= std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0F);
  return shared > 0 && shared / (a.area() + b.area() - shared) > threshold;
}

// (boxes [batch, count, 4], candidates [batch, classes, count], the most to keep, the overlap allowed): for
// each class, whether each candidate is kept. Candidates come best first, and a negative one is none.
void suppress(std::span<const TensorView> operands, const MutableTensorView& result, bool centred) {
  const auto* boxes = static_cast<const float*>(operands[0].data);
  const auto* candidates = static_cast<const std::int64_t*>(operands[1].data);
  const std::int64_t most = *static_cast<const std::int64_t*>(operands[2].data);
  const float threshold = *static_cast<const float*>(operands[3].data);
  const std::int64_t classes = result.extents[1];
  const std::int64_t count = result.extents[2];
  for (std::int64_t line = 0; line < result.extents[0] * classes; ++line) {
    std::vector<Box> kept;
    for (std::int64_t i = line * count; i < (line + 1) * count && std::ssize(kept) < most; ++i) {
      if (candidates[i] < 0) continue;
      const Box box = read_box(boxes + (line / classes * count + candidates[i]) * 4, centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return overlap_exceeds(box, other, threshold); }))
        continue;
      kept.push_back(box);
      static_cast<bool*>(result.data)[i] = true;
    }
  }
}

// Whether a box is kept depends on every better one, so the host goes through them in turn.
Results import_non_max_suppression(Call& call) {
  const GraphTensor scores = cast(call.input(1), DType::f32);
  if (scores.rank() != 3) reject("the scores {} are not [batch, classes, boxes]", scores.type());
  const GraphTensor boxes =
      cast(with_exact_shape(call.input(0), {scores.dim(0), scores.dim(2), 4}, "boxes"), DType::f32);
  const auto is_given = [&](int index) {
    return call.has_input(index) && element_count(call.input(index).shape()) != 0;
  };
  const auto number = [&](int index, DType dtype) {
    return is_given(index) ? cast(reshape(call.input(index), {}), dtype) : call.graph().scalar(0, dtype);
  };
  GraphTensor order = argsort(scores, 2, true);
  if (is_given(4)) order = where(gather_elements(scores, order, 2) > number(4, DType::f32), order, -1);
  const GraphTensor kept = host_call(
      {boxes, order, number(2, DType::i64), number(3, DType::f32)}, {DType::boolean, scores.shape()},
      [centred = call.flag("center_point_box")](auto operands, const auto& result) {
        suppress(operands, result, centred);
      });
  const GraphTensor chosen = nonzero(flatten(kept));
  const GraphTensor line = chosen / call.graph().dim_value(scores.dim(2));
  const GraphTensor classes = call.graph().dim_value(scores.dim(1));
  return concat({line / classes, mod(line, classes), gather(flatten(order), chosen)}, 1);
}

constexpr auto table = std::to_array<Operator>({
    {"TopK", 1, import_top_k},
    {"NonZero", 9, import_nonzero},
    {"Compress", 9, import_compress},
    {"Unique", 11, import_unique, "With an axis, a slice has at most 64 elements."},
    {"NonMaxSuppression", 10, import_non_max_suppression,
     "The boxes are compared on the host, on every target, in a step that graph text cannot hold."},
});

}  // namespace

std::span<const Operator> selection_operators() { return table; }

}  // namespace sinter::onnx
