// The activation functions.
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

using Activation = GraphTensor (*)(Call& call, const GraphTensor& x);

template <Activation activate>
Results import_activation(Call& call) {
  const GraphTensor x = call.input(0);
  return cast(activate(call, widened(x)), x.dtype());
}

// The gate's activation, times the second input.
template <Activation activate>
Results import_gated(Call& call) {
  const GraphTensor gate = call.input(0);
  return cast(activate(call, widened(gate)) * widened(call.input(1)), gate.dtype());
}

Results import_relu(Call& call) { return relu(call.input(0)); }

Results import_tanh(Call& call) { return tanh(call.input(0)); }

Results import_sigmoid(Call& call) { return sigmoid(call.input(0)); }

Results import_prelu(Call& call) {
  const GraphTensor x = call.input(0);
  return where(x < 0, x * ready_to_stretch(call.input(1), x.shape()), x);
}

GraphTensor leaky_relu(Call& call, const GraphTensor& x) {
  return where(x < 0, x * call.real("alpha").value_or(0.01F), x);
}

GraphTensor thresholded_relu(Call& call, const GraphTensor& x) {
  return where(x > call.real("alpha").value_or(1), x, 0);
}

GraphTensor elu(Call& call, const GraphTensor& x) {
  return where(x < 0, expm1(x) * call.real("alpha").value_or(1), x);
}

GraphTensor selu(Call& call, const GraphTensor& x) {
  const double alpha = call.real("alpha").value_or(1.67326319F);
  return where(x < 0, expm1(x) * alpha, x) * call.real("gamma").value_or(1.05070102F);
}

GraphTensor celu(Call& call, const GraphTensor& x) {
  const double alpha = call.real("alpha").value_or(1);
  return where(x < 0, expm1(x / alpha) * alpha, x);
}

GraphTensor hard_sigmoid(Call& call, const GraphTensor& x) {
  return clip(x * call.real("alpha").value_or(0.2F) + call.real("beta").value_or(0.5), 0, 1);
}

GraphTensor hard_swish(Call&, const GraphTensor& x) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); }

GraphTensor softsign(Call&, const GraphTensor& x) { return x / (1 + abs(x)); }

// log(1 + exp(x)), in a form that cannot overflow.
GraphTensor softplus(Call&, const GraphTensor& x) { return relu(x) + log1p(exp(-abs(x))); }

GraphTensor mish(Call& call, const GraphTensor& x) { return x * tanh(softplus(call, x)); }

GraphTensor scaled_swish(Call& call, const GraphTensor& x) {
  return x * sigmoid(x * call.real("alpha").value_or(1));
}

GraphTensor chosen_gelu(Call& call, const GraphTensor& x) {
  const std::string_view approximate = call.string("approximate").value_or("none");
  if (approximate != "none" && approximate != "tanh") refuse("the approximation {}", quote(approximate));
  return gelu(x, {.approximate = approximate == "tanh"});
}

GraphTensor shrink(Call& call, const GraphTensor& input) {
  const GraphTensor x = is_float(input.dtype()) ? input : cast(input, DType::f64);
  const double bias = call.real("bias").value_or(0);
  const double threshold = call.real("lambd").value_or(0.5);
  return where(x < -threshold, x + bias, where(x > threshold, x - bias, 0));
}

constexpr auto table = std::to_array<Operator>({
    {"Relu", 6, import_relu},
    {"Tanh", 6, import_tanh},
    {"Sigmoid", 6, import_sigmoid},
    {"PRelu", 7, import_prelu},
    {"LeakyRelu", 6, import_activation<leaky_relu>},
    {"ThresholdedRelu", 10, import_activation<thresholded_relu>},
    {"Elu", 6, import_activation<elu>},
    {"Selu", 6, import_activation<selu>},
    {"Celu", 12, import_activation<celu>},
    {"HardSigmoid", 6, import_activation<hard_sigmoid>},
    {"HardSwish", 14, import_activation<hard_swish>},
    {"Softsign", 1, import_activation<softsign>},
    {"Softplus", 1, import_activation<softplus>},
    {"Mish", 18, import_activation<mish>},
    {"Swish", 24, import_activation<scaled_swish>},
    {"Gelu", 20, import_activation<chosen_gelu>},
    {"Shrink", 9, import_activation<shrink>},
    {"SwiGLU", 28, import_gated<scaled_swish>},
    {"GeGLU", 29, import_gated<chosen_gelu>},
});

}  // namespace

std::span<const Operator> activation_operators() { return table; }

}  // namespace sinter::onnx
