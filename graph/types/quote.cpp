#include "sinter/graph/types/quote.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace sinter {

bool starts_identifier(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

bool continues_identifier(char c) { return starts_identifier(c) || (c >= '0' && c <= '9') || c == '.'; }

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7F) {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string quote_unless_identifier(std::string_view name) {
  const bool plain =
      !name.empty() && starts_identifier(name.front()) && std::ranges::all_of(name, continues_identifier);
  return plain ? std::string(name) : quote(name);
}

}  // namespace sinter
