// Operators that read an image at places which the model computes.
#include "sinter/modules/onnx/operators/images.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// The number of pixels behind one sample is exponential in the number of axes.
constexpr std::size_t most_sampled_axes = 3;

enum class Mode { linear, nearest, cubic };
enum class Border { zeros, edge, reflection };

GraphTensor pick(const GraphTensor& x, int axis, std::int64_t index) {
  return squeeze(slice(x, axis, {index, index + 1}), axis);
}

// Interpolates in an image, where pixel i lies at place i.
class Sampler {
 public:
  Sampler(const GraphTensor& image, Mode mode, Border border, bool mirror_at_centres = false)
      : space_(space_of(image)),
        pixels_(reshape(channels_last(widened(image)), {image.dim(0) * element_count(space_), image.dim(1)})),
        mode_(mode),
        border_(border),
        mirror_at_centres_(mirror_at_centres) {
    if (space_.size() > most_sampled_axes) refuse("more than {} spatial axes", most_sampled_axes);
    if (!is_float(image.dtype()) && mode != Mode::nearest) refuse("interpolation of {}", image.dtype());
  }

  // `rows` picks from the batch, and `places` has a tensor for each spatial axis. They broadcast together,
  // and the channels follow as a last axis. The recursion fixes one axis after another in `rows`.
  GraphTensor operator()(const GraphTensor& rows, std::span<const GraphTensor> places) const {
    if (places.empty()) return gather(pixels_, rows);
    const GraphTensor& place = places.front();
    const GraphTensor length = place.graph().dim_value(space_[space_.size() - places.size()]);
    const GraphTensor last = cast(length - 1, place.dtype());
    const auto read = [&](const GraphTensor& at) {
      const GraphTensor index = clip(cast(at, DType::i64), 0, length - 1);
      const GraphTensor values = (*this)(rows * length + index, places.subspan(1));
      return border_ == Border::zeros ? where(unsqueeze((at >= 0) & (at <= last), -1), values, 0) : values;
    };
    if (mode_ == Mode::nearest) return read(reflected(round(place), last));
    const auto term = [&](int offset) {
      const GraphTensor distance = place - floor(place) - offset;
      const GraphTensor weight = mode_ == Mode::cubic ? cubic_weight(distance, -0.75) : 1 - abs(distance);
      return read(reflected(floor(place) + offset, last)) * unsqueeze(cast(weight, pixels_.dtype()), -1);
    };
    return mode_ == Mode::cubic ? term(-1) + term(0) + term(1) + term(2) : term(0) + term(1);
  }

 private:
  GraphTensor reflected(const GraphTensor& place, const GraphTensor& last) const {
    if (border_ != Border::reflection) return place;
    const double margin = mirror_at_centres_ ? 0 : 0.5;
    const GraphTensor span = maximum(last + 2 * margin, 1);
    return span - abs(mod(place + margin, span * 2) - span) - margin;
  }

  Shape space_;
  GraphTensor pixels_;  // [batch * space, channels]
  Mode mode_;
  Border border_;
  bool mirror_at_centres_;  // of the outermost pixels, and not at their edges
};

// A grid's last axis lists the coordinates in the reverse of the image's order, each from -1 to 1.
Results import_grid_sample(Call& call) {
  Graph& graph = call.graph();
  const GraphTensor x = call.input(0);
  GraphTensor grid = widened(call.input(1));
  const Shape space = space_of(x);
  const int rank = x.rank() - 2;
  if (grid.rank() != x.rank() || (grid.dim(-1).is_static() && grid.dim(-1) != rank))
    reject("{} is no grid for {}", grid.type(), x.type());
  Shape points = grid.shape();
  points.back() = rank;
  grid = reshape(grid, points);  // so that each run checks a symbolic count of coordinates
  const Mode mode = call.opset() < 20 ? choice<Mode>(call, "mode", {"bilinear", "nearest", "bicubic"})
                                      : choice<Mode>(call, "mode", {"linear", "nearest", "cubic"});
  const bool aligned = call.flag("align_corners");
  const Sampler sample(x, mode, choice<Border>(call, "padding_mode", {"zeros", "border", "reflection"}),
                       aligned);
  std::vector<GraphTensor> places;
  places.reserve(rank);
  for (int i = 0; i < rank; ++i) {
    const GraphTensor shifted = pick(grid, -1, rank - 1 - i) + 1;
    const GraphTensor length = graph.dim_value(space[i], grid.dtype());
    places.push_back(aligned ? shifted / 2 * (length - 1) : (shifted * length - 1) / 2);
  }
  return channels_first(cast(sample(along(graph.iota(x.dim(0)), 0, rank + 1), places), x.dtype()));
}

Results import_affine_grid(Call& call) {
  Graph& graph = call.graph();
  const Shape size = call.input_dims(1);
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank != 2 && rank != 3) reject("size has {} entries, not 4 or 5", size.size());
  const bool aligned = call.flag("align_corners");
  const GraphTensor theta =
      reshape(widened(call.input(0)), joined({{size[0]}, Shape(rank, 1), {rank, rank + 1}}));
  GraphTensor grid = pick(theta, -1, rank);
  for (int i = 0; i < rank; ++i) {
    const GraphTensor length = graph.dim_value(size[i + 2], theta.dtype());
    const GraphTensor centred = cast(graph.iota(size[i + 2]), theta.dtype()) * 2 - (length - 1);
    const GraphTensor coordinate = centred / (aligned ? maximum(length - 1, 1) : length);
    grid = grid + along(coordinate, i + 1, rank + 2) * pick(theta, -1, rank - 1 - i);
  }
  return cast(grid, call.input(0).dtype());
}

Results import_roi_align(Call& call) {
  Graph& graph = call.graph();
  const GraphTensor x = call.input(0);
  if (x.rank() != 4) reject("{} does not have four axes", x.type());
  if (call.string("mode").value_or("avg") != "avg") refuse("a mode other than avg");
  if (call.integer("sampling_ratio").value_or(0) <= 0) refuse("a sampling_ratio that depends on each region");
  const std::int64_t ratio = read_count(call, "sampling_ratio");
  const bool shifted = call.opset() >= 16 && choice<int>(call, "coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == 0;
  const Dim regions = call.input(1).dim(0);
  const GraphTensor corners =
      reshape(widened(call.input(1)), {regions, 1, 1, 1, 1, 4}) * call.real("spatial_scale").value_or(1) -
      (shifted ? 0.5 : 0);

  // The samples are [regions, rows, samples, columns, samples].
  std::vector<GraphTensor> places;
  GraphTensor inside = graph.scalar(1, DType::boolean);
  for (const int i : {0, 1}) {
    const std::int64_t bins = read_count(call, i == 0 ? "output_height" : "output_width");
    const GraphTensor start = pick(corners, -1, 1 - i);
    const GraphTensor extent = pick(corners, -1, 3 - i) - start;
    const GraphTensor shares = (cast(graph.iota(bins * ratio), start.dtype()) + 0.5) / (bins * ratio);
    const GraphTensor place = start + (shifted ? extent : maximum(extent, 1)) *
                                          reshape(shares, joined({{bins, ratio}, Shape(i == 0 ? 2 : 0, 1)}));
    inside = inside & (place >= -1) & (place <= graph.dim_value(x.dim(i + 2), place.dtype()));
    places.push_back(place);
  }
  const GraphTensor samples = Sampler(x, Mode::linear, Border::edge)(
      reshape(cast(call.input(2), DType::i64), {regions, 1, 1, 1, 1}), places);
  return channels_first(cast(mean(where(unsqueeze(inside, -1), samples, 0), {2, 4}), x.dtype()));
}

// Samples each window's taps at their shifted places, and multiplies those columns by the weight.
Results import_deform_conv(Call& call) {
  Graph& graph = call.graph();
  const GraphTensor x = call.input(0);
  const GraphTensor weight = widened(call.input(1));
  const Shape space = space_of(x);
  const Sliding sliding = weight_sliding(call, x, weight);
  const int rank = sliding.rank();
  const int groups = read_count(call, "group");
  const int offset_groups = read_count(call, "offset_group");
  const Dim planes = x.dim(0) * offset_groups;
  const Dim depth = x.dim(1) / offset_groups;
  Shape counts(rank);
  for (int i = 0; i < rank; ++i) counts[i] = sliding.count(i, space[i]);

  // The samples are [planes, kernel..., counts...].
  const GraphTensor offsets =
      reshape(widened(call.input(2)), joined({{planes}, sliding.kernel, {rank}, counts}));
  std::vector<GraphTensor> places;
  places.reserve(rank);
  for (int i = 0; i < rank; ++i) {
    const GraphTensor regular = along(graph.iota(sliding.kernel[i]) * sliding.dilations[i], i, 2 * rank) +
                                along(graph.iota(counts[i]) * sliding.strides[i], rank + i, 2 * rank) -
                                graph.dim_value(sliding.before[i]);
    places.push_back(cast(regular, offsets.dtype()) + pick(offsets, rank + 1, i));
  }
  const Sampler sample(reshape(x, joined({{planes, depth}, space})), Mode::linear, Border::zeros);
  GraphTensor samples = sample(along(graph.iota(planes), 0, 2 * rank + 1), places);
  if (call.has_input(4))
    samples = samples * reshape(widened(call.input(4)), joined({{planes}, sliding.kernel, counts, {1}}));

  const Dim inner = weight.dim(1) * element_count(sliding.kernel);
  const GraphTensor columns =
      reshape(channels_first(samples), {x.dim(0), groups, inner, element_count(counts)});
  const GraphTensor sums = matmul(reshape(weight, {groups, weight.dim(0) / groups, inner}), columns);
  const GraphTensor y = cast(reshape(sums, joined({{x.dim(0), weight.dim(0)}, counts})), x.dtype());
  return channels_first(add_bias(call, 3, channels_last(y)));
}

constexpr auto table = std::to_array<Operator>({
    {"GridSample", 16, import_grid_sample, "At most 3 spatial axes. Integers take the mode nearest."},
    {"AffineGrid", 20, import_affine_grid},
    {"RoiAlign", 10, import_roi_align, "The mode is avg, and sampling_ratio is positive."},
    {"DeformConv", 19, import_deform_conv, "At most 3 spatial axes."},
});

}  // namespace

std::span<const Operator> sampling_operators() { return table; }

}  // namespace sinter::onnx
