// Operators that compute each element from the inputs' elements at the same index.
#include <cmath>

#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/table.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {
namespace {

template <GraphTensor (*function)(const Operand&)>
Results unary(Call& call) {
  return function(call.input(0));
}

template <GraphTensor (*function)(const Operand&, const Operand&)>
Results binary(Call& call) {
  return function(call.input(0), call.input(1));
}

template <GraphTensor (*function)(const Operand&, const Operand&)>
Results variadic(Call& call) {
  const std::vector<GraphTensor> inputs = call.inputs();
  GraphTensor result = inputs.front();
  for (const GraphTensor& input : std::span(inputs).subspan(1)) result = function(result, input);
  return result;
}

Results import_identity(Call& call) { return call.input(0); }

Results import_dropout(Call& call) {
  const GraphTensor x = call.input(0);
  call.ignore(call.opset() < 12 ? "ratio" : "seed");
  const auto is_zero = [&](int index) {
    const std::optional<Tensor> value = call.has_input(index) ? call.input_constant(index) : std::nullopt;
    return value && value->size() == 1 && value->as_double(0) == 0;
  };
  if (call.opset() >= 12) {
    const bool drops_nothing = is_zero(1);
    if (call.has_input(2) && !is_zero(2) && !drops_nothing) refuse("a training mode that may be on");
  }
  const GraphTensor kept = call.graph().scalar(1, call.opset() < 10 ? x.dtype() : DType::boolean);
  return std::vector{x, broadcast_to(kept, x.shape())};
}

GraphTensor cast_input(Call& call, DType dtype) {
  call.ignore("saturate");  // these two concern only the 8-bit floats
  call.ignore("round_mode");
  return cast(call.input(0), dtype);
}

Results import_cast(Call& call) { return cast_input(call, to_dtype(call.required_integer("to"))); }

Results import_cast_like(Call& call) { return cast_input(call, call.input(1).dtype()); }

Results import_mean(Call& call) {
  const std::vector<GraphTensor> inputs = call.inputs();
  const DType dtype = inputs.front().dtype();
  GraphTensor total = cast(inputs.front(), arithmetic_dtype(dtype));
  for (const GraphTensor& input : std::span(inputs).subspan(1)) {
    if (input.dtype() != dtype) reject("the inputs are {} and {}", dtype, input.dtype());
    total = total + cast(input, total.dtype());
  }
  return cast(total / inputs.size(), dtype);
}

Results import_mod(Call& call) { return (call.flag("fmod") ? rem : mod)(call.input(0), call.input(1)); }

// Mixed operands meet in a type that holds them both, and the result has the base's.
Results import_pow(Call& call) {
  const GraphTensor base = call.input(0);
  const GraphTensor exponent = call.input(1);
  DType work = base.dtype();
  if (exponent.dtype() != work) {
    if (is_float(work)) {
      work = exponent.dtype() == DType::f64 ? DType::f64 : arithmetic_dtype(work);
    } else {
      work = is_float(exponent.dtype()) ? DType::f64 : DType::i64;
    }
  }
  return cast(pow(cast(base, work), cast(exponent, work)), base.dtype());
}

Results import_round(Call& call) { return round(call.input(0)); }

Results import_erf(Call& call) {
  if (!is_float(call.input(0).dtype())) refuse("integers");
  return erf(call.input(0));
}

Results import_is_nan(Call& call) { return not_equal(call.input(0), call.input(0)); }

Results import_is_inf(Call& call) {
  const GraphTensor x = call.input(0);
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  if (negative == positive) return positive ? equal(abs(x), HUGE_VAL) : x < -HUGE_VAL;
  return equal(x, positive ? HUGE_VAL : -HUGE_VAL);
}

Results import_where(Call& call) { return where(call.input(0), call.input(1), call.input(2)); }

Results import_clip_by_attributes(Call& call) {
  constexpr double largest = std::numeric_limits<float>::max();
  return minimum(maximum(call.input(0), call.real("min").value_or(-largest)),
                 call.real("max").value_or(largest));
}

Results import_clip(Call& call) {
  GraphTensor x = call.input(0);
  if (call.has_input(1)) x = maximum(x, reshape(call.input(1), {}));
  if (call.has_input(2)) x = minimum(x, reshape(call.input(2), {}));
  return x;
}

Results import_leaky_relu(Call& call) {
  const GraphTensor x = call.input(0);
  return where(x < 0, x * call.real("alpha").value_or(0.01F), x);
}

Results import_prelu(Call& call) {
  const GraphTensor x = call.input(0);
  return where(x < 0, x * call.input(1), x);
}

Results import_thresholded_relu(Call& call) {
  const GraphTensor x = call.input(0);
  return where(x > call.real("alpha").value_or(1), x, 0);
}

GraphTensor hard_sigmoid(const GraphTensor& x, double alpha, double beta) {
  return maximum(minimum(x * alpha + beta, 1), 0);
}

Results import_hard_sigmoid(Call& call) {
  return hard_sigmoid(call.input(0), call.real("alpha").value_or(0.2F), call.real("beta").value_or(0.5));
}

Results import_hard_swish(Call& call) { return call.input(0) * hard_sigmoid(call.input(0), 1.0 / 6, 0.5); }

Results import_softsign(Call& call) { return call.input(0) / (1 + abs(call.input(0))); }

Results import_swish(Call& call) {
  return call.input(0) * sigmoid(call.input(0) * call.real("alpha").value_or(1));
}

Results import_gelu(Call& call) {
  const std::string_view approximate = call.string("approximate").value_or("none");
  if (approximate != "none" && approximate != "tanh") refuse("the approximation {}", quote(approximate));
  return gelu(call.input(0), {.approximate = approximate == "tanh"});
}

constexpr auto table = std::to_array<Operator>({
    {"Identity", 1, import_identity},
    {"Dropout", 7, import_dropout, "Inference only."},
    {"Cast", 6, import_cast},
    {"CastLike", 15, import_cast_like},

    {"Neg", 6, unary<(&operator-)>},
    {"Abs", 6, unary<abs>},
    {"Sign", 9, unary<sign>},
    {"Add", 7, binary<(&operator+)>},
    {"Sub", 7, binary<(&operator-)>},
    {"Mul", 7, binary<(&operator*)>},
    {"Div", 7, binary<(&operator/)>},
    {"Mod", 10, import_mod},
    {"Pow", 7, import_pow},
    {"Reciprocal", 6, unary<reciprocal>},
    {"Min", 6, variadic<minimum>},
    {"Max", 6, variadic<maximum>},
    {"Sum", 6, variadic<(&operator+)>},
    {"Mean", 6, import_mean},
    {"Clip", 6, import_clip_by_attributes},
    {"Clip", 11, import_clip},

    {"Floor", 6, unary<floor>},
    {"Ceil", 6, unary<ceil>},
    {"Round", 11, import_round},
    {"Sqrt", 6, unary<sqrt>},
    {"Exp", 6, unary<exp>},
    {"Log", 6, unary<log>},
    {"Erf", 9, import_erf, "Floats only."},
    {"Sin", 7, unary<sin>},
    {"Cos", 7, unary<cos>},

    {"Equal", 7, binary<equal>},
    {"Less", 7, binary<(&operator<)>},
    {"LessOrEqual", 12, binary<(&operator<=)>},
    {"Greater", 7, binary<(&operator>)>},
    {"GreaterOrEqual", 12, binary<(&operator>=)>},
    {"IsNaN", 9, import_is_nan},
    {"IsInf", 10, import_is_inf},
    {"Where", 9, import_where},
    {"Not", 1, unary<(&operator~)>},
    {"And", 7, binary<(&operator&)>},
    {"Or", 7, binary<(&operator|)>},
    {"Xor", 7, binary<(&operator^)>},
    {"BitwiseNot", 18, unary<(&operator~)>},
    {"BitwiseAnd", 18, binary<(&operator&)>},
    {"BitwiseOr", 18, binary<(&operator|)>},
    {"BitwiseXor", 18, binary<(&operator^)>},

    {"Relu", 6, unary<relu>},
    {"LeakyRelu", 6, import_leaky_relu},
    {"PRelu", 7, import_prelu},
    {"ThresholdedRelu", 10, import_thresholded_relu},
    {"Tanh", 6, unary<tanh>},
    {"Sigmoid", 6, unary<sigmoid>},
    {"HardSigmoid", 6, import_hard_sigmoid},
    {"HardSwish", 14, import_hard_swish},
    {"Softsign", 1, import_softsign},
    {"Swish", 24, import_swish},
    {"Gelu", 20, import_gelu},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return table; }

}  // namespace sinter::onnx
