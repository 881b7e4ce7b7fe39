// Operators that compute each element from the inputs' elements at the same index.
#include <cmath>

#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/table.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {
namespace {

// Inputs that are to broadcast against each other.
std::vector<GraphTensor> broadcast_together(std::vector<GraphTensor> inputs) {
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      inputs[i] = ready_to_stretch(inputs[i], inputs[j].shape());
      inputs[j] = ready_to_stretch(inputs[j], inputs[i].shape());
    }
  }
  return inputs;
}

template <GraphTensor (*function)(const Operand&)>
Results unary(Call& call) {
  return function(call.input(0));
}

template <GraphTensor (*function)(const Operand&, const Operand&)>
Results binary(Call& call) {
  const std::vector<GraphTensor> x = broadcast_together({call.input(0), call.input(1)});
  return function(x[0], x[1]);
}

template <GraphTensor (*function)(const Operand&, const Operand&)>
Results variadic(Call& call) {
  const std::vector<GraphTensor> inputs = call.inputs();
  GraphTensor result = inputs.front();
  for (const GraphTensor& input : std::span(inputs).subspan(1)) {
    const std::vector<GraphTensor> x = broadcast_together({result, input});
    result = function(x[0], x[1]);
  }
  return result;
}

Results import_identity(Call& call) { return call.input(0); }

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
    const std::vector<GraphTensor> x = broadcast_together({total, cast(input, total.dtype())});
    total = x[0] + x[1];
  }
  return cast(total / inputs.size(), dtype);
}

Results import_mod(Call& call) { return call.flag("fmod") ? binary<rem>(call) : binary<mod>(call); }

// Whether input 1 may hold an integer so large that a float rounds it to an even one.
bool may_lose_parity(Call& call) {
  constexpr double largest_exact = 1 << std::numeric_limits<float>::digits;
  const DType dtype = call.input(1).dtype();
  if (!is_integer(dtype) || size_of(dtype) < 4) return false;
  const std::optional<Tensor> constant = call.input_constant(1);
  if (!constant) return true;
  for (std::int64_t i = 0; i < constant->size(); ++i) {
    if (std::abs(constant->as_double(i)) > largest_exact) return true;
  }
  return false;
}

// Mixed operands meet in a type that holds them both, and the result has the base's.
Results import_pow(Call& call) {
  const std::vector<GraphTensor> x = broadcast_together({call.input(0), call.input(1)});
  const GraphTensor& base = x[0];
  const GraphTensor& exponent = x[1];
  DType work = base.dtype();
  if (exponent.dtype() != work) {
    if (is_float(work)) {
      work = exponent.dtype() == DType::f64 ? DType::f64 : arithmetic_dtype(work);
    } else {
      work = is_float(exponent.dtype()) ? DType::f64 : DType::i64;
    }
  }
  const GraphTensor wide = cast(base, work);
  const GraphTensor power = pow(wide, cast(exponent, work));
  if (!is_float(base.dtype()) || !may_lose_parity(call)) return cast(power, base.dtype());
  const GraphTensor negative = (wide < 0) | (1 / wide < 0);  // the second for -0
  return cast(where(negative & not_equal(rem(exponent, 2), 0), -abs(power), power), base.dtype());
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

Results import_where(Call& call) {
  const std::vector<GraphTensor> x = broadcast_together({call.input(0), call.input(1), call.input(2)});
  return where(x[0], x[1], x[2]);
}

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

// A shift is a product or a quotient by a power of two. One that is negative, or too long to leave any of the
// value's bits, leaves only the sign's.
Results import_bit_shift(Call& call) {
  const std::vector<GraphTensor> inputs = broadcast_together({call.input(0), call.input(1)});
  const GraphTensor& x = inputs[0];
  const GraphTensor& count = inputs[1];
  const std::string_view direction = call.string("direction").value_or("");
  if (!is_integer(x.dtype())) reject("{} does not hold integers", x.type());
  if (direction != "LEFT" && direction != "RIGHT") reject("there is no direction {}", quote(direction));
  const bool extends_sign = direction == "RIGHT" && !is_unsigned_integer(x.dtype());
  const GraphTensor keeps_bits = (count >= 0) & (count < 8 * size_of(x.dtype()) - (extends_sign ? 1 : 0));
  const GraphTensor power = pow(2, where(keeps_bits, count, 0));
  if (direction == "LEFT") return where(keeps_bits, x * power, 0);
  return where(keeps_bits, floor_div(x, power), -cast(x < 0, x.dtype()));
}

// Between integers of one width, a cast keeps the bits.
Results import_bit_cast(Call& call) {
  const GraphTensor x = call.input(0);
  const DType dtype = to_dtype(call.required_integer("to"));
  if (size_of(dtype) != size_of(x.dtype())) reject("{} and {} differ in width", x.dtype(), dtype);
  if (dtype != x.dtype() && (is_float(dtype) || is_float(x.dtype()))) refuse("floats");
  return cast(x, dtype);
}

constexpr auto table = std::to_array<Operator>({
    {"Identity", 1, import_identity},
    {"Cast", 6, import_cast},
    {"CastLike", 15, import_cast_like},
    {"BitCast", 26, import_bit_cast, "Not to or from floats."},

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
    {"Expm1", 29, unary<expm1>},
    {"Log", 6, unary<log>},
    {"Log1p", 29, unary<log1p>},
    {"Erf", 9, import_erf, "Floats only."},
    {"Sin", 7, unary<sin>},
    {"Cos", 7, unary<cos>},
    {"Tan", 7, unary<tan>},
    {"Asin", 7, unary<asin>},
    {"Acos", 7, unary<acos>},
    {"Atan", 7, unary<atan>},
    {"Sinh", 9, unary<sinh>},
    {"Cosh", 9, unary<cosh>},
    {"Asinh", 9, unary<asinh>},
    {"Acosh", 9, unary<acosh>},
    {"Atanh", 9, unary<atanh>},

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
    {"BitShift", 11, import_bit_shift},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return table; }

}  // namespace sinter::onnx
