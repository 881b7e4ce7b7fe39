#include "sinter/examples/tokenizer/unicode.hpp"

#include <limits>
#include <stdexcept>

#include <fmt/format.h>
#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

namespace examples {
namespace {

void check(UErrorCode status) {
  if (U_FAILURE(status)) throw std::runtime_error(fmt::format("ICU failed with {}", u_errorName(status)));
}

icu::UnicodeString from_utf8(std::string_view text) {
  return icu::UnicodeString::fromUTF8({text.data(), static_cast<std::int32_t>(text.size())});
}

}  // namespace

void check_utf8(std::string_view text) { code_points(text); }

std::u32string code_points(std::string_view text) {
  if (text.size() > std::numeric_limits<std::int32_t>::max())
    throw std::runtime_error("the text is over 2 GiB");
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const auto length = static_cast<std::int32_t>(text.size());
  std::u32string points;
  for (std::int32_t at = 0; at < length;) {
    const std::int32_t start = at;
    UChar32 point = 0;
    U8_NEXT(bytes, at, length, point);
    if (point < 0) throw std::runtime_error(fmt::format("the text is not UTF-8 at its byte {}", start + 1));
    points += static_cast<char32_t>(point);
  }
  return points;
}

std::string lowercase(std::string_view text) {
  std::string lower;
  for (const char32_t point : code_points(text))
    icu::UnicodeString(static_cast<UChar32>(point)).toLower(icu::Locale::getRoot()).toUTF8String(lower);
  return lower;
}

std::string strip_accents(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* decomposition = icu::Normalizer2::getNFDInstance(status);
  check(status);
  const icu::UnicodeString parts = decomposition->normalize(from_utf8(text), status);
  check(status);
  icu::UnicodeString kept;
  for (std::int32_t at = 0; at < parts.length(); at = parts.moveIndex32(at, 1)) {
    if (u_charType(parts.char32At(at)) != U_NON_SPACING_MARK) kept.append(parts.char32At(at));
  }
  std::string bare;
  kept.toUTF8String(bare);
  return bare;
}

Pattern::Pattern(std::string_view expression) {
  UErrorCode status = U_ZERO_ERROR;
  pattern_.reset(icu::RegexPattern::compile(from_utf8(expression), 0, status));
  check(status);
}

std::vector<Pattern::Piece> Pattern::split(std::string_view text) const {
  UErrorCode status = U_ZERO_ERROR;
  // Over this, positions count bytes.
  const icu::LocalUTextPointer input(utext_openUTF8(nullptr, text.data(), text.size(), &status));
  const std::unique_ptr<icu::RegexMatcher> matcher(pattern_->matcher(status));
  check(status);
  matcher->reset(input.getAlias());
  matcher->setStackLimit(0, status);
  std::vector<Piece> pieces;
  std::size_t done = 0;
  const auto take_until = [&](std::size_t end, bool matches) {
    if (end > done) pieces.push_back({text.substr(done, end - done), matches});
    done = end;
  };
  while (matcher->find(status)) {
    take_until(matcher->start64(status), false);
    take_until(matcher->end64(status), true);
  }
  check(status);
  take_until(text.size(), false);
  return pieces;
}

}  // namespace examples
