// Operators that combine the elements along some axes.
#include <cmath>
#include <numeric>

#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Reduces `axes`, which may be none, to size 1.
using Reducer = GraphTensor (*)(Graph& graph, const GraphTensor& x, const std::vector<int>& axes);

template <GraphTensor (*reduce)(const GraphTensor&, const Axes&, bool, Location)>
GraphTensor plain(Graph&, const GraphTensor& x, const std::vector<int>& axes) {
  return axes.empty() ? x : reduce(x, axes, true, Location::current());
}

constexpr Reducer total = plain<sum>;

// The float type for the steps between a reduction's input and its result.
GraphTensor widen(const GraphTensor& x) {
  return cast(x, is_float(x.dtype()) ? arithmetic_dtype(x.dtype()) : DType::f64);
}

GraphTensor average(Graph& graph, const GraphTensor& x, const std::vector<int>& axes) {
  if (is_float(x.dtype())) return plain<mean>(graph, x, axes);
  Dim count = 1;
  for (const int axis : axes) count = count * x.shape()[axis];
  // The total may overflow a type that holds the mean.
  const DType wide = is_unsigned_integer(x.dtype()) ? DType::u64 : DType::i64;
  return total(graph, cast(x, wide), axes) / graph.dim_value(count, wide);
}

GraphTensor l1_norm(Graph& graph, const GraphTensor& x, const std::vector<int>& axes) {
  return total(graph, abs(x), axes);
}

GraphTensor sum_of_squares(Graph& graph, const GraphTensor& x, const std::vector<int>& axes) {
  const GraphTensor wide = cast(x, arithmetic_dtype(x.dtype()));
  return total(graph, wide * wide, axes);
}

GraphTensor l2_norm(Graph& graph, const GraphTensor& x, const std::vector<int>& axes) {
  return sqrt(sum_of_squares(graph, widen(x), axes));
}

GraphTensor log_sum(Graph& graph, const GraphTensor& x, const std::vector<int>& axes) {
  return log(total(graph, widen(x), axes));
}

// Shifted by the maximum so that nothing overflows, unless that is infinite and so would give NaN.
GraphTensor log_sum_exp(Graph& graph, const GraphTensor& x, const std::vector<int>& axes) {
  const GraphTensor wide = widen(x);
  const GraphTensor peak = plain<max>(graph, wide, axes);
  const GraphTensor shift = where(equal(abs(peak), HUGE_VAL), 0, peak);
  return log(total(graph, exp(wide - shift), axes)) + shift;
}

template <Reducer reduce, int axes_are_input_since = 18>
Results import_reduce(Call& call) {
  const GraphTensor x = call.input(0);
  std::vector<int> axes = to_axes(call.axes(axes_are_input_since).value_or(Extents{}), x.rank());
  const bool none_means_none = call.opset() >= axes_are_input_since && call.flag("noop_with_empty_axes");
  if (axes.empty() && !none_means_none) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  const GraphTensor result = cast(reduce(call.graph(), x, axes), x.dtype());
  if (call.flag("keepdims", true)) return result;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  return reshape(result, std::move(shape));
}

template <GraphTensor (*find)(const GraphTensor&, const Axes&, bool, Location)>
Results import_arg_extreme(Call& call) {
  const GraphTensor x = call.input(0);
  const int axis = to_axis(call.integer("axis").value_or(0), x.rank());
  const bool keep_dims = call.flag("keepdims", true);
  if (call.opset() < 12 || !call.flag("select_last_index"))
    return find(x, axis, keep_dims, Location::current());
  const GraphTensor from_back = find(slice(x, axis, {.step = -1}), axis, keep_dims, Location::current());
  return call.graph().dim_value(x.shape()[axis] - 1) - from_back;
}

template <GraphTensor (*scan)(const GraphTensor&, int, const ScanOptions&, Location)>
Results import_scan(Call& call) {
  const GraphTensor x = call.input(0);
  const ScanOptions options{.exclusive = call.flag("exclusive"), .reverse = call.flag("reverse")};
  return scan(x, to_axis(call.input_integer(1), x.rank()), options, Location::current());
}

Results import_lp_normalization(Call& call) {
  const GraphTensor x = widen(call.input(0));
  const std::vector<int> axes{to_axis(call.integer("axis").value_or(-1), x.rank())};
  const std::int64_t p = call.integer("p").value_or(2);
  if (p != 1 && p != 2) reject("p is {}, not 1 or 2", p);
  const GraphTensor norm = (p == 1 ? l1_norm : l2_norm)(call.graph(), x, axes);
  return cast(where(equal(norm, 0), 0, x / norm), call.input(0).dtype());
}

constexpr auto table = std::to_array<Operator>({
    {"ReduceSum", 1, import_reduce<total, 13>},
    {"ReduceProd", 1, import_reduce<plain<prod>>},
    {"ReduceMax", 1, import_reduce<plain<max>>},
    {"ReduceMin", 1, import_reduce<plain<min>>},
    {"ReduceMean", 1, import_reduce<average>},
    {"ReduceL1", 1, import_reduce<l1_norm>},
    {"ReduceL2", 1, import_reduce<l2_norm>},
    {"ReduceSumSquare", 1, import_reduce<sum_of_squares>},
    {"ReduceLogSum", 1, import_reduce<log_sum>},
    {"ReduceLogSumExp", 1, import_reduce<log_sum_exp>},
    {"ArgMax", 1, import_arg_extreme<argmax>},
    {"ArgMin", 1, import_arg_extreme<argmin>},
    {"CumSum", 11, import_scan<cumsum>},
    {"CumProd", 26, import_scan<cumprod>},
    {"LpNormalization", 1, import_lp_normalization},
});

}  // namespace

std::span<const Operator> reduction_operators() { return table; }

}  // namespace sinter::onnx
