// Convolution and pooling. Each works on a channels-last view of its operand, so that the permutes between
// two layers cancel. Sizes are checked first, while they can still be cited as the user wrote them.
#include <cmath>
#include <numeric>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

constexpr int most_spatial_axes = 3;

// The checks on one call, whose first operand is the image.
class Call : public ir::Inference {
 public:
  Call(std::string_view op, const GraphTensor& x, std::vector<TensorType> types, Location location)
      : Inference(op, std::move(types), GraphState::of(x).place(location)),
        state_(GraphState::of(x)),
        spatial_(x.rank() - 2) {
    if (spatial_ < 1 || spatial_ > most_spatial_axes)
      fail(ErrorCode::shape_mismatch, "the input must be [batch, channels] and 1 to 3 spatial axes");
  }

  int spatial() const { return spatial_; }

  std::vector<int> per_axis(std::string_view name, const PerAxis& given, int least) const {
    const std::vector<int>& values = given.values;
    if (values.size() != 1 && std::ssize(values) != spatial_) {
      fail(ErrorCode::invalid_argument,
           fmt::format("the {} has {} entries for {} spatial axes", name, values.size(), spatial_));
    }
    if (std::ranges::min(values) < least)
      fail(ErrorCode::invalid_argument, fmt::format("the {} must be at least {}", name, least));
    return values.size() == 1 ? std::vector(spatial_, values.front()) : values;
  }

  // Leaves what could not be proved to each run.
  void finish() {
    for (Requirement& requirement : take_requirements()) state_.graph.require(std::move(requirement));
  }

 private:
  GraphState& state_;
  int spatial_;
};

// Moves axis `from` to where `to` is.
GraphTensor move_axis(const GraphTensor& x, int from, int to, Location location) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return permute(x, std::move(axes), location);
}

GraphTensor channels_last(const GraphTensor& x, Location location) {
  return move_axis(x, 1, x.rank() - 1, location);
}

GraphTensor channels_first(const GraphTensor& x, Location location) {
  return move_axis(x, x.rank() - 1, 1, location);
}

// A pool's windows along one axis.
struct PoolAxis {
  ir::Windows windows;
  Dim padding;
  Dim padded;  // the axis's length with its padding, and with room for a last window that hangs over
};

std::vector<PoolAxis> pool_axes(Call call, const PerAxis& size, const PoolOptions& options) {
  const std::vector<int> sizes = call.per_axis("window's size", size, 1);
  const std::vector<int> strides = call.per_axis("stride", options.stride.value_or(size), 1);
  const std::vector<int> paddings = call.per_axis("padding", options.padding, 0);
  const std::vector<int> dilations = call.per_axis("dilation", options.dilation, 1);
  std::vector<PoolAxis> axes;
  axes.reserve(sizes.size());
  for (int i = 0; i < call.spatial(); ++i) {
    const Dim& length = call[0].shape[i + 2];
    const Dim padding = paddings[i];
    const Dim reach = Dim(sizes[i] - 1) * dilations[i] + 1;
    if (2 * padding.value() > reach.value())
      call.fail(ErrorCode::invalid_argument, "the padding must be at most half a window");
    call.require_at_most(1, length, "a spatial axis is empty");
    Dim padded = length + 2 * padding;
    if (options.ceil_mode && provably_at_most(padding + strides[i], reach)) {
      padded = ceil_div(padded - reach, strides[i]) * strides[i] + reach;
    } else if (options.ceil_mode) {
      // The last window must start before the padding at the end, which one this narrow may not.
      const Dim last = min(ceil_div(padded - reach, strides[i]), (padding + length - 1) / strides[i]);
      padded = max(last * strides[i] + reach, padded);
    }
    ir::count_windows(call, padded, sizes[i], strides[i], dilations[i]);
    axes.push_back({{i + 1, sizes[i], strides[i], dilations[i]}, padding, padded});
  }
  call.finish();
  return axes;
}

GraphTensor pad_axis(const GraphTensor& x, const ir::Pad& pad, const GraphTensor& fill, Location location) {
  return pad.size == x.shape()[pad.axis] ? x : make_op(pad, {x, fill}, location);
}

// [batch, space..., channels] becomes [batch, windows, taps, windows, taps, ..., channels].
GraphTensor windows_of(GraphTensor x, std::span<const PoolAxis> axes, const GraphTensor& fill,
                       Location location) {
  for (const PoolAxis& axis : axes)
    x = pad_axis(x, {axis.windows.axis, axis.padding, axis.padded}, fill, location);
  for (std::size_t i = axes.size(); i-- > 0;) x = make_op(axes[i].windows, {x}, location);
  return x;
}

std::vector<int> tap_axes(const GraphTensor& windows) {
  std::vector<int> axes;
  for (int axis = 2; axis < windows.rank() - 1; axis += 2) axes.push_back(axis);
  return axes;
}

// `x` followed by axes of size 1.
GraphTensor with_trailing_axes(const GraphTensor& x, int count, Location location) {
  Shape shape = x.shape();
  shape.resize(shape.size() + count, 1);
  return reshape(x, std::move(shape), location);
}

// The gradient goes to a window's first maximum alone, where `max` would share it between equals.
GraphTensor greatest_taps(const GraphTensor& windows, Location location) {
  const std::vector<int> axes = tap_axes(windows);
  if (!is_float(windows.dtype())) return max(windows, axes, false, location);
  Shape taps(windows.rank(), 1);
  Shape pooled = windows.shape();
  for (const int axis : axes) std::swap(taps[axis], pooled[axis]);
  const CustomFunction greatest{
      [&](const std::vector<GraphTensor>& inputs) { return max(inputs[0], axes, false, location); },
      [&](const BackwardCall& call) -> InputGradients {
        const GraphTensor numbers =
            reshape(windows.graph().iota(element_count(taps), location), taps, location);
        const GraphTensor wins = equal({numbers, location}, argmax(call.inputs[0], axes, true, location));
        return {where(wins, {reshape(call.gradient, pooled, location), location}, 0)};
      }};
  return greatest({windows}, location);
}

// How many taps of each window count towards its average: a vector, or a scalar if all do.
GraphTensor counted_taps(Graph& graph, const PoolAxis& axis, const Dim& length, bool count_padding,
                         DType dtype, Location location) {
  const Dim counted = count_padding ? length + 2 * axis.padding : length;
  if (counted == axis.padded) return graph.dim_value(axis.windows.size, dtype, location);
  ir::Windows windows = axis.windows;
  windows.axis = 0;
  const GraphTensor marks =
      pad_axis(ones(graph, {counted}, dtype, location), {0, count_padding ? 0 : axis.padding, axis.padded},
               graph.scalar(0, dtype, location), location);
  return sum(make_op(windows, {marks}, location), 1, false, location);
}

// Each window's sum over the product of `counts`, which has a scalar or a vector for each spatial axis.
GraphTensor average_taps(const GraphTensor& windows, std::span<const GraphTensor> counts, DType dtype,
                         Location location) {
  std::optional<GraphTensor> divisor;
  for (int i = 0; i < std::ssize(counts); ++i) {
    const GraphTensor count = with_trailing_axes(counts[i], static_cast<int>(counts.size()) - i, location);
    divisor = divisor ? Operand(*divisor, location) * count : count;
  }
  const Operand total(sum(windows, tap_axes(windows), false, location), location);
  return channels_first(cast(total / *divisor, dtype, location), location);
}

// Cuts `axis` into `count` windows, of which number i runs from floor(i * length / count) to below
// ceil((i + 1) * length / count). Returns them, filled up with zeros, and their lengths.
std::pair<GraphTensor, GraphTensor> adaptive_windows(const GraphTensor& x, int axis, int count,
                                                     Location location) {
  Graph graph = x.graph();
  const Dim& length = x.shape()[axis];
  if (length % count == 0) {
    Shape shape = x.shape();
    shape[axis] = length / count;
    shape.insert(shape.begin() + axis, count);
    return {reshape(x, shape, location), graph.dim_value(length / count, x.dtype(), location)};
  }
  const GraphTensor size = graph.dim_value(length, DType::i64, location);
  const Operand scaled(Operand(unsqueeze(graph.iota(count, location), 1, location), location) * size,
                       location);
  const Operand first(scaled / count, location);
  const Operand end(Operand(Operand(scaled + size, location) + (count - 1), location) / count, location);
  const Operand places(first + graph.iota(min(ceil_div(length, count) + 1, length), location), location);
  const GraphTensor inside = places < end;
  const GraphTensor taps = gather(x, where(inside, places, 0), axis, location);
  return {where(with_trailing_axes(inside, x.rank() - axis - 1, location), {taps, location}, 0),
          cast(squeeze(end - first, 1, location), x.dtype(), location)};
}

}  // namespace

GraphTensor conv(const GraphTensor& x, const GraphTensor& weight, const ConvOptions& options,
                 Location location) {
  std::vector types{x.type(), weight.type()};
  if (options.bias) types.push_back(options.bias->type());
  Call call("conv", x, std::move(types), location);
  if (call.common_dtype() == DType::boolean)
    call.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");
  if (weight.rank() != x.rank())
    call.fail(ErrorCode::shape_mismatch, "the weight must be [features, channels / groups, kernel...]");
  if (options.groups < 1) call.fail(ErrorCode::invalid_argument, "there must be at least one group");
  const std::vector<int> padding = call.per_axis("padding", options.padding, 0);
  const ir::Conv op{call.per_axis("stride", options.stride, 1),
                    call.per_axis("dilation", options.dilation, 1), Shape(padding.begin(), padding.end()),
                    Shape(padding.begin(), padding.end()), options.groups};
  const Dim& features = weight.shape()[0];
  const Dim channels = weight.shape()[1] * op.groups;
  call.unify(x.shape()[1], channels,
             fmt::format("the input has {} channels, but the weight takes {}", x.shape()[1], channels));
  call.unify(features % op.groups, 0, fmt::format("the features do not divide into {} groups", op.groups));
  if (options.bias) call.expect_shape(options.bias->shape(), {features}, "the bias must be [features]");
  for (int i = 0; i < call.spatial(); ++i) {
    ir::count_windows(call, x.shape()[i + 2] + 2 * op.before[i], weight.shape()[i + 2], op.strides[i],
                      op.dilations[i]);
  }
  call.finish();

  const GraphTensor image = channels_last(x, location);
  const GraphTensor kernel = move_axis(channels_last(weight, location), 0, x.rank() - 1, location);
  const GraphTensor sums = make_op(op, {image, kernel}, location);
  return channels_first(options.bias ? Operand(sums, location) + *options.bias : sums, location);
}

GraphTensor max_pool(const GraphTensor& x, const PerAxis& size, const PoolOptions& options,
                     Location location) {
  const std::vector<PoolAxis> axes = pool_axes({"max_pool", x, {x.type()}, location}, size, options);
  // A cast to an integer saturates.
  const Tensor least =
      Tensor::scalar(DType::f64, x.dtype() == DType::boolean ? 0 : -HUGE_VAL).cast(x.dtype());
  const GraphTensor fill = x.graph().constant(least, location);
  return channels_first(greatest_taps(windows_of(channels_last(x, location), axes, fill, location), location),
                        location);
}

GraphTensor avg_pool(const GraphTensor& x, const PerAxis& size, const PoolOptions& options,
                     Location location) {
  Call call("avg_pool", x, {x.type()}, location);
  call.expect_float();
  const std::vector<PoolAxis> axes = pool_axes(std::move(call), size, options);
  Graph graph = x.graph();
  const DType wide = arithmetic_dtype(x.dtype());
  std::vector<GraphTensor> counts;
  counts.reserve(axes.size());
  for (const PoolAxis& axis : axes) {
    const Dim& length = x.shape()[axis.windows.axis + 1];
    counts.push_back(counted_taps(graph, axis, length, options.count_padding, wide, location));
  }
  const GraphTensor image = cast(channels_last(x, location), wide, location);
  return average_taps(windows_of(image, axes, graph.scalar(0, wide, location), location), counts, x.dtype(),
                      location);
}

GraphTensor adaptive_avg_pool(const GraphTensor& x, const PerAxis& sizes, Location location) {
  Call call("adaptive_avg_pool", x, {x.type()}, location);
  call.expect_float();
  const std::vector<int> wanted = call.per_axis("output's size", sizes, 1);
  for (int i = 0; i < call.spatial(); ++i)
    call.require_at_most(1, x.shape()[i + 2], "a spatial axis is empty");
  call.finish();

  GraphTensor windows = cast(channels_last(x, location), arithmetic_dtype(x.dtype()), location);
  std::vector<GraphTensor> counts;
  counts.reserve(wanted.size());
  for (int i = 0; i < call.spatial(); ++i) {
    auto [cut, lengths] = adaptive_windows(windows, 2 * i + 1, wanted[i], location);
    windows = std::move(cut);
    counts.push_back(std::move(lengths));
  }
  return average_taps(windows, counts, x.dtype(), location);
}

}  // namespace sinter
