// fmt support for Sinter's types, and errors with formatted messages.
#pragma once

#include <fmt/format.h>

#include "sinter/graph/types/error.hpp"
#include "sinter/graph/types/shape.hpp"

namespace sinter {

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(code, fmt::format(message, std::forward<Args>(args)...));
}

// Formats any type that has a `to_string`.
struct FormatAsString : fmt::formatter<fmt::string_view> {
  template <typename T>
  auto format(const T& value, fmt::format_context& context) const {
    const auto text = to_string(value);
    return fmt::formatter<fmt::string_view>::format(fmt::string_view(text), context);
  }
};

}  // namespace sinter

template <>
struct fmt::formatter<sinter::DType> : sinter::FormatAsString {};
template <>
struct fmt::formatter<sinter::Dim> : sinter::FormatAsString {};
template <>
struct fmt::formatter<sinter::TensorType> : sinter::FormatAsString {};
