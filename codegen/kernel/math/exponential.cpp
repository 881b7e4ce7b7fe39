// Exponentials, logarithms and powers.
#include <array>
#include <bit>
#include <limits>
#include <numbers>

#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/math/polynomial.hpp"

namespace sinter::kernel {
namespace {

// e^r in r, on |r| <= ln(2)/2, to 9.2e-8.
constexpr std::array exp_series{1.0, 0.9999997, 0.4999915, 0.16667649, 0.041897826, 0.00828957};

// (e^r - 1) / r in r, on the same range, to 1.4e-8.
constexpr std::array expm1_series{1.0, 0.49999997, 0.16666546, 0.04166744, 0.008366251, 0.001387028};

// 2^r in r, on |r| <= 1/2, to 3.0e-9.
constexpr std::array exp2_series{1.0,         0.6931472,    0.24022648,   0.0555036,
                                 0.009618506, 0.0013390806, 0.00015326461};

// The same for f64 arithmetic, to 4.7e-11.
constexpr std::array wide_exp2_series{1.0,
                                      0.6931471807045323,
                                      0.24022651066561826,
                                      0.05550410365989035,
                                      0.009618038131970529,
                                      0.0013333935057850256,
                                      0.00015466756345520796,
                                      1.51961560015364e-05};

// With s = (m - 1) / (m + 1), ln(m) = s P(s^2) on sqrt(1/2) <= m <= sqrt(2), to 8.1e-10.
constexpr std::array log_series{2.0, 0.66666776, 0.3997759, 0.29870573};

// Likewise log2(m) = s P(s^2), to 4.2e-12.
constexpr std::array log2_series{2.885390081790062, 0.961796673357001, 0.5770835824276127, 0.4116728644932393,
                                 0.34072744429367396};

// x = 2^exponent mantissa, where sqrt(1/2) <= mantissa < sqrt(2). Both are f32.
struct Factors {
  Value mantissa;
  Value exponent;
};

// For an x that is not negative. At 0, infinity and NaN, the mantissa is finite and the exponent is log2(x).
Factors factorize(Value x) {
  constexpr int fraction = fraction_bits(DType::f32);
  constexpr auto least_mantissa = std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2);

  const Value subnormal = x < std::numeric_limits<float>::min();
  const Value offset = bitcast(select(subnormal, x * (1 << fraction), x), DType::i32) - least_mantissa;
  const Value mantissa = bitcast((offset & ((1 << fraction) - 1)) + least_mantissa, DType::f32);
  const Value scaled = convert(offset >> fraction, DType::f32);
  const Value exponent = select(subnormal, scaled - fraction, scaled);
  return {mantissa, select(equal(x, 0), -infinity, select(x < infinity, exponent, x))};
}

// x^y for an f32 x that is not negative. It works in f64, because the exponential magnifies the logarithm's
// error up to a hundredfold. The last conversion overflows and underflows as it should.
Value power_of_magnitude(Value x, Value y) {
  constexpr double beyond_f32 = 200;
  constexpr double shift = rounding_shift(DType::f64) + exponent_bias(DType::f64);

  const Factors factors = factorize(x);
  const Value m = convert(factors.mantissa, DType::f64);
  const Value s = (m - 1) / (m + 1);
  const Value log2_x = fma(s, polynomial(s * s, log2_series), convert(factors.exponent, DType::f64));

  const Value w = clamp(convert(y, DType::f64) * log2_x, -beyond_f32, beyond_f32);
  const Value shifted = w + shift;
  const Value mantissa = polynomial(w - (shifted - shift), wide_exp2_series);
  return convert(mantissa * from_exponent_field(bits_of(shifted), DType::f64), DType::f32);
}

// x = n ln(2) + r, where |r| <= ln(2)/2.
struct Reduced {
  Value r;
  Value exponent;  // has `n + offset` in its low bits
};

Reduced reduce_by_ln2(Value x, int offset) {
  // The high part has 15 bits, so its product with n is exact even where `fma` rounds twice.
  constexpr double ln2_high = 0x1.62e4p-1;
  constexpr double ln2_low = std::numbers::ln2 - ln2_high;

  const double shift = rounding_shift(DType::f32) + offset;
  const Value shifted = fma(x, std::numbers::log2e, shift);
  const Value n = shifted - shift;
  return {fma(n, -ln2_low, fma(n, -ln2_high, x)), bits_of(shifted)};
}

Value log_of_mantissa(Value mantissa) {
  const Value f = mantissa - 1;
  const Value s = f / (mantissa + 1);
  const Value square = s * s;
  // The first term is 2s = f - s f, which lets the sum end with f, and that is exact.
  const Value later_terms = polynomial(square, std::span(log_series).subspan(1));
  return fma(s, fma(square, later_terms, -f), f);
}

}  // namespace

Exponential split_exponential(Value x, int offset) {
  const Reduced reduced = reduce_by_ln2(x, offset);
  return {polynomial(reduced.r, exp_series), reduced.exponent};
}

Exponential split_power_of_two(Value x, int offset) {
  const double shift = rounding_shift(DType::f32) + offset;
  const Value shifted = x + shift;
  return {polynomial(x - (shifted - shift), exp2_series), bits_of(shifted)};
}

Value assemble(const Exponential& e) {
  const Value half = e.exponent >> 1;
  const Value partly_scaled = e.mantissa * from_exponent_field(half, DType::f32);
  return partly_scaled * from_exponent_field(e.exponent - half, DType::f32);
}

// At the lower limit both shares of 2^n are 0, which spares the processor an underflow for the likes of a
// mask's -infinity.
Value exp(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::exp, x);
  return assemble(split_exponential(clamp(x, -176, 89), shared_offset));
}

Value exp2(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::exp2, x);
  return assemble(split_power_of_two(clamp(x, -shared_offset, 129), shared_offset));
}

// e^x - 1 = 2^n (e^r - 1) + (2^n - 1). Half of it is computed first, since 2^n may overflow where the result
// does not.
Value expm1(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::expm1, x);
  constexpr double saturated = -20;
  constexpr double linear = 0x1p-25;  // below this the result is x, which halving might round

  const Reduced reduced = reduce_by_ln2(clamp(x, saturated, 89), exponent_bias(DType::f32) - 1);
  const Value scale = from_exponent_field(reduced.exponent, DType::f32);
  const Value half = fma(scale, times_polynomial(reduced.r, reduced.r, expm1_series), scale - 0.5);
  return select(abs(x) < linear, x, half + half);
}

Value exp_of_non_positive(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::exp, x);
  constexpr double least_with_normal_result = -0x1.5d589ep6;  // -87.33654
  const Exponential e = split_exponential(x, exponent_bias(DType::f32));
  return select(x < least_with_normal_result, 0, e.mantissa * from_exponent_field(e.exponent, DType::f32));
}

Value log(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::log, x);
  const Factors factors = factorize(x);
  return select(x < 0, not_a_number,
                fma(factors.exponent, std::numbers::ln2, log_of_mantissa(factors.mantissa)));
}

Value log2(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::log2, x);
  const Factors factors = factorize(x);
  return select(x < 0, not_a_number,
                fma(log_of_mantissa(factors.mantissa), std::numbers::log2e, factors.exponent));
}

// Let u be 1 + x rounded, and d what that loses. Then ln(u + d) = ln(u) + d / u, to within rounding.
Value log1p(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::log1p, x);
  const Value u = x + 1;
  const Value lost = x - (u - 1);
  // Where u is 0 or infinite the quotient is NaN, and nothing has been lost.
  const Value correction = select(abs(lost) > 0, lost / u, 0);
  return select(equal(x, 0), x, log(u) + correction);
}

Value pow(Value x, Value y) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::pow, x, y);
  const Value magnitude = power_of_magnitude(abs(x), y);

  // An infinite y counts as an even integer.
  const Value whole = floor(y);
  const Value half = whole * 0.5;
  const Value is_odd = equal(whole, y) & not_equal(floor(half), half);
  const Value has_no_real_value = not_equal(whole, y) & (x < 0) & (x > -infinity);
  const Value is_one = equal(y, 0) | equal(x, 1) | (equal(x, -1) & equal(abs(y), infinity));

  const Value with_sign = select(is_odd, copy_sign(magnitude, x), magnitude);
  return select(is_one, 1, select(has_no_real_value, not_a_number, with_sign));
}

}  // namespace sinter::kernel
