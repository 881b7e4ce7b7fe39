// The only way to standard output and standard error. A model may put any bytes in a name, so control
// characters other than newline and tab, and bytes that are not UTF-8, are written as `\xNN`.
#pragma once

#include <memory>

#include "sinter/graph/types/format.hpp"

namespace sinter::cli {

// Shown only on a terminal, and never if NO_COLOR is set.
enum class Colour { none, bold, red, green, yellow };

// To standard output. Throws `io` if the text cannot be written.
void write_result(std::string_view text, Colour colour = Colour::none);
// "sinter: <kind>: <text>", to standard error. Allocates nothing, so it can report that memory has run out.
void write_message(const char* kind, std::string_view text) noexcept;

// While it exists, and once the work has proved long, one line on standard error says what is being done and
// for how long. Only a terminal gets it, and other output erases it. The newest of several is shown.
class Progress {
 public:
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(std::string activity);

 private:
  class Ticker;

  std::string outer_activity_;
  std::unique_ptr<Ticker> ticker_;  // of the outermost
};

template <typename... Args>
void print_line(fmt::format_string<Args...> line, Args&&... args) {
  write_result(fmt::format(line, std::forward<Args>(args)...) + '\n');
}

template <typename... Args>
void notice(fmt::format_string<Args...> message, Args&&... args) {
  write_message("note", fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace sinter::cli
