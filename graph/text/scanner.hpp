// A cursor over graph text: its words and punctuation, and errors that point into it.
#pragma once

#include <string>
#include <string_view>

#include "sinter/graph/types/error.hpp"

namespace sinter::text {

// Always rests on the next thing that is neither a space nor a comment. A copy serves to look ahead.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view source_name);

  std::size_t position() const { return position_; }
  bool at_end() const { return position_ == text_.size(); }
  bool at(std::string_view punctuation) const { return rest().starts_with(punctuation); }
  bool at_statement_end() const { return at_end() || at("\n") || at(";"); }
  // An identifier or a quoted string.
  bool at_name() const;
  bool at_digit() const;
  // `name =`
  bool at_key() const;

  // These move on, and return true, if that is what comes next.
  bool accept(std::string_view punctuation);
  bool accept_word(std::string_view word);

  // These fail with "expected `what`" if something else comes next.
  void expect(std::string_view punctuation);
  std::string name(std::string_view what);
  // An optional minus sign and digits.
  std::string_view integer_word(std::string_view what);
  // What may be a value of some dtype, such as `-1.5e-3`, `inf` or `true`.
  std::string_view number_word(std::string_view what);

  [[noreturn]] void fail_expecting(std::string_view what) const;
  // Throws "source:line:column: problem", then the line and a caret under `position`.
  [[noreturn]] void fail_at(std::size_t position, std::string_view problem,
                            ErrorCode code = ErrorCode::invalid_file) const;

  // Calls `action`, and cites `position` in any Error that it throws.
  template <typename Action>
  auto citing(std::size_t position, Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      fail_at(position, error.what(), error.code());
    }
  }

 private:
  std::string_view rest() const { return text_.substr(position_); }
  std::string_view identifier_ahead() const;
  // Moves past `length` bytes and any spaces and comment after them.
  std::string_view take(std::size_t length);
  std::string quoted_string();
  char escape();

  std::string_view text_;
  std::string_view source_name_;
  std::size_t position_ = 0;
};

}  // namespace sinter::text
