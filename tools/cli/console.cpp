#include "sinter/tools/cli/console.hpp"

#include <array>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sinter/graph/types/printable.hpp"

namespace sinter::cli {
namespace {

// Work that ends sooner than this needs no progress line.
constexpr std::chrono::milliseconds patience{500};
constexpr std::chrono::milliseconds tick{200};

// What the progress line's thread shares with the rest.
struct Screen {
  std::mutex mutex;
  std::string activity;
  bool shows_progress = false;

  void erase_progress() {
    if (std::exchange(shows_progress, false)) std::fputs("\r\x1b[K", stderr);
  }
};
Screen screen;

std::string_view environment(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one
  return value == nullptr ? "" : value;
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && environment("TERM") != "dumb"; }

void write_escaped(std::FILE* stream, std::string_view text) {
  while (!text.empty()) {
    std::size_t plain = 0;
    while (plain < text.size()) {
      const bool is_layout = text[plain] == '\n' || text[plain] == '\t';
      const std::size_t length = is_layout ? 1 : printable_length(text.substr(plain));
      if (length == 0) break;
      plain += length;
    }
    std::fwrite(text.data(), 1, plain, stream);
    if (plain == text.size()) return;
    std::fprintf(stream, "\\x%02x", static_cast<unsigned char>(text[plain]));
    text.remove_prefix(plain + 1);
  }
}

void write_coloured(std::FILE* stream, std::string_view text, Colour colour) {
  constexpr std::array codes = {"", "\x1b[1m", "\x1b[31m", "\x1b[32m", "\x1b[33m"};
  const bool coloured = colour != Colour::none && environment("NO_COLOR").empty() && is_terminal(stream);
  if (coloured) std::fputs(codes.at(static_cast<std::size_t>(colour)), stream);
  write_escaped(stream, text);
  if (coloured) std::fputs("\x1b[0m", stream);
}

// A line that wrapped could not be erased, so it is cut to the terminal's width, in plain ASCII.
void draw_progress(std::chrono::duration<double> elapsed) {
  winsize size{};
  const std::size_t width =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  std::string line =
      fmt::format("sinter: {:.0f} s: {}", elapsed.count(), screen.activity).substr(0, width - 1);
  for (char& c : line) {
    if (c < ' ' || c > '~') c = '?';
  }
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  screen.shows_progress = true;
}

}  // namespace

void write_result(std::string_view text, Colour colour) {
  const std::scoped_lock lock(screen.mutex);
  screen.erase_progress();
  write_coloured(stdout, text, colour);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    fail(ErrorCode::io, "cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void write_message(const char* kind, std::string_view text) noexcept {
  const std::scoped_lock lock(screen.mutex);
  screen.erase_progress();
  std::fputs("sinter: ", stderr);
  write_coloured(stderr, kind, std::string_view(kind) == "error" ? Colour::red : Colour::bold);
  std::fputs(": ", stderr);
  write_escaped(stderr, text);
  std::fputc('\n', stderr);
}

class Progress::Ticker {
 public:
  Ticker() : thread_([this] { run(); }) {}
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() {
    {
      const std::scoped_lock lock(screen.mutex);
      done_ = true;
      screen.erase_progress();
    }
    wake_.notify_one();
    thread_.join();
  }

 private:
  void run() {
    const auto start = std::chrono::steady_clock::now();
    std::unique_lock lock(screen.mutex);
    for (auto wait = patience; !wake_.wait_for(lock, wait, [&] { return done_; }); wait = tick)
      draw_progress(std::chrono::steady_clock::now() - start);
  }

  std::condition_variable wake_;
  bool done_ = false;
  std::thread thread_;
};

// A pager that reads the results from a pipe has the terminal to itself.
Progress::Progress(std::string activity) {
  const std::scoped_lock lock(screen.mutex);
  outer_activity_ = std::exchange(screen.activity, std::move(activity));
  struct stat output{};
  const bool piped = fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
  if (outer_activity_.empty() && is_terminal(stderr) && !piped) ticker_ = std::make_unique<Ticker>();
}

Progress::~Progress() {
  ticker_.reset();
  update(std::move(outer_activity_));
}

void Progress::update(std::string activity) {
  const std::scoped_lock lock(screen.mutex);
  screen.activity = std::move(activity);
}

}  // namespace sinter::cli
