// Bounds on convolution, which is a matrix product of windows.
#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/tests/support/bounds/analysis.hpp"

namespace sinter::test {
namespace {

// Along one axis, the most by which the transforms multiply a term's magnitude. The `cpu_convolution` suite
// checks it against each filter's matrices.
constexpr double winograd_gain = 16;
// Beside those of the sum over channels: of the weight, and up to four in each of the other four transforms.
constexpr double winograd_roundings = 17;

// The convolutions that docs/numerics.md lets take Winograd's algorithm.
bool may_take_winograd(const Step& step) {
  const ir::Conv& conv = *step.node.as<ir::Conv>();
  const Extents& weight = step[1].value.extents();
  const std::span<const std::int64_t> kernel = std::span(weight).first(weight.size() - 2);
  const auto is_one = [](int each) { return each == 1; };
  return step.result.dtype() != DType::f64 && kernel.size() <= 2 && std::ranges::max(kernel) <= 5 &&
         std::ranges::max(kernel) > 1 && std::ranges::all_of(conv.strides, is_one) &&
         std::ranges::all_of(conv.dilations, is_one) &&
         std::min(weight.end()[-2], weight.back() / conv.groups) >= 16;
}

double magnitude_or_nan(const Bound& bound) { return bound.is_finite() ? bound.magnitude() : NAN; }

// For each image and feature, the sum over the weights of each one's magnitude times its channel's largest.
std::vector<double> largest_masses(const Step& step) {
  const Extents& weight = step[1].value.extents();
  const std::int64_t images = step.result.extents().front();
  const std::int64_t channels = step[0].value.extents().back();
  const std::int64_t depth = weight.end()[-2];
  const std::int64_t features = weight.back();
  std::vector<double> largest(images * channels);
  for (std::int64_t i = 0; i < step[0].value.size(); ++i) {
    double& entry = largest[i / (step[0].value.size() / images) * channels + i % channels];
    entry = ir::scalar::maximum(entry, magnitude_or_nan(step[0].bounds[i]));
  }
  std::vector<double> masses(images * features);
  const std::int64_t width = features / step.node.as<ir::Conv>()->groups;
  for (std::int64_t i = 0; i < step[1].value.size(); ++i) {
    const std::int64_t channel = i % features / width * depth + i / features % depth;
    for (std::int64_t image = 0; image < images; ++image)
      masses[image * features + i % features] +=
          magnitude_or_nan(step[1].bounds[i]) * largest[image * channels + channel];
  }
  return masses;
}

// The transforms mix a pixel with its neighbours beyond the window, whose terms cancel only to rounding.
void admit_winograd(const Step& step, std::vector<Bound>& bounds) {
  const Extents& weight = step[1].value.extents();
  double gain = 1;
  for (const std::int64_t taps : std::span(weight).first(weight.size() - 2))
    gain *= taps > 1 ? winograd_gain : 1;
  const Precision precision(DType::f32);
  const double roundings = static_cast<double>(weight.end()[-2]) + winograd_roundings;
  const std::vector<double> masses = largest_masses(step);
  const std::int64_t images = step.result.extents().front();
  for (std::int64_t i = 0; i < std::ssize(bounds); ++i) {
    if (!bounds[i].known || bounds[i].is_nan()) continue;
    const double mass = gain * masses[i / (std::ssize(bounds) / images) * weight.back() + i % weight.back()];
    const double radius =
        std::expm1(roundings * precision.roundoff) * mass + roundings * gain * precision.least;
    bounds[i] = mass < precision.greatest ? held_in(widened(bounds[i], radius, radius), step.result.dtype())
                                          : Bound::unknown();
  }
}

}  // namespace

std::vector<Bound> bound_convolution(const Step& step) {
  const Extents& weight = step[1].value.extents();
  std::vector<Bound> bounds = bound_matmul(step, element_count(std::span(weight).first(weight.size() - 1)));
  if (!is_float(step.result.dtype())) return bounds;
  if (may_take_winograd(step)) admit_winograd(step, bounds);

  // A kernel may skip the padding or multiply its zeros, which differ where a weight is not finite.
  const auto features = static_cast<std::size_t>(weight.back());
  std::vector<bool> spoilt(features);
  for (std::size_t i = 0; i < step[1].bounds.size(); ++i) {
    if (!step[1].bounds[i].is_finite()) spoilt[i % features] = true;
  }
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (spoilt[i % features]) bounds[i] = Bound::unknown();
  }
  return bounds;
}

}  // namespace sinter::test
