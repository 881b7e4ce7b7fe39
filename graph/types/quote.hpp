// How names from a model are written, so that any bytes stay one harmless token.
#pragma once

#include <string>
#include <string_view>

namespace sinter {

// An identifier is a letter, `_` or non-ASCII character, then any of those, digits and dots.
bool starts_identifier(char c);
bool continues_identifier(char c);

// In double quotes, with `\"`, `\\`, and `\xNN` for control characters.
std::string quote(std::string_view text);
std::string quote_unless_identifier(std::string_view name);

}  // namespace sinter
