// Each parser that Sinter has of its own, as a function of bytes for a fuzzer to call.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sinter::test {

struct Parser {
  std::string_view name;
  void (*parse)(std::string_view bytes);
};

std::span<const Parser> all_parsers();

// Whether the parser takes the bytes. Whatever it throws is a fault, unless that is an Error which blames
// them.
bool accepts(const Parser& parser, std::string_view bytes);

}  // namespace sinter::test
