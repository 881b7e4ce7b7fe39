#include "sinter/graph/text/scanner.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "sinter/graph/types/quote.hpp"

namespace sinter::text {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Bytes that an error shows on each side of its caret. A line may hold a whole weight matrix.
constexpr std::size_t context_bytes = 60;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

std::size_t count_characters(std::string_view utf8) {
  return utf8.size() - std::ranges::count_if(utf8, continues_character);
}

// Roughly the cells that a terminal gives it. UTF-8 sorts as its code points do.
std::size_t display_width(std::string_view utf8) {
  struct Range {
    std::string_view first;
    std::string_view end;
    int width;
  };
  constexpr std::array<Range, 6> ranges{{{"\u0300", "\u0370", 0},  // combining accents
                                         {"\u200B", "\u200E", 0},
                                         {"\u2E80", "\uA4D0", 2},  // Chinese and Japanese
                                         {"\uAC00", "\uD7A4", 2},  // Korean
                                         {"\uFF01", "\uFF61", 2},
                                         {"\U0001F300", "\U00040000", 2}}};
  std::size_t width = 0;
  for (; !utf8.empty(); utf8.remove_prefix(1)) {
    if (continues_character(utf8.front())) continue;
    const auto* range = std::ranges::find_if(
        ranges, [&](const Range& each) { return each.first <= utf8 && utf8 < each.end; });
    width += range == ranges.end() ? 1 : range->width;
  }
  return width;
}

// The length of `text` up to the first byte from `start` on that is not `wanted`.
template <typename Predicate>
std::size_t length_while(std::string_view text, std::size_t start, Predicate wanted) {
  return std::find_if_not(text.begin() + start, text.end(), wanted) - text.begin();
}

// The part of `line` around the byte `offset`, and under it a caret.
std::string excerpt(std::string_view line, std::size_t offset) {
  const std::size_t first = length_while(line, offset - std::min(offset, context_bytes), continues_character);
  const std::size_t last =
      length_while(line, std::min(line.size(), offset + context_bytes), continues_character);
  const std::size_t caret = std::max(offset, first);
  const std::string before = (first > 0 ? "..." : "") + std::string(line.substr(first, caret - first));
  std::string shown =
      before + std::string(line.substr(caret, last - caret)) + (last < line.size() ? "..." : "");
  std::ranges::replace_if(shown, is_control, ' ');
  return fmt::format("  {}\n  {}^", shown, std::string(display_width(before), ' '));
}

// Names a likely cause of an error that an excerpt of `line` cannot show.
std::string_view invisible_cause(std::string_view line) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> causes{{
      {"\u00A0", ". This line has a no-break space"},
      {"\u200B", ". This line has a zero-width space"},
      {byte_order_mark, ". This line has a byte order mark, which only the first may start with"},
      {"\u201C", ". This line has curly quotes"},
      {"\u2212", ". This line has a typographic minus sign"},
      {"\x1B[", ". This line has a terminal's colour codes"},
      {"\r", ". A line ends in LF or CRLF, not in CR alone"},
  }};
  for (const auto& [sign, cause] : causes) {
    if (line.find(sign) != std::string_view::npos) return cause;
  }
  return "";
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view source_name)
    : text_(text), source_name_(source_name) {
  if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
    throw Error(ErrorCode::invalid_file,
                fmt::format("{}:1:1: the text is UTF-16. Save it as UTF-8", source_name));
  }
  take(0);
}

bool Scanner::at_name() const { return at("\"") || !identifier_ahead().empty(); }

bool Scanner::at_digit() const { return !at_end() && is_digit(text_[position_]); }

bool Scanner::at_key() const {
  if (!at_name()) return false;
  Scanner ahead = *this;
  ahead.name("a name");
  return ahead.at("=");
}

bool Scanner::accept(std::string_view punctuation) {
  if (!at(punctuation)) return false;
  take(punctuation.size());
  return true;
}

bool Scanner::accept_word(std::string_view word) { return identifier_ahead() == word && accept(word); }

void Scanner::expect(std::string_view punctuation) {
  if (!accept(punctuation)) fail_expecting(fmt::format("'{}'", punctuation));
}

std::string Scanner::name(std::string_view what) {
  if (!at_name()) fail_expecting(what);
  return at("\"") ? quoted_string() : std::string(take(identifier_ahead().size()));
}

std::string_view Scanner::integer_word(std::string_view what) {
  const std::size_t sign = at("-") ? 1 : 0;
  const std::size_t length = length_while(rest(), sign, is_digit);
  if (length == sign) fail_expecting(what);
  return take(length);
}

std::string_view Scanner::number_word(std::string_view what) {
  const std::size_t length =
      length_while(rest(), 0, [](char c) { return continues_identifier(c) || c == '-' || c == '+'; });
  if (length == 0) fail_expecting(what);
  return take(length);
}

void Scanner::fail_expecting(std::string_view what) const {
  std::string found = at_end() ? "the end of the text" : "the end of the line";
  if (!at_end() && !at("\n")) {
    const std::size_t length = length_while(rest(), 0, continues_identifier);
    found = quote(rest().substr(0, std::clamp<std::size_t>(length, 1, context_bytes)));
  }
  fail_at(position_, fmt::format("expected {}, found {}", what, found));
}

void Scanner::fail_at(std::size_t position, std::string_view problem, ErrorCode code) const {
  const std::string_view before = text_.substr(0, position);
  const std::size_t start = before.rfind('\n') + 1;  // which is 0 on the first line
  std::string_view line = text_.substr(start, text_.find('\n', position) - start);
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::size_t offset = std::min(position - start, line.size());
  throw Error(code, fmt::format("{}:{}:{}: {}{}\n{}", source_name_, 1 + std::ranges::count(before, '\n'),
                                1 + count_characters(line.substr(0, offset)), problem, invisible_cause(line),
                                excerpt(line, offset)));
}

std::string_view Scanner::identifier_ahead() const {
  if (at_end() || !starts_identifier(text_[position_])) return {};
  return rest().substr(0, length_while(rest(), 0, continues_identifier));
}

std::string_view Scanner::take(std::size_t length) {
  const std::string_view taken = rest().substr(0, length);
  position_ =
      length_while(text_, position_ + length, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
  if (at("#")) position_ = std::min(text_.find('\n', position_), text_.size());
  return taken;
}

std::string Scanner::quoted_string() {
  const std::size_t opening = position_++;
  std::string value;
  while (!accept("\"")) {
    if (at_end() || at("\n")) fail_at(opening, "this string has no closing quote");
    value += at("\\") ? escape() : text_[position_++];
  }
  return value;
}

char Scanner::escape() {
  if (at("\\\\") || at("\\\"")) {
    position_ += 2;
    return text_[position_ - 1];
  }
  if (at("\\x") && rest().size() >= 4) {
    const char* digits = &text_[position_ + 2];
    unsigned char byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      position_ += 4;
      return static_cast<char>(byte);
    }
  }
  fail_at(position_, R"(unknown escape. The escapes are \\, \" and \xNN)");
}

}  // namespace sinter::text
