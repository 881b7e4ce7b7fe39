// Arithmetic on one double, int64 or uint64, with every case defined: integers wrap, and nothing traps.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "sinter/graph/types/dtype.hpp"

namespace sinter::ir::scalar {

// Calls `compute(T{})` with the 64-bit type that holds any value of `dtype`.
template <typename Compute>
auto in_widest_type(DType dtype, Compute compute) {
  if (is_float(dtype)) return compute(double{});
  return is_signed_integer(dtype) ? compute(std::int64_t{}) : compute(std::uint64_t{});
}

// Unsigned for an integer, so that overflow wraps.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <typename T>
T negate(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <typename T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// True for -0.0 too.
template <typename T>
bool is_negative(T a) {
  return std::signbit(static_cast<double>(a));
}

template <typename T>
bool is_minus_one(T a) {
  return std::is_signed_v<T> && a == static_cast<T>(-1);
}

template <typename T>
T magnitude(T a) {
  return is_negative(a) ? negate(a) : a;
}

// Zeros and NaN stay as they are.
template <typename T>
T sign(T a) {
  if (a == 0 || std::isnan(a)) return a;
  return static_cast<T>(is_negative(a) ? -1 : 1);
}

template <typename T>
T divide(T a, T b) {
  if (std::is_integral_v<T> && b == 0) return 0;
  return is_minus_one(b) ? negate(a) : a / b;
}

template <typename T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || is_minus_one(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if (is_negative(rest) == is_negative(b)) return rest;
  return rest == 0 ? negate(rest) : rest + b;
}

// The quotient that goes with `floored_remainder`, as Python's `//`.
template <typename T>
T floored_quotient(T a, T b) {
  const T rest = truncated_remainder(a, b);
  const T correction = rest != 0 && is_negative(rest) != is_negative(b) ? 1 : 0;
  if constexpr (std::is_integral_v<T>) {
    return divide(a, b) - correction;
  } else {
    if (b == 0) return a / b;
    const T quotient = std::round((a - rest) / b - correction);
    return quotient == 0 ? std::copysign(T{0}, a / b) : quotient;
  }
}

// A negative integer exponent gives the truncated quotient: 0, unless the base is 1 or -1.
template <typename T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (is_negative(exponent) && base != 1 && !is_minus_one(base)) return 0;
    T result = 1;
    for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = multiply(result, base);
      base = multiply(base, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

// IEEE 754's minimum and maximum: NaN wins, and -0 is below +0, so the order of operands never matters.
template <typename T>
T minimum(T a, T b) {
  return std::isnan(a) || a < b || (a == b && is_negative(a)) ? a : b;
}

template <typename T>
T maximum(T a, T b) {
  return std::isnan(a) || a > b || (a == b && !is_negative(a)) ? a : b;
}

}  // namespace sinter::ir::scalar
