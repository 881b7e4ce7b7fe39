// Convolution, its transpose, and the folding of columns into an image.
#include "sinter/graph/graph_state.hpp"
#include "sinter/modules/onnx/operators/images.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

Results import_conv(Call& call) {
  return channels_first(add_bias(call, 2, convolve(call, call.input(0), call.input(1))));
}

// Output `q * stride + p` of a transposed convolution is the sum of `x[q - j] * w[j * stride + p]` over j. So
// each phase p is a plain convolution, and none multiplies the zeros between strided inputs. This turns the
// weight [channels, width, kernel...] into theirs, [taps..., channels / groups, groups * phases * width].
GraphTensor phase_weight(GraphTensor weight, const Sliding& sliding, int groups) {
  const Dim depth = weight.dim(0) / groups;
  Dim features = weight.dim(1) * groups;
  Shape cut{groups, depth, weight.dim(1)};
  Shape taps;
  std::vector<int> order;
  std::vector<int> phase_axes;
  for (int i = 0; i < sliding.rank(); ++i) {
    const int stride = sliding.strides[i];
    taps.push_back(ceil_div(sliding.reach(i), stride));
    const ir::Pad spread{i + 2, 0, taps.back() * stride, sliding.dilations[i]};
    if (spread.size != sliding.kernel[i])
      weight = make_op(spread, {weight, weight.graph().scalar(0, weight.dtype())}, {});
    cut.insert(cut.end(), {taps.back(), stride});
    order.push_back(2 * i + 3);
    phase_axes.push_back(2 * i + 4);
    features = features * stride;
  }
  weight = reshape(weight, cut);
  for (const int axis : order) weight = flip(weight, axis);
  order.insert(order.end(), {1, 0});
  order.insert(order.end(), phase_axes.begin(), phase_axes.end());
  order.push_back(2);
  return reshape(permute(weight, order), joined({taps, {depth, features}}));
}

// The transposed convolution with the channels last, before any padding is taken off. It may end in zeros.
GraphTensor spread_image(const GraphTensor& x, const GraphTensor& weight, const Sliding& sliding,
                         int groups) {
  const int rank = sliding.rank();
  const GraphTensor kernel = phase_weight(weight, sliding, groups);
  Shape overlap(rank);
  for (int i = 0; i < rank; ++i) overlap[i] = kernel.dim(i) - 1;
  const std::vector<int> units(rank, 1);
  const GraphTensor phases =
      make_op(ir::Conv{units, units, overlap, overlap, groups}, {channels_last(x), kernel}, {});

  const Shape places(phases.shape().begin(), phases.shape().end() - 1);
  const Shape strides(sliding.strides.begin(), sliding.strides.end());
  std::vector<int> order{0};
  Shape image{x.dim(0)};
  for (int i = 0; i < rank; ++i) {
    order.insert(order.end(), {i + 1, rank + i + 2});
    image.push_back(places[i + 1] * strides[i]);
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  image.push_back(weight.dim(1) * groups);
  return reshape(permute(reshape(phases, joined({places, {groups}, strides, {weight.dim(1)}})), order),
                 image);
}

Results import_conv_transpose(Call& call) {
  const GraphTensor x = call.input(0);
  const Shape space = space_of(x);
  Sliding sliding = weight_sliding(call, x, call.input(1));
  const AutoPad mode = read_auto_pad(call);
  const std::vector<int> extra = per_axis(call, "output_padding", space.size(), 0);
  Extents wanted = call.integers("output_shape").value_or(Extents{});
  if (std::ssize(wanted) == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && (wanted.size() != space.size() || std::ranges::min(wanted) < 0))
    reject("output_shape does not suit {}", x.type());

  const GraphTensor image = spread_image(x, call.input(1), sliding, read_count(call, "group"));
  std::vector<Padding> padding(space.size() + 1);
  for (int i = 0; i < sliding.rank(); ++i) {
    const Dim whole = (space[i] - 1) * sliding.strides[i] + sliding.reach(i) + extra[i];
    Dim length = whole - sliding.before[i] - sliding.after[i];
    if (mode != AutoPad::none) length = mode == AutoPad::valid ? whole : space[i] * sliding.strides[i];
    if (!wanted.empty()) length = wanted[i];
    if (mode != AutoPad::none || !wanted.empty()) sliding.split_padding(i, whole - length, mode);
    padding[i] = {-sliding.before[i], sliding.before[i] + length - image.dim(i + 1)};
  }
  return channels_first(add_bias(call, 2, pad(image, padding)));
}

// Each element of the columns is added to its place in the padded image.
Results import_col2im(Call& call) {
  Graph& graph = call.graph();
  const GraphTensor columns = call.input(0);
  const Shape space = call.input_dims(1);
  const Sliding sliding(call, call.input_dims(2));
  const int rank = sliding.rank();
  if (columns.rank() != 3 || std::ssize(space) != rank || element_count(sliding.kernel) == 0)
    reject("{} is not blocks of {} from {}", columns.type(), to_string(sliding.kernel), to_string(space));
  GraphTensor places = graph.scalar(0, DType::i64);
  Shape padded(rank);
  std::vector<Padding> padding(rank);
  for (int i = 0; i < rank; ++i) {
    padded[i] = sliding.padded(i, space[i]);
    padding[i] = {-sliding.before[i], -sliding.after[i]};
    places = places * graph.dim_value(padded[i]) +
             along(graph.iota(sliding.kernel[i]) * sliding.dilations[i], i, 2 * rank) +
             along(graph.iota(sliding.count(i, space[i])) * sliding.strides[i], rank + i, 2 * rank);
  }
  const Shape planes{columns.dim(0), columns.dim(1) / element_count(sliding.kernel)};
  const GraphTensor sums =
      scatter(zeros(graph, joined({planes, {element_count(padded)}}), columns.dtype()), flatten(places),
              reshape(columns, joined({planes, {element_count(places.shape())}})), 2, ScatterMode::add);
  return pad(reshape(sums, joined({planes, padded})), padding);
}

constexpr auto table = std::to_array<Operator>({
    {"Conv", 1, import_conv},
    {"ConvTranspose", 1, import_conv_transpose},
    {"Col2Im", 18, import_col2im},
});

}  // namespace

std::span<const Operator> convolution_operators() { return table; }

}  // namespace sinter::onnx
