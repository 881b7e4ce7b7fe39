#include "sinter/graph/text/number.hpp"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

namespace sinter::text {
namespace {

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

// The built-in type that holds every value of the float type `T`.
template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
T plain_nan() {
  return T(std::numeric_limits<Wide<T>>::quiet_NaN());
}

template <typename T, typename... Base>
std::optional<T> from_whole_word(std::string_view word, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base...);
  if (error != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

template <typename T>
std::string format_float(T value) {
  const auto wide = static_cast<Wide<T>>(value);
  if (!std::isnan(wide)) return fmt::format("{}", wide);
  const auto bits = std::bit_cast<Bits<T>>(value);
  return bits == std::bit_cast<Bits<T>>(plain_nan<T>()) ? "nan" : fmt::format("{:#x}", bits);
}

template <typename T>
std::optional<T> parse_float(std::string_view word) {
  if (word == "nan") return plain_nan<T>();
  if (word.starts_with("0x")) {
    const auto bits = from_whole_word<Bits<T>>(word.substr(2), 16);
    return bits ? std::optional(std::bit_cast<T>(*bits)) : std::nullopt;
  }
  const auto wide = from_whole_word<Wide<T>>(word);
  if (!wide || std::isinf(static_cast<Wide<T>>(T(*wide))) != std::isinf(*wide)) return std::nullopt;
  return T(*wide);
}

template <typename T>
std::optional<T> parse_as(std::string_view word) {
  if constexpr (std::is_same_v<T, bool>) {
    if (word == "true" || word == "1") return true;
    if (word == "false" || word == "0") return false;
    return std::nullopt;
  } else if constexpr (std::is_integral_v<T>) {
    return from_whole_word<T>(word);
  } else {
    return parse_float<T>(word);
  }
}

}  // namespace

std::string format_number(DType dtype, const std::byte* element) {
  return with_element_type(dtype, [&]<typename T>(T) -> std::string {
    if constexpr (std::is_same_v<T, bool>) {
      return *element == std::byte{0} ? "false" : "true";
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(*reinterpret_cast<const T*>(element));
    } else {
      return format_float(*reinterpret_cast<const T*>(element));
    }
  });
}

bool parse_number(std::string_view word, DType dtype, std::byte* element) {
  return with_element_type(dtype, [&]<typename T>(T) {
    const std::optional<T> value = parse_as<T>(word);
    if (value) std::memcpy(element, &*value, sizeof(T));
    return value.has_value();
  });
}

}  // namespace sinter::text
