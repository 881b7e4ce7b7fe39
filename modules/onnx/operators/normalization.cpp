// The normalisations.
#include <numeric>

#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Each channel of an LRN's window is a node. Networks use 5.
constexpr std::int64_t widest_window = 256;

double epsilon_of(Call& call) { return call.real("epsilon").value_or(1e-5F); }

DType stash_dtype(Call& call) { return dtype_attribute(call, "stash_type", DType::f32); }

std::vector<int> axes_from(int first, const GraphTensor& x) {
  std::vector<int> axes(x.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// Input 0, which is [batch, channels, ...].
GraphTensor channelled_input(Call& call) {
  const GraphTensor x = call.input(0);
  if (x.rank() < 2) reject("{} has no channels", x.type());
  return widened(x);
}

// Input `index` in x's dtype, with its first axis lined up with x's second.
GraphTensor per_channel(Call& call, int index, const GraphTensor& x) {
  const GraphTensor values = call.input(index);
  if (values.rank() < 1 || values.rank() >= x.rank())
    reject("{} does not describe the channels of {}", values.type(), x.type());
  Shape shape = values.shape();
  shape.resize(x.rank() - 1, 1);
  return reshape(cast(values, x.dtype()), shape);
}

NormOptions norm_options(Call& call) {
  return {.epsilon = epsilon_of(call),
          .axis = to_axis(call.integer("axis").value_or(-1), call.input(0).rank())};
}

Results import_layer_norm(Call& call) {
  const DType stash = stash_dtype(call);
  const GraphTensor x = at_precision(call.input(0), stash);
  const NormOptions options = norm_options(call);
  GraphTensor y = cast(layer_norm(x, options), call.input(0).dtype()) * call.input(1);
  if (call.has_input(2)) y = y + call.input(2);
  if (!call.wants_output(1) && !call.wants_output(2)) return y;

  const std::vector<int> axes = axes_from(options.axis, x);
  const GraphTensor deviation = sqrt(var(widened(x), axes, true) + options.epsilon);
  return std::vector{y, cast(mean(widened(x), axes, true), stash), cast(1 / deviation, stash)};
}

Results import_rms_norm(Call& call) {
  const GraphTensor weight = call.input(1);
  return cast(rms_norm(at_precision(call.input(0), stash_dtype(call)), norm_options(call)), weight.dtype()) *
         weight;
}

// The running statistic in input `index`, moved towards this batch's.
GraphTensor next_statistic(Call& call, int index, const GraphTensor& current) {
  const GraphTensor running = call.input(index);
  const double momentum = call.real("momentum").value_or(0.9F);
  const GraphTensor kept = cast(running, current.dtype()) * momentum;
  return cast(kept + reshape(current, running.shape()) * (1 - momentum), running.dtype());
}

Results training_batch_norm(Call& call, const GraphTensor& x) {
  std::vector<int> axes = axes_from(1, x);
  axes.front() = 0;
  const GraphTensor centre = mean(x, axes, true);
  const GraphTensor variance = var(x, axes, true);
  const GraphTensor factor = per_channel(call, 1, x) / sqrt(variance + epsilon_of(call));
  return std::vector{cast((x - centre) * factor + per_channel(call, 2, x), call.input(0).dtype()),
                     next_statistic(call, 3, centre), next_statistic(call, 4, variance)};
}

// In inference it is one factor and one offset a channel, which fold into the weights before them.
Results import_batch_norm(Call& call) {
  const GraphTensor input = call.input(0);
  const bool one_channel = input.rank() == 1;
  const GraphTensor x = one_channel ? unsqueeze(widened(input), 1) : channelled_input(call);
  if (call.opset() >= 14 && call.flag("training_mode")) {
    Results results = training_batch_norm(call, x);
    results.tensors.front() = reshape(results.tensors.front(), input.shape());
    return results;
  }
  call.ignore("momentum");
  if (call.opset() < 9) call.ignore("spatial");  // the statistics' shape says the same
  const GraphTensor factor = per_channel(call, 1, x) / sqrt(per_channel(call, 4, x) + epsilon_of(call));
  const GraphTensor offset = per_channel(call, 2, x) - per_channel(call, 3, x) * factor;
  return reshape(cast(x * factor + offset, input.dtype()), input.shape());
}

Results import_instance_norm(Call& call) {
  const GraphTensor x = channelled_input(call);
  const NormOptions options{per_channel(call, 1, x), per_channel(call, 2, x), epsilon_of(call), 2};
  return cast(layer_norm(x, options), call.input(0).dtype());
}

// The scale and bias are for each group until opset 21, and for each channel from then on.
Results import_group_norm(Call& call) {
  const bool per_group = call.opset() < 21;
  const GraphTensor x = at_precision(channelled_input(call), per_group ? DType::f32 : stash_dtype(call));
  const std::int64_t groups = call.required_integer("num_groups");
  if (groups < 1) reject("it has {} groups", groups);
  Shape shape = x.shape();
  shape[1] = shape[1] / groups;
  shape.insert(shape.begin() + 1, groups);
  GraphTensor y = layer_norm(reshape(x, shape), {.epsilon = epsilon_of(call), .axis = 2});
  if (!per_group) y = reshape(y, x.shape());
  y = y * per_channel(call, 1, y) + per_channel(call, 2, y);
  return cast(reshape(y, x.shape()), call.input(0).dtype());
}

Results import_mean_variance_norm(Call& call) {
  const GraphTensor x = widened(call.input(0));
  std::vector<int> axes = to_axes(call.integers("axes").value_or(Extents{0, 2, 3}), x.rank());
  if (axes.empty()) axes = axes_from(0, x);
  const double epsilon = call.opset() < 29 ? 1e-9F : call.real("epsilon").value_or(1e-9F);
  return cast((x - mean(x, axes, true)) / (sqrt(var(x, axes, true)) + epsilon), call.input(0).dtype());
}

Results import_local_response_norm(Call& call) {
  const GraphTensor x = channelled_input(call);
  const std::int64_t size = call.required_integer("size");
  if (size < 1) reject("the size is {}", size);
  if (size > widest_window) refuse("a size above {}", widest_window);
  std::vector<Padding> padding(x.rank() - 1);
  padding.front() = {(size - 1) / 2, size / 2};
  const GraphTensor squares = pad(square(x), padding);
  GraphTensor total = slice(squares, 1, {0, x.dim(1)});
  for (std::int64_t i = 1; i < size; ++i) total = total + slice(squares, 1, {i, x.dim(1) + i});
  const double alpha = call.real("alpha").value_or(1e-4F) / static_cast<double>(size);
  const GraphTensor base = total * alpha + call.real("bias").value_or(1);
  return cast(x / pow(base, call.real("beta").value_or(0.75)), call.input(0).dtype());
}

// ONNX Runtime's optimiser writes the first two into the standard domain, whatever the opset.
constexpr auto table = std::to_array<Operator>({
    {"LayerNormalization", 1, import_layer_norm},
    {"SimplifiedLayerNormalization", 1, import_rms_norm},
    {"RMSNormalization", 23, import_rms_norm},
    {"BatchNormalization", 7, import_batch_norm, "Training needs opset 14."},
    {"InstanceNormalization", 6, import_instance_norm},
    {"GroupNormalization", 18, import_group_norm},
    {"MeanVarianceNormalization", 9, import_mean_variance_norm},
    {"LRN", 1, import_local_response_norm},
});

}  // namespace

std::span<const Operator> normalization_operators() { return table; }

}  // namespace sinter::onnx
