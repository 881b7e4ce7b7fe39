// Operators that change an image's size. Resizing takes one axis at a time. Its places and weights are f64
// vectors along that axis, which fold into constants where the sizes are fixed.
#include <cmath>
#include <numeric>

#include "sinter/modules/onnx/operators/images.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// A scale of a symbolic size must be a fraction with at most this denominator.
constexpr std::int64_t largest_denominator = 4096;
// A product that falls short of a whole number by at most this share rounds up to it in f32.
constexpr double harmless_shortfall = 0x1p-25;
// Beyond this, a float no longer tells one length from the next.
constexpr double largest_scaled_length = 1 << 24;
// Up to this many taps are added one by one, which fuses with what follows. More are a reduction.
constexpr std::int64_t most_unrolled_taps = 4;

enum class Mode { nearest, linear, cubic };
enum class Transform { half_pixel, symmetric, pytorch, align_corners, asymmetric, pixel_centres, crop };
enum class Rounding { prefer_floor, prefer_ceil, floor, ceil, by_direction };
enum class Aspect { stretch, not_larger, not_smaller };

// The defaults are what Upsample does, and Resize in opset 10.
struct Method {
  Mode mode = Mode::nearest;
  Transform transform = Transform::asymmetric;
  Rounding rounding = Rounding::by_direction;
  double cubic_slope = 0;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;
};

// What happens to one axis.
struct Stretch {
  int axis = 0;
  Dim from;
  Dim to;
  std::optional<double> scale;  // by default to / from
  double start = 0;             // the cropped region, as shares of the axis
  double end = 1;

  bool is_multiple(const Dim& factor) const {
    return factor.is_static() && to == from * factor &&
           (!scale || *scale == static_cast<double>(factor.value()));
  }
};

// The place in the input of each element of the output.
GraphTensor source_places(Graph& graph, const Stretch& stretch, Transform transform) {
  const GraphTensor i = cast(graph.iota(stretch.to), DType::f64);
  const GraphTensor from = graph.dim_value(stretch.from, DType::f64);
  const GraphTensor to = graph.dim_value(stretch.to, DType::f64);
  const auto unscaled = [&](const GraphTensor& x) {
    return stretch.scale ? x / *stretch.scale : x * from / to;
  };
  switch (transform) {
    case Transform::half_pixel: return unscaled(i + 0.5) - 0.5;
    case Transform::symmetric: return (from - unscaled(to)) / 2 + unscaled(i + 0.5) - 0.5;
    case Transform::pytorch: return where(to > 1, unscaled(i + 0.5) - 0.5, 0);
    case Transform::align_corners: return i * (from - 1) / maximum(to - 1, 1);
    case Transform::asymmetric: return unscaled(i);
    case Transform::pixel_centres: return unscaled(i + 0.5);
    case Transform::crop: break;
  }
  const GraphTensor share = where(to > 1, i / maximum(to - 1, 1), 0.5);
  return (share * (stretch.end - stretch.start) + stretch.start) * (from - 1);
}

GraphTensor clamped_indices(const GraphTensor& places, const Dim& length) {
  return clip(cast(places, DType::i64), 0, places.graph().dim_value(length - 1));
}

GraphTensor nearest_places(const GraphTensor& places, const Stretch& stretch, Rounding rounding) {
  // Scales are f32, so 3 / 0.6 falls short of 5 in any wider type.
  const GraphTensor x = cast(places, DType::f32);
  switch (rounding) {
    case Rounding::prefer_floor: return ceil(x - 0.5);
    case Rounding::prefer_ceil: return floor(x + 0.5);
    case Rounding::floor: return floor(x);
    case Rounding::ceil: return ceil(x);
    case Rounding::by_direction: break;
  }
  return stretch.scale.value_or(1) < 1 ? ceil(x) : floor(x);
}

// Whether enlarging by a whole factor repeats each element that often.
bool repeats_elements(const Method& method) {
  if (method.mode != Mode::nearest) return false;
  if (method.rounding == Rounding::floor || method.rounding == Rounding::by_direction)
    return method.transform == Transform::asymmetric || method.transform == Transform::pixel_centres;
  return method.rounding != Rounding::ceil &&
         (method.transform == Transform::half_pixel || method.transform == Transform::symmetric ||
          method.transform == Transform::pytorch);
}

GraphTensor repeated(const GraphTensor& x, int axis, const Dim& factor) {
  Shape copies = x.shape();
  copies.insert(copies.begin() + axis + 1, factor);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * factor;
  return reshape(broadcast_to(unsqueeze(x, axis + 1), copies), merged);
}

// The elements that each output is a weighted sum of. Both are [outputs, taps].
struct Filter {
  GraphTensor indices;
  GraphTensor weights;
};

Filter make_filter(const GraphTensor& places, const Stretch& stretch, const Method& method) {
  Graph graph = places.graph();
  const GraphTensor from = graph.dim_value(stretch.from, DType::f64);
  const int support = method.mode == Mode::cubic ? 2 : 1;
  Dim radius = support;
  GraphTensor scale = graph.scalar(1, DType::f64);
  // Against aliasing, the filter widens as much as the axis shrinks.
  if (method.antialias && stretch.scale) {
    radius = static_cast<std::int64_t>(std::ceil(support / std::min(*stretch.scale, 1.0)));
    scale = minimum(scale, *stretch.scale);
  } else if (method.antialias) {
    radius = max(ceil_div(stretch.from * support, max(stretch.to, 1)), support);
    scale = minimum(scale, graph.dim_value(stretch.to, DType::f64) / from);
  }
  const GraphTensor centres = unsqueeze(places, 1);
  const GraphTensor taps =
      floor(centres) + cast(graph.iota(2 * radius) - graph.dim_value(radius - 1), DType::f64);
  const GraphTensor distance = (taps - centres) * scale;
  GraphTensor weights =
      method.mode == Mode::cubic ? cubic_weight(distance, method.cubic_slope) : relu(1 - abs(distance));
  if (method.exclude_outside) weights = where((taps >= 0) & (taps < from), weights, 0);
  if (method.exclude_outside || method.antialias) weights = weights / sum(weights, 1, true);
  return {clamped_indices(taps, stretch.from), weights};
}

GraphTensor filtered(const GraphTensor& x, int axis, const Filter& filter) {
  const GraphTensor weights = cast(filter.weights, x.dtype());
  const Dim taps = weights.dim(1);
  if (!taps.is_static() || taps.value() > most_unrolled_taps) {
    const Shape spread = joined({weights.shape(), Shape(x.rank() - axis - 1, 1)});
    return sum(gather(x, filter.indices, axis) * reshape(weights, spread), axis + 1);
  }
  const auto term = [&](std::int64_t tap) {
    const Range column{tap, tap + 1};
    return gather(x, squeeze(slice(filter.indices, 1, column), 1), axis) *
           along(slice(weights, 1, column), axis, x.rank());
  };
  GraphTensor total = term(0);
  for (std::int64_t tap = 1; tap < taps.value(); ++tap) total = total + term(tap);
  return total;
}

GraphTensor resize_axis(const GraphTensor& x, const Stretch& stretch, const Method& method) {
  if (stretch.from == 0) reject("axis {} is empty", stretch.axis);
  const Dim factor = stretch.to / stretch.from;
  if (repeats_elements(method) && stretch.is_multiple(factor)) return repeated(x, stretch.axis, factor);
  Graph graph = x.graph();
  const GraphTensor places = source_places(graph, stretch, method.transform);
  GraphTensor y =
      method.mode == Mode::nearest
          ? gather(x, clamped_indices(nearest_places(places, stretch, method.rounding), stretch.from),
                   stretch.axis)
          : filtered(x, stretch.axis, make_filter(places, stretch, method));
  if (method.transform != Transform::crop) return y;
  const GraphTensor inside = (places >= 0) & (places <= graph.dim_value(stretch.from - 1, DType::f64));
  return where(along(inside, stretch.axis, x.rank()), y,
               cast(graph.scalar(method.extrapolation, DType::f64), y.dtype()));
}

GraphTensor resize(const GraphTensor& x, std::vector<Stretch> stretches, const Method& method) {
  std::erase_if(stretches, [](const Stretch& s) { return s.is_multiple(1) && s.start == 0 && s.end == 1; });
  if (stretches.empty()) return x;
  const bool is_image = std::ranges::all_of(stretches, [](const Stretch& s) { return s.axis >= 2; });
  const bool blends = method.mode != Mode::nearest;
  GraphTensor y = is_image ? channels_last(x) : x;
  if (blends)
    y = is_float(x.dtype()) ? widened(y) : cast(y, size_of(x.dtype()) > 2 ? DType::f64 : DType::f32);
  for (Stretch& stretch : stretches) {
    if (is_image) --stretch.axis;
    y = resize_axis(y, stretch, method);
  }
  y = cast(blends && !is_float(x.dtype()) ? round(y) : y, x.dtype());
  return is_image ? channels_first(y) : y;
}

// The product in f32, rounded down. A scale such as 0.7 counts as that fraction, which suits a symbolic size.
// One such as 1.3 cannot: its f32 is so far below that it takes 90 to 116.
Dim scaled_length(const Dim& length, float scale) {
  if (!(scale > 0) || !std::isfinite(scale)) reject("a scale is {}", scale);
  if (scale > largest_scaled_length || scale < 1 / largest_scaled_length) refuse("a scale of {}", scale);
  for (std::int64_t denominator = 1; denominator <= largest_denominator; ++denominator) {
    const double numerator = std::round(scale * static_cast<double>(denominator));
    const double fraction = numerator / static_cast<double>(denominator);
    if (static_cast<float>(fraction) == scale && fraction - scale <= fraction * harmless_shortfall)
      return length * static_cast<std::int64_t>(numerator) / denominator;
  }
  if (!length.is_static()) refuse("a scale of {} on a symbolic size (--dim fixes a size)", scale);
  const float product = static_cast<float>(length.value()) * scale;
  if (product > largest_scaled_length) refuse("a scale of {} on a size of {}", scale, length);
  return static_cast<std::int64_t>(product);
}

// One for each axis that the attribute `axes` lists, or for all.
std::vector<Stretch> listed_axes(Call& call) {
  const GraphTensor x = call.input(0);
  Extents all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Stretch> stretches;
  for (const int axis : to_axes(call.opset() < 18 ? all : call.integers("axes").value_or(all), x.rank()))
    stretches.push_back({axis, x.dim(axis), x.dim(axis)});
  return stretches;
}

void apply_scales(std::vector<Stretch>& stretches, const Tensor& scales) {
  if (scales.size() != std::ssize(stretches))
    reject("there are {} scales for {} axes", scales.size(), stretches.size());
  for (std::int64_t i = 0; i < scales.size(); ++i) {
    stretches[i].scale = scales.as_double(i);
    stretches[i].to = scaled_length(stretches[i].from, static_cast<float>(scales.as_double(i)));
  }
}

void apply_sizes(std::vector<Stretch>& stretches, const Shape& sizes) {
  if (sizes.size() != stretches.size())
    reject("there are {} sizes for {} axes", sizes.size(), stretches.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (provably_at_most(sizes[i], -1)) reject("a size is {}", sizes[i]);
    stretches[i].to = sizes[i];
  }
}

// Gives all axes the least or the greatest of their scales.
void keep_aspect(std::vector<Stretch>& stretches, Aspect aspect) {
  std::vector<double> scales;
  scales.reserve(stretches.size());
  for (const Stretch& stretch : stretches) {
    if (!is_static({stretch.from, stretch.to}))
      refuse("keep_aspect_ratio_policy on symbolic sizes (--dim fixes a size)");
    if (stretch.from == 0 || stretch.to == 0) reject("an empty image has no aspect ratio");
    scales.push_back(static_cast<double>(stretch.to.value()) / static_cast<double>(stretch.from.value()));
  }
  for (Stretch& stretch : stretches) {
    stretch.scale = aspect == Aspect::not_larger ? std::ranges::min(scales) : std::ranges::max(scales);
    stretch.to = std::llround(*stretch.scale * static_cast<double>(stretch.from.value()));
  }
}

void apply_region(std::vector<Stretch>& stretches, const Tensor& region) {
  const std::int64_t count = std::ssize(stretches);
  if (region.size() != 2 * count) reject("roi has {} entries for {} axes", region.size(), count);
  for (std::int64_t i = 0; i < count; ++i) {
    stretches[i].start = region.as_double(i);
    stretches[i].end = region.as_double(count + i);
  }
}

// ONNX 1.21 aligns the corners of the length before it is rounded down, and later releases those of the
// result.
void check_whole_lengths(const std::vector<Stretch>& stretches) {
  for (const Stretch& stretch : stretches) {
    if (!stretch.from.is_static()) continue;
    const double length = static_cast<double>(stretch.from.value()) * stretch.scale.value_or(1);
    if (static_cast<float>(length) != static_cast<float>(stretch.to.value()))
      refuse("align_corners and a scale that gives a fractional length (give sizes instead)");
  }
}

Method read_method(Call& call) {
  return {
      choice<Mode>(call, "mode", {"nearest", "linear", "cubic"}),
      choice<Transform>(call, "coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      choice<Rounding>(call, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.real("cubic_coeff_a").value_or(-0.75),
      call.flag("exclude_outside"),
      call.opset() >= 18 && call.flag("antialias"),
      call.real("extrapolation_value").value_or(0)};
}

Results import_upsample(Call& call) {
  std::vector<Stretch> stretches = listed_axes(call);
  if (call.opset() < 9) {
    const std::vector<float> scales = call.reals("scales").value_or(std::vector<float>{});
    apply_scales(stretches, Tensor::of({std::ssize(scales)}, scales));
  } else {
    apply_scales(stretches, call.input_value(1));
  }
  return resize(call.input(0), stretches, {.mode = choice<Mode>(call, "mode", {"nearest", "linear"})});
}

Results import_resize(Call& call) {
  // An empty tensor stands for an input that is left out.
  const auto is_given = [&](int index) {
    return call.has_input(index) && element_count(call.input(index).shape()) != 0;
  };
  const Method method = read_method(call);
  const auto aspect =
      choice<Aspect>(call, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<Stretch> stretches = listed_axes(call);
  if (is_given(2) == is_given(3)) reject("it needs either scales or sizes");
  if (is_given(2)) {
    // The specification sizes the result by the region, and its reference implementation does not.
    if (method.transform == Transform::crop) refuse("tf_crop_and_resize by scales");
    apply_scales(stretches, call.input_value(2));
    if (method.transform == Transform::align_corners) check_whole_lengths(stretches);
  } else {
    apply_sizes(stretches, call.input_dims(3));
    if (aspect != Aspect::stretch) keep_aspect(stretches, aspect);
  }
  if (is_given(1) && method.transform == Transform::crop) apply_region(stretches, call.input_value(1));
  return resize(call.input(0), stretches, method);
}

Results import_center_crop_pad(Call& call) {
  std::vector<Stretch> stretches = listed_axes(call);
  apply_sizes(stretches, call.input_dims(1));
  std::vector<Padding> padding(call.input(0).rank());
  for (const Stretch& stretch : stretches) {
    const Dim growth = stretch.to - stretch.from;
    const Dim before = max(growth, 0) / 2 - max(-growth, 0) / 2;
    padding[stretch.axis] = {before, growth - before};
  }
  return pad(call.input(0), padding);
}

constexpr auto table = std::to_array<Operator>({
    {"Upsample", 7, import_upsample},
    {"Resize", 10, import_upsample},
    {"Resize", 11, import_resize,
     "tf_crop_and_resize takes sizes, not scales. keep_aspect_ratio_policy needs fixed sizes. "
     "With align_corners, a scale must take a fixed size to a whole number. A scale of a symbolic size must "
     "act in f32 as a simple fraction does: 0.7 and 1.5 do, but 1.3 takes 90 to 116."},
    {"CenterCropPad", 18, import_center_crop_pad},
});

}  // namespace

std::span<const Operator> resize_operators() { return table; }

}  // namespace sinter::onnx
