// The S-shaped functions, and GELU. Each of the former ends in one division whose two sides share their
// largest term, so that its rounding errors cancel as the function levels off, and the quotient cannot
// pass 1.
#include <array>
#include <numbers>

#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/math/polynomial.hpp"

namespace sinter::kernel {
namespace {

// r coth(r) in r^2, on |r| <= ln(2)/4, to 2.2e-9.
constexpr std::array coth_series{1.0, 0.3333325, -0.02213368};

// erf(x) = x P(x) / (x P(x) + Q(x)) on 0 <= x <= 3.84, to 6.7e-8.
constexpr std::array erf_p{0.9921875,  -0.24972989, 0.14948834,    0.039069746,
                           0.01046479, 0.005677161, 6.7883484e-05, 0.0012535595};
constexpr std::array erf_q{0.87930334, -1.213511, 0.67542, -0.1893811, 0.026730916, -0.00151834};

// log2(2 Phi(-a)) = a P(a) on 0 <= a <= 6.5, which gives the normal distribution Phi to an absolute 2.0e-08.
// Beyond that, a P(a) keeps falling.
constexpr std::array tail_series{-1.1511066,     -0.45919225,    -0.052555077,  0.0071619637,
                                 -0.00022149588, -0.00014782613, 3.0683306e-05, -2.0633354e-06};

// e^-|x| cannot overflow.
Value sigmoid_of_f64(Value x) {
  const Value e = call(LibraryFunction::exp, -abs(x));
  return select(x < 0, e, 1) / (e + 1);
}

}  // namespace

// Let |x| = n ln(2)/2 + r and c = r coth(r). Then e^2|x| = 2^n (c + r) / (c - r), and with u = (2^n - 1) / 2,
// tanh|x| = (u (c + r) + r) / (u (c + r) + c).
Value tanh(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::tanh, x);
  constexpr double saturated = 10;
  constexpr double shift = rounding_shift(DType::f32) + exponent_bias(DType::f32) - 1;
  // Too small to change c, it keeps the square of a tiny r from being subnormal, which is slow.
  constexpr double least_square = 0x1p-60;

  const Value a = at_most(abs(x), saturated);
  const Value shifted = fma(a, 2 * std::numbers::log2e, shift);
  // One step is enough: as its error grows with n, the function flattens much faster.
  const Value r = fma(shifted - shift, -std::numbers::ln2 / 2, a);
  const Value c = polynomial(fma(r, r, least_square), coth_series);
  const Value u = from_exponent_field(bits_of(shifted), DType::f32) - 0.5;
  const Value numerator = fma(u, c + r, r);
  return with_sign_of(numerator / fma(u, c + r, c), x);
}

// e^x / (e^x + 1), with both sides scaled up so that e^x is a normal number wherever the quotient is not 0.
Value sigmoid(Value x) {
  if (x.dtype() == DType::f64) return sigmoid_of_f64(x);
  constexpr int headroom = 32;
  constexpr double scale = std::int64_t{1} << headroom;
  constexpr int offset = exponent_bias(DType::f32) + headroom;
  constexpr double vanished = -offset * std::numbers::ln2;  // where the exponent field is 0
  constexpr double saturated = 20;

  const Exponential e = split_exponential(clamp(x, vanished, saturated), offset);
  const Value scaled = e.mantissa * from_exponent_field(e.exponent, DType::f32);
  return scaled / (scaled + scale);
}

Value erf(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::erf, x);
  constexpr double saturated = 3.84;  // where Q has fallen too low to change the sum
  const Value a = at_most(abs(x), saturated);
  const Value numerator = a * polynomial(a, erf_p);
  return with_sign_of(numerator / (numerator + polynomial(a, erf_q)), x);
}

// x Phi(x), from the smaller tail of Phi. Through erf, 1 + erf(x) would cancel for a negative x and keep only
// an absolute accuracy of about 1e-7, which the next layer of a trained network can magnify a hundredfold.
Value gelu(Value x) {
  if (x.dtype() == DType::f64) return x * fma(erf(x * (1 / std::numbers::sqrt2)), 0.5, 0.5);
  constexpr int offset = exponent_bias(DType::f32) - 1;  // which halves the result

  const Value a = abs(x);
  const Exponential e = split_power_of_two(at_least(a * polynomial(a, tail_series), -offset), offset);
  const Value tail = e.mantissa * from_exponent_field(e.exponent, DType::f32);
  return x * select(x < 0, tail, 1 - tail);
}

}  // namespace sinter::kernel
