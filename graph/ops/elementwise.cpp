// Elementwise ops, and the conversion of the numbers that stand beside tensors in them.
#include <cmath>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

using ir::Function;

const GraphTensor* tensor_of(const Operand& operand) { return std::get_if<GraphTensor>(&operand.value); }

// `operand` as a tensor of `state`'s graph. A number becomes a `dtype`, which must hold it exactly unless it
// is a float.
GraphTensor materialize(Function function, GraphState& state, const Operand& operand, DType dtype) {
  if (const GraphTensor* tensor = tensor_of(operand)) return *tensor;
  const auto& number = std::get<Tensor>(operand.value);
  Tensor converted = number.cast(dtype);
  const bool exact = is_float(number.dtype()) ? holds_exactly(dtype, number.as_double(0))
                                              : converted.as_double(0) == number.as_double(0) &&
                                                    converted.cast(number.dtype()) == number;
  if (!is_float(dtype) && !exact) {
    fail(ErrorCode::type_mismatch, "{}: {} cannot hold {} ({}). Cast the tensor first",
         ir::Elementwise{function}.name(), dtype, number.as_double(0), state.place(operand.location));
  }
  return state.make(ir::Constant{std::move(converted)}, {}, operand.location);
}

GraphTensor apply(Function function, std::initializer_list<const Operand*> operands) {
  const Location location = (*operands.begin())->location;
  const auto* first =
      std::ranges::find_if(operands, [](const Operand* operand) { return tensor_of(*operand) != nullptr; });
  if (first == operands.end()) {
    fail(ErrorCode::invalid_argument, "{}: needs a tensor, not only numbers ({}:{})",
         ir::Elementwise{function}.name(), location.file_name(), location.line());
  }
  const GraphTensor& model = *tensor_of(**first);
  GraphState& state = GraphState::of(model);
  std::vector<GraphTensor> tensors;
  for (const Operand* operand : operands)
    tensors.push_back(materialize(function, state, *operand, model.dtype()));
  return state.make(ir::Elementwise{function}, tensors, location);
}

DType choice_dtype(const Operand& a, const Operand& b) {
  if (const GraphTensor* tensor = tensor_of(a)) return tensor->dtype();
  if (const GraphTensor* tensor = tensor_of(b)) return tensor->dtype();
  const bool whole =
      is_integer(std::get<Tensor>(a.value).dtype()) && is_integer(std::get<Tensor>(b.value).dtype());
  return whole ? DType::i64 : DType::f32;
}

}  // namespace

GraphTensor operator-(const Operand& x) { return apply(Function::neg, {&x}); }
GraphTensor operator~(const Operand& x) { return apply(Function::bit_not, {&x}); }
GraphTensor abs(const Operand& x) { return apply(Function::abs, {&x}); }
GraphTensor sign(const Operand& x) { return apply(Function::sign, {&x}); }
GraphTensor floor(const Operand& x) { return apply(Function::floor, {&x}); }
GraphTensor ceil(const Operand& x) { return apply(Function::ceil, {&x}); }

GraphTensor sqrt(const Operand& x) { return apply(Function::sqrt, {&x}); }
GraphTensor exp(const Operand& x) { return apply(Function::exp, {&x}); }
GraphTensor log(const Operand& x) { return apply(Function::log, {&x}); }
GraphTensor tanh(const Operand& x) { return apply(Function::tanh, {&x}); }
GraphTensor sigmoid(const Operand& x) { return apply(Function::sigmoid, {&x}); }
GraphTensor erf(const Operand& x) { return apply(Function::erf, {&x}); }
GraphTensor sin(const Operand& x) { return apply(Function::sin, {&x}); }
GraphTensor cos(const Operand& x) { return apply(Function::cos, {&x}); }
GraphTensor tan(const Operand& x) { return apply(Function::tan, {&x}); }
GraphTensor asin(const Operand& x) { return apply(Function::asin, {&x}); }
GraphTensor acos(const Operand& x) { return apply(Function::acos, {&x}); }
GraphTensor atan(const Operand& x) { return apply(Function::atan, {&x}); }
GraphTensor sinh(const Operand& x) { return apply(Function::sinh, {&x}); }
GraphTensor cosh(const Operand& x) { return apply(Function::cosh, {&x}); }
GraphTensor asinh(const Operand& x) { return apply(Function::asinh, {&x}); }
GraphTensor acosh(const Operand& x) { return apply(Function::acosh, {&x}); }
GraphTensor atanh(const Operand& x) { return apply(Function::atanh, {&x}); }
GraphTensor exp2(const Operand& x) { return apply(Function::exp2, {&x}); }
GraphTensor expm1(const Operand& x) { return apply(Function::expm1, {&x}); }
GraphTensor log2(const Operand& x) { return apply(Function::log2, {&x}); }
GraphTensor log1p(const Operand& x) { return apply(Function::log1p, {&x}); }
GraphTensor neg(const Operand& x) { return apply(Function::neg, {&x}); }

GraphTensor operator+(const Operand& a, const Operand& b) { return apply(Function::add, {&a, &b}); }
GraphTensor operator-(const Operand& a, const Operand& b) { return apply(Function::sub, {&a, &b}); }
GraphTensor operator*(const Operand& a, const Operand& b) { return apply(Function::mul, {&a, &b}); }
GraphTensor operator/(const Operand& a, const Operand& b) { return apply(Function::div, {&a, &b}); }
GraphTensor floor_div(const Operand& a, const Operand& b) { return apply(Function::floor_div, {&a, &b}); }
GraphTensor atan2(const Operand& y, const Operand& x) { return apply(Function::atan2, {&y, &x}); }
GraphTensor mod(const Operand& a, const Operand& b) { return apply(Function::mod, {&a, &b}); }
GraphTensor rem(const Operand& a, const Operand& b) { return apply(Function::rem, {&a, &b}); }
GraphTensor minimum(const Operand& a, const Operand& b) { return apply(Function::minimum, {&a, &b}); }
GraphTensor maximum(const Operand& a, const Operand& b) { return apply(Function::maximum, {&a, &b}); }
GraphTensor equal(const Operand& a, const Operand& b) { return apply(Function::equal, {&a, &b}); }
GraphTensor not_equal(const Operand& a, const Operand& b) { return apply(Function::not_equal, {&a, &b}); }
GraphTensor operator<(const Operand& a, const Operand& b) { return apply(Function::less, {&a, &b}); }
GraphTensor operator<=(const Operand& a, const Operand& b) { return apply(Function::less_equal, {&a, &b}); }
GraphTensor operator&(const Operand& a, const Operand& b) { return apply(Function::bit_and, {&a, &b}); }
GraphTensor operator|(const Operand& a, const Operand& b) { return apply(Function::bit_or, {&a, &b}); }
GraphTensor operator^(const Operand& a, const Operand& b) { return apply(Function::bit_xor, {&a, &b}); }
GraphTensor operator>(const Operand& a, const Operand& b) { return b < a; }
GraphTensor operator>=(const Operand& a, const Operand& b) { return b <= a; }

GraphTensor pow(const Operand& base, const Operand& exponent) {
  return apply(Function::pow, {&base, &exponent});
}

GraphTensor relu(const Operand& x) { return maximum(x, Operand(0, x.location)); }

GraphTensor square(const Operand& x) { return x * x; }

GraphTensor cube(const Operand& x) { return x * square(x); }

GraphTensor swish(const Operand& x) { return x * sigmoid(x); }

GraphTensor reciprocal(const Operand& x) {
  const GraphTensor* tensor = tensor_of(x);
  if (tensor != nullptr && !is_float(tensor->dtype()))
    reject(ErrorCode::type_mismatch, "reciprocal", "needs a floating-point operand", *tensor, x.location);
  return Operand(1, x.location) / x;
}

GraphTensor clip(const Operand& x, const Operand& low, const Operand& high) {
  return minimum({maximum(x, low), x.location}, high);
}

// As NumPy does it, except that a value too large to scale stays as it is.
GraphTensor round(const Operand& x, int decimals) {
  if (decimals == 0 || tensor_of(x) == nullptr || !is_float(tensor_of(x)->dtype()))
    return apply(Function::round, {&x});
  const auto here = [&](const GraphTensor& tensor) { return Operand(tensor, x.location); };
  const DType dtype = tensor_of(x)->dtype();
  const GraphTensor wide = cast(*tensor_of(x), arithmetic_dtype(dtype), x.location);
  const int most = wide.dtype() == DType::f64 ? std::numeric_limits<double>::max_exponent10
                                              : std::numeric_limits<float>::max_exponent10;
  if (decimals < -most || decimals > most)
    reject(ErrorCode::invalid_argument, "round", fmt::format("decimals must lie in -{0}..{0}", most), wide,
           x.location);
  const double scale = std::pow(10.0, std::abs(decimals));
  if (decimals < 0) return cast(here(round(here(here(wide) / scale))) * scale, dtype, x.location);
  const GraphTensor rounded = here(round(here(here(wide) * scale))) / scale;
  return cast(where(here(abs(here(rounded))) < HUGE_VAL, here(rounded), wide.detach(x.location)), dtype,
              x.location);
}

GraphTensor where(const GraphTensor& condition, const Operand& a, const Operand& b) {
  GraphState& state = GraphState::of(condition);
  const DType dtype = choice_dtype(a, b);
  const std::array operands{condition, materialize(Function::where, state, a, dtype),
                            materialize(Function::where, state, b, dtype)};
  return state.make(ir::Elementwise{Function::where}, operands, a.location);
}

GraphTensor cast(const GraphTensor& x, DType dtype, Location location) {
  return x.dtype() == dtype ? x : make_op(ir::Cast{dtype}, {x}, location);
}

}  // namespace sinter
