// What the tokenisers need of Unicode, from ICU, for text in UTF-8.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <unicode/regex.h>

namespace examples {

// Throws std::runtime_error with the place of the first bad byte.
void check_utf8(std::string_view text);
std::u32string code_points(std::string_view text);
// Each character by itself, so that a final sigma is like any other.
std::string lowercase(std::string_view text);
std::string strip_accents(std::string_view text);

// A regular expression.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  struct Piece {
    std::string_view text;
    bool matches;
  };
  // The matches and what lies between them, in order. None is empty.
  std::vector<Piece> split(std::string_view text) const;

 private:
  std::shared_ptr<const icu::RegexPattern> pattern_;
};

}  // namespace examples
