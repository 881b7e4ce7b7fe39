#include "sinter/modules/nn/layers/normalization.hpp"

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/nn/layers/checks.hpp"

namespace sinter::nn {
namespace {

Shape checked_shape(std::string_view layer, const TrailingSizes& trailing, Location location) {
  if (trailing.sizes.empty()) reject_setting(layer, "there is no axis to normalise", location);
  for (const std::int64_t size : trailing.sizes) checked_size(layer, "a size", size, location);
  return to_shape(trailing.sizes);
}

double checked_epsilon(std::string_view layer, double epsilon, Location location) {
  if (epsilon >= 0) return epsilon;
  reject_setting(layer, fmt::format("epsilon must be at least 0, not {}", epsilon), location);
}

int first_axis(const Shape& trailing) { return -static_cast<int>(trailing.size()); }

}  // namespace

LayerNorm::LayerNorm(Graph& graph, const TrailingSizes& sizes, const LayerNormOptions& options,
                     Location location)
    : SameShape(Builtin{"LayerNorm"}),
      shape_(checked_shape("LayerNorm", sizes, location)),
      norm_{.epsilon = checked_epsilon("LayerNorm", options.epsilon, location), .axis = first_axis(shape_)} {
  if (!options.affine) return;
  const DType dtype = checked_dtype("LayerNorm", options.dtype, location);
  norm_.weight = parameter(graph, "weight", init::constant(sizes.sizes, 1, dtype), location);
  if (options.bias) norm_.bias = parameter(graph, "bias", Tensor(dtype, sizes.sizes), location);
}

GraphTensor LayerNorm::forward(const GraphTensor& x) const {
  expect_sizes("LayerNorm", x, norm_.axis, shape_);
  return layer_norm(x, norm_);
}

RMSNorm::RMSNorm(Graph& graph, const TrailingSizes& sizes, const RMSNormOptions& options, Location location)
    : SameShape(Builtin{"RMSNorm"}),
      shape_(checked_shape("RMSNorm", sizes, location)),
      epsilon_(options.epsilon) {
  if (epsilon_) checked_epsilon("RMSNorm", *epsilon_, location);
  if (!options.affine) return;
  const DType dtype = checked_dtype("RMSNorm", options.dtype, location);
  weight_ = parameter(graph, "weight", init::constant(sizes.sizes, 1, dtype), location);
}

GraphTensor RMSNorm::forward(const GraphTensor& x) const {
  expect_sizes("RMSNorm", x, first_axis(shape_), shape_);
  const double gap = x.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon()
                                             : std::numeric_limits<float>::epsilon();
  return rms_norm(x, {.weight = weight_, .epsilon = epsilon_.value_or(gap), .axis = first_axis(shape_)});
}

BatchNorm::BatchNorm(Graph& graph, std::int64_t channels, const BatchNormOptions& options, Location location)
    : SameShape(Builtin{"BatchNorm"}),
      channels_(checked_size("BatchNorm", "the number of channels", channels, location)),
      options_(options) {
  checked_epsilon("BatchNorm", options.epsilon, location);
  if (options.momentum) checked_fraction("BatchNorm", "the momentum", *options.momentum, location);
  const Tensor zeros(checked_dtype("BatchNorm", options.dtype, location), {channels});
  const Tensor ones = init::constant({channels}, 1, options.dtype);
  if (options.affine) {
    weight_ = parameter(graph, "weight", ones, location);
    bias_ = parameter(graph, "bias", zeros, location);
  }
  if (!options.track_running_stats) return;
  running_ = {buffer(graph, "running_mean", zeros, location), buffer(graph, "running_var", ones, location),
              buffer(graph, "num_batches_tracked", Tensor(DType::i64, {}), location)};
}

GraphTensor BatchNorm::forward(const GraphTensor& x) const {
  expect_sizes("BatchNorm", x, 1, {channels_});
  const DType wide = arithmetic_dtype(options_.dtype);
  if (arithmetic_dtype(x.dtype()) != wide)
    reject(ErrorCode::type_mismatch, "BatchNorm", fmt::format("its parameters are {}", options_.dtype), x,
           {});
  Shape channel_shape(x.rank() - 1, 1);
  channel_shape.front() = channels_;
  const auto per_channel = [&](const GraphTensor& vector) {
    return reshape(cast(vector, wide), channel_shape);
  };

  GraphTensor y = cast(x, wide);
  if (training() || !running_) {
    std::vector<int> axes{0};
    for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
    const Dim count = x.dim(0) * element_count(std::span(x.shape()).subspan(2));
    if (count == 1) reject_input("BatchNorm", "a batch's statistics need more than one value a channel", x);
    const GraphTensor centre = mean(y, axes, true);
    y = y - centre;
    const GraphTensor variance = mean(square(y), axes, true);
    y = y * reciprocal(sqrt(variance + options_.epsilon));
    if (running_) track(flatten(centre.detach()), flatten(variance.detach()), count);
  } else {
    y = (y - per_channel(running_->mean)) *
        reciprocal(sqrt(per_channel(running_->variance) + options_.epsilon));
  }
  if (weight_) y = y * per_channel(*weight_) + per_channel(*bias_);
  return cast(y, x.dtype());
}

// A run with fewer than two values a channel has no estimate of the variance, and so leaves the statistics
// alone.
void BatchNorm::track(const GraphTensor& mean, const GraphTensor& variance, const Dim& count) const {
  Graph graph = mean.graph();
  const DType wide = mean.dtype();
  const GraphTensor counts = graph.dim_value(count) > 1;
  const GraphTensor batches = running_->batches.updated() + cast(counts, DType::i64);
  const GraphTensor share =
      options_.momentum ? graph.scalar(*options_.momentum, wide) : reciprocal(cast(batches, wide));
  const auto blend = [&](const GraphTensor& state, const GraphTensor& estimate) {
    const GraphTensor old = state.updated();
    state.update(where(counts, cast(cast(old, wide) * (1 - share) + estimate * share, old.dtype()), old));
  };
  blend(running_->mean, mean);
  blend(running_->variance, variance * (graph.dim_value(count, wide) / graph.dim_value(count - 1, wide)));
  running_->batches.update(batches);
}

}  // namespace sinter::nn
