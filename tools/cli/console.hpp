// The only way to standard output and standard error. A model may put any bytes in a name, so control
// characters other than newline and tab, and bytes that are not UTF-8, are written as `\xNN`.
#pragma once

#include "sinter/graph/types/format.hpp"

namespace sinter::cli {

// To standard output. Throws `io` if the text cannot be written.
void write_result(std::string_view text);
// "sinter: <kind>: <text>", to standard error. Allocates nothing, so it can report that memory has run out.
void write_message(const char* kind, std::string_view text) noexcept;

template <typename... Args>
void print_line(fmt::format_string<Args...> line, Args&&... args) {
  write_result(fmt::format(line, std::forward<Args>(args)...) + '\n');
}

template <typename... Args>
void notice(fmt::format_string<Args...> message, Args&&... args) {
  write_message("note", fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace sinter::cli
