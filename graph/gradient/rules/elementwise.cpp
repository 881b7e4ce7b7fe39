// Gradients of the elementwise ops.
#include <numbers>

#include "sinter/graph/gradient/rules/rules.hpp"

namespace sinter::gradient {
namespace {

using ir::Function;
using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::sqrt2;

bool is_zero(const GraphTensor& x) {
  const GraphState& state = GraphState::of(x);
  const auto* constant = state.graph[state.value_of(x, {})].as<ir::Constant>();
  return constant != nullptr && constant->value.rank() == 0 && constant->value.as_double(0) == 0;
}

// A tie is shared evenly, except that a ReLU passes nothing at 0. NaN takes the gradient with it.
GraphTensor extremum_gradient(bool greatest, const Step& step) {
  const GraphTensor& x = step.x();
  const GraphTensor& other = step[1 - step.slot];
  if (greatest && is_zero(step[1])) return where(step.slot == 0 ? x <= other : other > x, 0, step.g);
  return where(greatest ? x < other : x > other, 0, where(equal(x, other), step.g * 0.5, step.g));
}

// Where the power is constant, the formulas would give 0 * inf. Their operands are moved off those points, so
// that second derivatives are free of that too.
GraphTensor power_gradient(const Step& step) {
  const GraphTensor& base = step[0];
  const GraphTensor& exponent = step[1];
  if (step.slot == 0) {
    const GraphTensor flat = equal(exponent, 0) & equal(base, 0);
    const GraphState& state = GraphState::of(base);
    const auto* fixed = state.graph[state.value_of(exponent, {})].as<ir::Constant>();
    const bool plain = fixed != nullptr && fixed->value.size() == 1 && fixed->value.as_double(0) != 0;
    return step.g * (exponent * pow(plain ? base : where(flat, 1, base), exponent - 1));
  }
  return step.g * (step.y * log(where(equal(base, 0) & (exponent >= 0), 1, base)));
}

// With the shape of the result, which may be larger than the operand's.
Contribution before_summing(Function function, const Step& step) {
  const GraphTensor& x = step.x();
  const GraphTensor& y = step.y;
  const GraphTensor& g = step.g;
  const bool first = step.slot == 0;
  switch (function) {
    case Function::neg: return -g;
    case Function::abs: return g * sign(x);
    case Function::sqrt: return g * 0.5 / y;
    case Function::exp: return g * y;
    case Function::exp2: return g * y * ln2;
    case Function::expm1: return g * exp(x);
    case Function::log: return g / x;
    case Function::log2: return g / (x * ln2);
    case Function::log1p: return g / (x + 1);
    case Function::tanh: return g * (1 - y * y);
    case Function::sigmoid: return g * (y * (1 - y));
    case Function::erf: return g * exp(-(x * x)) * (2 * inv_sqrtpi);
    case Function::sin: return g * cos(x);
    case Function::cos: return -g * sin(x);
    case Function::tan: return g * (1 + y * y);
    case Function::asin: return g / sqrt((1 - x) * (1 + x));
    case Function::acos: return -g / sqrt((1 - x) * (1 + x));
    case Function::atan: return g / (1 + x * x);
    case Function::sinh: return g * cosh(x);
    case Function::cosh: return g * sinh(x);
    case Function::asinh: return g / sqrt(x * x + 1);
    case Function::acosh: return g / sqrt((x - 1) * (x + 1));
    case Function::atanh: return g / ((1 - x) * (1 + x));
    case Function::add: return g;
    case Function::sub: return first ? g : -g;
    case Function::mul: return g * step[1 - step.slot];
    // Not -g * (y / x), whose quotient underflows once x is beyond the square root of the greatest number.
    case Function::div: return first ? g / step[1] : -(g / x) * y;
    case Function::mod: return first ? g : -g * floor_div(step[0], x);
    case Function::rem: return first ? g : -g * round((step[0] - y) / x);
    case Function::pow: return power_gradient(step);
    case Function::atan2: return g * (first ? step[1] : -step[0]) / (square(step[0]) + square(step[1]));
    case Function::minimum: return extremum_gradient(false, step);
    case Function::maximum: return extremum_gradient(true, step);
    case Function::where: return step.slot == 1 ? where(step[0], g, 0) : where(step[0], 0, g);
    // Constant between steps.
    case Function::sign:
    case Function::floor:
    case Function::ceil:
    case Function::round:
    case Function::floor_div:
    // Never a float.
    case Function::bit_not:
    case Function::bit_and:
    case Function::bit_or:
    case Function::bit_xor:
    case Function::equal:
    case Function::not_equal:
    case Function::less:
    case Function::less_equal: break;
  }
  return std::nullopt;
}

}  // namespace

Contribution rule(const ir::Elementwise& op, const Step& step) {
  const Contribution full = before_summing(op.function, step);
  return full ? Contribution(sum_to(*full, step.x().shape())) : std::nullopt;
}

Contribution rule(const ir::Cast&, const Step& step) { return cast(step.g, step.x().dtype()); }

// gelu(x) = x * F(x), so its slope is F(x) + x * F'(x).
Contribution rule(const ir::Gelu& op, const Step& step) {
  const DType dtype = step.g.dtype();
  const GraphTensor x = cast(step.x(), arithmetic_dtype(dtype));
  const auto times_slope = [&](const GraphTensor& slope) {
    return cast(cast(step.g, x.dtype()) * slope, dtype);
  };
  if (!op.approximate)
    return times_slope(erf(x * (1 / sqrt2)) * 0.5 + 0.5 + x * (exp(x * x * -0.5) * (inv_sqrtpi / sqrt2)));
  constexpr double scale = sqrt2 * inv_sqrtpi;
  const GraphTensor squared = x * x;
  const GraphTensor t = tanh(x * (squared * (scale * ir::Gelu::cubic) + scale));
  return times_slope(t * 0.5 + 0.5 +
                     (1 - t * t) * x * (squared * (1.5 * scale * ir::Gelu::cubic) + 0.5 * scale));
}

}  // namespace sinter::gradient
