// What the transcendental functions share. tools/math/fit.py derives their coefficients. An error that is
// quoted with a polynomial is its largest relative one, before any rounding.
#pragma once

#include <limits>
#include <span>

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::kernel {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// c[0] + c[1] x + c[2] x^2 + ..., by Horner's rule.
inline Value polynomial(Value x, std::span<const double> c) {
  Value sum = like(x, c.back());
  for (std::size_t i = c.size() - 1; i-- > 0;) sum = fma(sum, x, c[i]);
  return sum;
}

// x P(y), for a P that starts with 1. The sum ends with x, which is exact, so the other terms' errors shrink.
inline Value times_polynomial(Value x, Value y, std::span<const double> c) {
  return fma(y * polynomial(y, c.subspan(1)), x, x);
}

// `copy_sign` for an f32, an instruction shorter because `magnitude` has no sign to clear.
inline Value with_sign_of(Value magnitude, Value x) {
  return bitcast(bits_of(magnitude) | (bits_of(x) & (1U << 31)), DType::f32);
}

// These pass NaN on.
inline Value at_most(Value x, double high) { return lesser_of(like(x, high), x); }
inline Value at_least(Value x, double low) { return greater_of(like(x, low), x); }
inline Value clamp(Value x, double low, double high) { return at_most(at_least(x, low), high); }

// Floats of this size are 1 apart. So adding it rounds a smaller number to an integer, and leaves that
// integer in the low bits of the sum.
constexpr double rounding_shift(DType dtype) { return dtype == DType::f32 ? 0x1.8p23 : 0x1.8p52; }

constexpr int fraction_bits(DType dtype) { return dtype == DType::f32 ? 23 : 52; }
constexpr int exponent_bias(DType dtype) { return dtype == DType::f32 ? 127 : 1023; }

// 2^(e - bias), where `e` is in the low bits of `bits`; but 0 where `e` is 0.
inline Value from_exponent_field(Value bits, DType dtype) {
  return bitcast(bits << fraction_bits(dtype), dtype);
}

// An f32 result as 2^n mantissa.
struct Exponential {
  Value mantissa;  // between sqrt(1/2) and sqrt(2)
  Value exponent;  // has `n + offset` in its low bits
};

// e^x, for |x| < 177.
Exponential split_exponential(Value x, int offset);
// 2^x, for |x| < 256.
Exponential split_power_of_two(Value x, int offset);

// No one float spans every 2^n, so with this offset two share it.
inline constexpr int shared_offset = 2 * exponent_bias(DType::f32);
// The value of an Exponential that has that offset. It overflows and underflows as it should.
Value assemble(const Exponential& e);

}  // namespace sinter::kernel
