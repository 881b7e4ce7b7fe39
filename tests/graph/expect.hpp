// What the graph suites expect of errors, and how their values appear in a failure.
#pragma once

#include <doctest/doctest.h>

#include "sinter/graph/types/tensor.hpp"

// The Error that `expression` throws must have `code`, and a message that contains `part`.
#define CHECK_ERROR(expression, code, part) \
  CHECK(::sinter::unmet_error([&] { static_cast<void>(expression); }, ::sinter::ErrorCode::code, part) == "")

namespace sinter {

// Says how `action` failed to throw the expected Error, or is empty if it did.
inline std::string unmet_error(const std::function<void()>& action, ErrorCode code, std::string_view part) {
  try {
    action();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (message.find(part) == std::string::npos) return "another message: " + message;
    return error.code() == code ? "" : "another code: " + message;
  }
  return "no error";
}

}  // namespace sinter

template <>
struct doctest::StringMaker<sinter::Dim> {
  static String convert(const sinter::Dim& dim) { return to_string(dim).c_str(); }
};

template <>
struct doctest::StringMaker<sinter::Tensor> {
  static String convert(const sinter::Tensor& tensor) {
    std::string text = to_string(tensor.type());
    for (std::int64_t i = 0; i < tensor.size(); ++i) text += ' ' + std::to_string(tensor.as_double(i));
    return text.c_str();
  }
};
