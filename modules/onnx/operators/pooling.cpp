// Pools, each a reduction over sliding windows or over a whole image.
#include <cmath>
#include <numeric>

#include "sinter/graph/graph_state.hpp"
#include "sinter/modules/onnx/operators/images.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// The windows of a pool over input 0.
class Pool {
 public:
  explicit Pool(Call& call)
      : space_(space_of(call.input(0))), sliding_(call, read_kernel_shape(call, space_.size())) {
    const AutoPad mode = read_auto_pad(call);
    sliding_.pad_automatically(mode, space_);
    // With auto_pad, the specification's sizes come out the same either way.
    const bool ceil_mode = call.flag("ceil_mode") && mode == AutoPad::none;
    for (int i = 0; i < sliding_.rank(); ++i) {
      lengths_.push_back(ceil_mode ? overhanging_length(i) : sliding_.padded(i, space_[i]));
      taps_.push_back(2 * i + 2);
    }
  }

  // [batch, space..., channels] becomes [batch, windows, taps, windows, taps, ..., channels].
  GraphTensor windows(GraphTensor x, const GraphTensor& fill) const {
    for (int i = 0; i < sliding_.rank(); ++i) {
      if (lengths_[i] != space_[i])
        x = make_op(ir::Pad{i + 1, sliding_.before[i], lengths_[i]}, {x, fill}, {});
    }
    for (int i = sliding_.rank(); i-- > 0;) x = make_op(windows_along(i, i + 1), {x}, {});
    return x;
  }

  const std::vector<int>& taps() const { return taps_; }

  GraphTensor sums(const GraphTensor& x) const {
    return sum(windows(x, x.graph().scalar(0, x.dtype())), taps_);
  }

  // How many taps of each window fall on the image, or on it and its padding.
  GraphTensor counts(Graph& graph, bool with_padding, DType dtype) const {
    GraphTensor product = graph.scalar(1, DType::i64);
    for (int i = 0; i < sliding_.rank(); ++i) {
      const Dim counted = with_padding ? sliding_.padded(i, space_[i]) : space_[i];
      if (counted == lengths_[i]) {
        product = product * graph.dim_value(sliding_.kernel[i]);
        continue;
      }
      const GraphTensor places = make_op(windows_along(i, 0), {graph.iota(lengths_[i])}, {}) -
                                 graph.dim_value(with_padding ? 0 : sliding_.before[i]);
      const GraphTensor inside = (places >= 0) & (places < graph.dim_value(counted));
      product = product * along(sum(cast(inside, DType::i64), 1), i, sliding_.rank() + 1);
    }
    return cast(product, dtype);
  }

 private:
  ir::Windows windows_along(int i, int axis) const {
    return {axis, sliding_.kernel[i], sliding_.strides[i], sliding_.dilations[i]};
  }

  // With room for a last window that hangs over the end, if it starts before the padding there.
  Dim overhanging_length(int i) const {
    const int stride = sliding_.strides[i];
    const Dim end = sliding_.before[i] + space_[i];
    const Dim reach = sliding_.reach(i);
    const Dim last = ceil_div(end + sliding_.after[i] - reach, stride);
    // It always does if it is this wide, and then the next layers' sizes stay simple.
    if (provably_at_most(sliding_.after[i] + stride, reach)) return last * stride + reach;
    return max(min(last, (end - 1) / stride) * stride + reach, end);
  }

  Shape space_;
  Sliding sliding_;
  Shape lengths_;  // of the padded axes
  std::vector<int> taps_;
};

// Row-major positions in `space` as column-major ones.
GraphTensor column_major(GraphTensor places, const Shape& space) {
  Graph graph = places.graph();
  GraphTensor result = graph.scalar(0, DType::i64);
  for (std::size_t i = space.size(); i-- > 0;) {
    const GraphTensor length = graph.dim_value(space[i]);
    result = result * length + rem(places, length);
    places = places / length;
  }
  return result;
}

// Where in the flattened input each window has its first maximum. The padding never wins a tie.
GraphTensor maximum_places(Call& call, const Pool& pool, const GraphTensor& windows, bool by_columns) {
  Graph& graph = call.graph();
  const GraphTensor x = call.input(0);
  const Shape space = space_of(x);
  const GraphTensor area = graph.dim_value(element_count(space));
  const GraphTensor places =
      pool.windows(reshape(graph.iota(element_count(space)), joined({{1}, space, {1}})), area);
  const GraphTensor wins = equal(windows, max(windows, pool.taps(), true)) | not_equal(windows, windows);
  const GraphTensor first = channels_first(min(where(wins, places, area), pool.taps()));
  const GraphTensor planes =
      reshape(graph.iota(x.dim(0) * x.dim(1)), joined({{x.dim(0), x.dim(1)}, Shape(space.size(), 1)}));
  return planes * area + (by_columns ? column_major(first, space) : first);
}

Results import_max_pool(Call& call) {
  const Pool pool(call);
  const GraphTensor x = call.input(0);
  // A cast to an integer saturates.
  const GraphTensor least = call.graph().constant(Tensor::scalar(DType::f64, -HUGE_VAL).cast(x.dtype()));
  const GraphTensor windows = pool.windows(channels_last(x), least);
  const GraphTensor y = channels_first(max(windows, pool.taps()));
  const bool by_columns = call.flag("storage_order");
  if (!call.wants_output(1)) return y;
  return std::vector{y, maximum_places(call, pool, windows, by_columns)};
}

GraphTensor float_input(Call& call) {
  if (!is_float(call.input(0).dtype())) reject("{} does not hold floats", call.input(0).type());
  return widened(call.input(0));
}

Results import_average_pool(Call& call) {
  const Pool pool(call);
  const GraphTensor x = channels_last(float_input(call));
  const GraphTensor counts = pool.counts(call.graph(), call.flag("count_include_pad"), x.dtype());
  return channels_first(cast(pool.sums(x) / counts, call.input(0).dtype()));
}

// The p-norm of the groups of elements that `total` sums.
template <typename Total>
GraphTensor norm(Call& call, Total total) {
  const GraphTensor x = float_input(call);
  const int p = call.integer("p") ? read_count(call, "p") : 2;
  const GraphTensor y = p == 2 ? sqrt(total(square(x))) : pow(total(pow(abs(x), p)), 1.0 / p);
  return cast(y, call.input(0).dtype());
}

Results import_lp_pool(Call& call) {
  const Pool pool(call);
  return norm(call, [&](const GraphTensor& x) { return channels_first(pool.sums(channels_last(x))); });
}

std::vector<int> spatial_axes(Call& call) {
  std::vector<int> axes(space_of(call.input(0)).size());
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

Results import_global_max_pool(Call& call) { return max(call.input(0), spatial_axes(call), true); }

Results import_global_average_pool(Call& call) { return mean(call.input(0), spatial_axes(call), true); }

Results import_global_lp_pool(Call& call) {
  return norm(call, [&](const GraphTensor& x) { return sum(x, spatial_axes(call), true); });
}

// Where output_shape is not the size that the attributes give, the specification does not say which of the
// two the indices refer to, and releases of its reference implementation differ.
Results import_max_unpool(Call& call) {
  const GraphTensor x = call.input(0);
  const Sliding sliding(call, read_kernel_shape(call, space_of(x).size()));
  Shape shape = x.shape();
  for (int i = 0; i < sliding.rank(); ++i)
    shape[i + 2] = (shape[i + 2] - 1) * sliding.strides[i] + sliding.reach(i) - sliding.padded(i, 0);
  if (call.has_input(2) && call.input_dims(2) != shape) refuse("an output_shape that changes the size");
  const GraphTensor blank = zeros(call.graph(), {element_count(shape)}, x.dtype());
  return reshape(scatter(blank, flatten(call.input(1)), flatten(x)), shape);
}

constexpr auto table = std::to_array<Operator>({
    {"MaxPool", 1, import_max_pool},
    {"AveragePool", 1, import_average_pool},
    {"LpPool", 2, import_lp_pool},
    {"GlobalMaxPool", 1, import_global_max_pool},
    {"GlobalAveragePool", 1, import_global_average_pool},
    {"GlobalLpPool", 2, import_global_lp_pool},
    {"MaxUnpool", 9, import_max_unpool, "An output_shape must be the one that the attributes give."},
});

}  // namespace

std::span<const Operator> pooling_operators() { return table; }

}  // namespace sinter::onnx
