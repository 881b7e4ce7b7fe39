// Conversion of one element between dtypes: the definition of `cast`.
#pragma once

#include <cmath>
#include <limits>

#include "sinter/graph/types/dtype.hpp"

namespace sinter {

// Integers wrap; a float saturates into an integer, with NaN giving 0; anything but zero is true; the 16-bit
// floats convert by way of f32.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (is_half(dtype_of<From>())) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (is_half(dtype_of<To>())) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// Whether the integer or bool `dtype` has an element equal to `value`. Converting there and back cannot tell:
// 2^63 saturates to 2^63 - 1, which rounds to 2^63 again.
inline bool holds_exactly(DType dtype, double value) {
  const int bits = dtype == DType::boolean ? 1 : 8 * size_of(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  const double end = std::ldexp(1.0, bits);
  return value == std::trunc(value) && value < end && value >= (is_signed_integer(dtype) ? -end : 0);
}

}  // namespace sinter
