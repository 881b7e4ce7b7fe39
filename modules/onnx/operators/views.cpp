// Operators that rearrange, repeat, cut, pad and join tensors.
#include <numeric>

#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// A symbolic size that turns out to be 0 should copy the input's, which no Dim can do and stay simple. Beside
// a -1, that would give a valid result of another shape, so such a run is refused.
void refuse_late_zeros(const GraphTensor& x, const Shape& shape) {
  if (std::ranges::count(shape, Dim(-1)) == 0) return;
  for (int axis = 0; axis < std::min<int>(x.rank(), std::ssize(shape)); ++axis) {
    const Dim& size = shape[axis];
    const Dim least = min(x.dim(axis), 1);
    if (size.is_static() || provably_at_most(x.dim(axis), size) || provably_at_most(least, size)) continue;
    GraphState::of(x).graph.require(
        {least, Requirement::Relation::at_most, size,
         fmt::format(
             "a Reshape of {} to {} takes a 0 on axis {} for the input's size, which needs fixed sizes",
             x.type(), to_string(shape), axis)});
  }
}

Results import_reshape(Call& call) {
  const GraphTensor x = call.input(0);
  const bool zero_copies = call.opset() < 14 || !call.flag("allowzero");
  Shape shape = call.input_dims(1);
  for (int axis = 0; zero_copies && axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.shape()[to_axis(axis, x.rank())];
  }
  if (zero_copies) refuse_late_zeros(x, shape);
  return reshape(x, std::move(shape));
}

Results import_flatten(Call& call) {
  const GraphTensor x = call.input(0);
  const std::int64_t axis = call.integer("axis").value_or(1);
  const int split = axis == x.rank() ? x.rank() : to_axis(axis, x.rank());
  const std::span<const Dim> shape = x.shape();
  return reshape(x, {element_count(shape.first(split)), element_count(shape.subspan(split))});
}

Results import_transpose(Call& call) {
  const GraphTensor x = call.input(0);
  std::vector<std::int64_t> reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return permute(x, to_axes(call.integers("perm").value_or(reversed), x.rank()));
}

Results import_squeeze(Call& call) {
  const GraphTensor x = call.input(0);
  const std::vector<int> axes = to_axes(call.axes(13).value_or(Extents{}), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& dim = x.shape()[axis];
    if (axes.empty() && !dim.is_static() && dim.bounds().low <= 1) refuse("no axes, on a symbolic size");
    const bool dropped = axes.empty() ? dim == 1 : std::ranges::count(axes, axis) > 0;
    if (dropped && dim.is_static() && dim != 1) reject("axis {} of {} is not of size 1", axis, x.type());
    if (!dropped) shape.push_back(dim);
  }
  return reshape(x, std::move(shape));
}

Results import_unsqueeze(Call& call) {
  const GraphTensor x = call.input(0);
  const std::optional<Extents> listed = call.axes(13);
  if (!listed) reject("it has no axes");
  std::vector<int> axes = to_axes(*listed, x.rank() + static_cast<int>(listed->size()));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

// The tensor and the shape broadcast against each other.
Results import_expand(Call& call) {
  Shape shape = call.input_dims(1);
  const GraphTensor x = ready_to_stretch(call.input(0), shape);
  if (std::ssize(shape) < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int back = 1; back <= x.rank(); ++back) {
    const Dim& own = x.shape().end()[-back];
    Dim& wanted = shape.end()[-back];
    if (wanted == 1 || (own != 1 && own.is_static() && !wanted.is_static())) wanted = own;
  }
  return broadcast_to(x, std::move(shape));
}

// Each repeated axis gains a broadcast axis before it, and then absorbs it.
Results import_tile(Call& call) {
  const GraphTensor x = call.input(0);
  const std::vector<Dim> repeats = call.input_dims(1);
  if (std::ssize(repeats) != x.rank()) reject("it has {} repeats for {}", repeats.size(), x.type());
  Shape spaced;
  Shape stretched;
  Shape tiled;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& dim = x.shape()[axis];
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      stretched.push_back(repeats[axis]);
    }
    spaced.push_back(dim);
    stretched.push_back(dim);
    tiled.push_back(repeats[axis] * dim);
  }
  return reshape(broadcast_to(reshape(x, spaced), stretched), tiled);
}

Results import_concat(Call& call) {
  return concat(call.inputs(), to_axis(call.required_integer("axis"), call.input(0).rank()));
}

std::vector<Dim> split_sizes(Call& call, const Dim& extent) {
  const std::int64_t count = call.output_count();
  if (call.opset() < 13) {
    if (const auto sizes = call.integers("split")) return to_shape(*sizes);
  } else if (call.has_input(1)) {
    return call.input_dims(1);
  }
  if (count == 0) return {};
  if (call.opset() < 18) return std::vector<Dim>(count, extent / count);
  if (call.required_integer("num_outputs") != count) reject("num_outputs is not its {} outputs", count);
  std::vector<Dim> sizes(count, ceil_div(extent, count));
  sizes.back() = extent - sizes.front() * (count - 1);
  return sizes;
}

Results import_split(Call& call) {
  GraphTensor x = call.input(0);
  const int axis = to_axis(call.integer("axis").value_or(0), x.rank());
  const std::vector<Dim> sizes = split_sizes(call, x.shape()[axis]);
  if (std::ssize(sizes) != call.output_count())
    reject("it has {} sizes for {} outputs", sizes.size(), call.output_count());
  Shape whole = x.shape();
  whole[axis] = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  const bool negative = std::ranges::any_of(sizes, [](const Dim& size) { return size.bounds().high < 0; });
  if (negative || (whole[axis].is_static() && x.shape()[axis].is_static() && whole != x.shape()))
    reject("{} does not split into {} on axis {}", x.type(), to_string(sizes), axis);
  x = reshape(x, whole);  // which has each run check a symbolic total
  std::vector<GraphTensor> pieces;
  Dim start = 0;
  for (const Dim& size : sizes) {
    pieces.push_back(slice(x, axis, {start, start + size}));
    start = start + size;
  }
  return pieces;
}

GraphTensor slice_axes(GraphTensor x, const std::vector<Dim>& starts, const std::vector<Dim>& ends,
                       const std::optional<Extents>& listed, const std::optional<Extents>& steps) {
  Extents leading(starts.size());
  std::iota(leading.begin(), leading.end(), 0);
  const std::vector<int> axes = to_axes(listed.value_or(leading), x.rank());
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      (steps && steps->size() != starts.size()))
    reject("its starts, ends, axes and steps differ in length");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Range range{starts[i], ends[i], steps ? (*steps)[i] : 1};
    if (range.step == 0) reject("a step is 0");
    // Going backwards from before the front, ONNX starts at the first element, where Python takes none.
    if (range.step < 0 && starts[i].bounds().low < -1) range.start = max(starts[i], -x.shape()[axes[i]]);
    x = slice(x, axes[i], range);
  }
  return x;
}

Results import_slice_by_attributes(Call& call) {
  const std::optional<Extents> starts = call.integers("starts");
  const std::optional<Extents> ends = call.integers("ends");
  if (!starts || !ends) reject("it needs starts and ends");
  return slice_axes(call.input(0), to_shape(*starts), to_shape(*ends), call.integers("axes"), std::nullopt);
}

Results import_slice(Call& call) {
  const auto list = [&](int index) {
    return call.has_input(index) ? std::optional(call.input_integers(index)) : std::nullopt;
  };
  return slice_axes(call.input(0), call.input_dims(1), call.input_dims(2), list(3), list(4));
}

PadMode pad_mode(Call& call) {
  const std::string_view mode = call.string("mode").value_or("constant");
  if (mode == "constant") return PadMode::constant;
  if (mode == "edge") return PadMode::edge;
  if (mode == "reflect") return PadMode::reflect;
  if (mode != "wrap") reject("there is no mode {}", quote(mode));
  return PadMode::wrap;
}

// `counts` has all the axes' beginnings, and then their ends.
std::vector<Padding> to_padding(const std::vector<Dim>& counts, const std::optional<Extents>& listed,
                                int rank) {
  Extents all(rank);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<int> axes = to_axes(listed.value_or(all), rank);
  if (counts.size() != 2 * axes.size()) reject("it has {} pads for {} axes", counts.size(), axes.size());
  std::vector<Padding> padding(rank);
  for (std::size_t i = 0; i < axes.size(); ++i) padding[axes[i]] = {counts[i], counts[axes.size() + i]};
  return padding;
}

// What negative counts take away is not copied into the padding.
GraphTensor crop_and_pad(const GraphTensor& x, std::vector<Padding> padding, const PadOptions& options) {
  if (options.mode == PadMode::constant) return pad(x, padding, options);
  std::vector<Padding> cropping;
  cropping.reserve(padding.size());
  for (Padding& each : padding) {
    cropping.push_back({min(each.before, 0), min(each.after, 0)});
    each = {max(each.before, 0), max(each.after, 0)};
  }
  return pad(pad(x, cropping), padding, options);
}

Results import_pad_by_attributes(Call& call) {
  const GraphTensor x = call.input(0);
  const std::optional<Extents> counts = call.integers("pads");
  if (!counts) reject("the attribute pads is missing");
  return crop_and_pad(x, to_padding(to_shape(*counts), std::nullopt, x.rank()),
                      {pad_mode(call), call.real("value").value_or(0)});
}

Results import_pad(Call& call) {
  const GraphTensor x = call.input(0);
  const bool has_axes = call.opset() >= 18 && call.has_input(3);
  const std::optional<Extents> axes = has_axes ? std::optional(call.input_integers(3)) : std::nullopt;
  const std::vector<Padding> padding = to_padding(call.input_dims(1), axes, x.rank());
  const PadMode mode = pad_mode(call);
  const std::optional<GraphTensor> fill = call.optional_input(2);
  if (!fill || element_count(fill->shape()) == 0 || mode != PadMode::constant)
    return crop_and_pad(x, padding, {mode});
  const std::optional<Tensor> known = call.input_constant(2);
  if (known && known->size() == 1 && Tensor::scalar(x.dtype(), known->as_double(0)) == known->reshape({}))
    return pad(x, padding, {.value = known->as_double(0)});
  return where(pad(ones(call.graph(), x.shape(), DType::boolean), padding), pad(x, padding),
               reshape(*fill, {}));
}

// An image [batch, channels, height, width], and how blocks of its pixels map to channels.
struct Blocks {
  GraphTensor image;
  Dim size;
  bool channel_first;  // whether a block's pixels make neighbouring channels
};

Blocks read_blocks(Call& call, int mode_since) {
  const GraphTensor x = call.input(0);
  const std::int64_t size = call.required_integer("blocksize");
  if (x.rank() != 4 || size < 1) reject("{} has no blocks of size {}", x.type(), size);
  const std::string_view mode = call.opset() < mode_since ? "DCR" : call.string("mode").value_or("DCR");
  if (mode != "DCR" && mode != "CRD") reject("there is no mode {}", quote(mode));
  return {x, size, mode == "CRD"};
}

Results import_depth_to_space(Call& call) {
  const auto [x, size, channel_first] = read_blocks(call, 11);
  const Dim channels = x.dim(1) / (size * size);
  const GraphTensor spread =
      channel_first
          ? permute(reshape(x, {x.dim(0), channels, size, size, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3})
          : permute(reshape(x, {x.dim(0), size, size, channels, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2});
  return reshape(spread, {x.dim(0), channels, x.dim(2) * size, x.dim(3) * size});
}

Results import_space_to_depth(Call& call) {
  const auto [x, size, channel_first] = read_blocks(call, 28);
  const Dim height = x.dim(2) / size;
  const Dim width = x.dim(3) / size;
  const GraphTensor blocks = reshape(x, {x.dim(0), x.dim(1), height, size, width, size});
  return reshape(
      permute(blocks, channel_first ? std::vector{0, 1, 3, 5, 2, 4} : std::vector{0, 3, 5, 1, 2, 4}),
      {x.dim(0), x.dim(1) * size * size, height, width});
}

constexpr auto table = std::to_array<Operator>({
    {"Reshape", 5, import_reshape},
    {"Flatten", 1, import_flatten},
    {"Transpose", 1, import_transpose},
    {"Squeeze", 1, import_squeeze, "Needs axes if a symbolic size may be 1."},
    {"Unsqueeze", 1, import_unsqueeze},
    {"Expand", 8, import_expand},
    {"Tile", 6, import_tile},
    {"Concat", 4, import_concat},
    {"Split", 2, import_split},
    {"Slice", 1, import_slice_by_attributes},
    {"Slice", 10, import_slice, "Steps must not be symbolic."},
    {"Pad", 2, import_pad_by_attributes},
    {"Pad", 11, import_pad},
    {"DepthToSpace", 1, import_depth_to_space},
    {"SpaceToDepth", 1, import_space_to_depth},
});

}  // namespace

std::span<const Operator> view_operators() { return table; }

}  // namespace sinter::onnx
