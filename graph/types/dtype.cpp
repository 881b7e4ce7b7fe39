#include "sinter/graph/types/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace sinter {
namespace {

constexpr std::array<std::string_view, all_dtypes.size()> names = {
    "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"};

constexpr int half_mantissa_bits = 10;
constexpr int half_min_exponent = -14;
constexpr std::uint16_t half_sign = 0x8000;
constexpr std::uint16_t half_infinity = 0x7C00;
constexpr std::uint16_t half_nan = 0x7E00;
constexpr float half_overflow = 65520.0F;  // halfway from the largest half to 2^16

std::uint16_t half_magnitude(float value) {
  if (std::isnan(value)) return half_nan;
  if (value >= half_overflow) return half_infinity;
  const int exponent = std::max(std::ilogb(value), half_min_exponent);
  const float scaled = std::ldexp(value, half_mantissa_bits - exponent);
  const auto whole = static_cast<int>(scaled);
  const float fraction = scaled - static_cast<float>(whole);
  const bool round_up = fraction > 0.5F || (fraction == 0.5F && whole % 2 == 1);
  // A normal number's leading one adds one to the exponent field, and so does a carry out of the mantissa.
  return ((exponent - half_min_exponent) << half_mantissa_bits) + whole + (round_up ? 1 : 0);
}

}  // namespace

Float16::Float16(float value)
    : bits(half_magnitude(std::abs(value)) | (std::signbit(value) ? half_sign : 0)) {}

Float16::operator float() const {
  const int field = (bits & half_infinity) >> half_mantissa_bits;
  const int mantissa = bits & ((1 << half_mantissa_bits) - 1);
  float magnitude = 0;
  if ((bits & half_infinity) == half_infinity) {
    magnitude =
        mantissa == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  } else {
    const int significand = field == 0 ? mantissa : mantissa + (1 << half_mantissa_bits);
    const int exponent = std::max(field - 1, 0) + half_min_exponent - half_mantissa_bits;
    magnitude = std::ldexp(static_cast<float>(significand), exponent);
  }
  return (bits & half_sign) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value) {
  const auto word = std::bit_cast<std::uint32_t>(value);
  constexpr std::uint32_t quiet = 0x40;
  bits = std::isnan(value) ? (word >> 16) | quiet : (word + 0x7FFF + ((word >> 16) & 1)) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

int size_of(DType dtype) {
  return with_element_type(dtype, [](auto element) { return static_cast<int>(sizeof element); });
}

std::string_view to_string(DType dtype) { return names.at(static_cast<std::size_t>(dtype)); }

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace sinter
