#include "sinter/tools/cli/console.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace sinter::cli {
namespace {

// The bytes in the character that `text` starts with, or 0 if a terminal should not see it.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned char lead = byte(0);
  if (lead < 0x80) return (lead >= ' ' && lead != 0x7F) || lead == '\n' || lead == '\t' ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2 + (lead >= 0xE0) + (lead >= 0xF0);
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  // U+0080 to U+009F are control characters too, and an overlong form could spell any.
  const bool control = lead == 0xC2 && byte(1) < 0xA0;
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  return control || overlong ? 0 : length;
}

void write_escaped(std::FILE* stream, std::string_view text) {
  while (!text.empty()) {
    std::size_t plain = 0;
    while (plain < text.size()) {
      const std::size_t length = printable_length(text.substr(plain));
      if (length == 0) break;
      plain += length;
    }
    std::fwrite(text.data(), 1, plain, stream);
    if (plain == text.size()) return;
    std::fprintf(stream, "\\x%02x", static_cast<unsigned char>(text[plain]));
    text.remove_prefix(plain + 1);
  }
}

}  // namespace

void write_result(std::string_view text) {
  write_escaped(stdout, text);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    fail(ErrorCode::io, "cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void write_message(const char* kind, std::string_view text) noexcept {
  std::fprintf(stderr, "sinter: %s: ", kind);
  write_escaped(stderr, text);
  std::fputc('\n', stderr);
}

}  // namespace sinter::cli
