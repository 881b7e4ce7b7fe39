#include "sinter/tests/tools/workspace.hpp"

#include <csignal>
#include <iomanip>
#include <sstream>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

int open_for_writing(const char* path) { return open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600); }

// A pseudo-terminal's own end, and the path of the end that a program writes to.
std::pair<int, std::string> open_terminal() {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  std::array<char, 64> path{};
  REQUIRE((terminal != -1 && unlockpt(terminal) == 0 && ptsname_r(terminal, path.data(), path.size()) == 0));
  return {terminal, path.data()};
}

Outcome run_on_terminal(const std::filesystem::path& folder, char* const* argv) {
  const auto [terminal, path] = open_terminal();
  const int screen = open(path.c_str(), O_WRONLY | O_NOCTTY);
  const pid_t child = fork();
  if (child == 0) {
    if (chdir(folder.c_str()) == 0 && dup2(screen, STDOUT_FILENO) != -1 && dup2(screen, STDERR_FILENO) != -1)
      execv(argv[0], argv);
    _exit(127);
  }
  close(screen);
  Outcome outcome;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(terminal, block.data(), block.size())) > 0;)
    outcome.out.append(block.data(), size);
  close(terminal);
  REQUIRE(waitpid(child, &outcome.status, 0) == child);
  outcome.status = WIFEXITED(outcome.status) ? WEXITSTATUS(outcome.status) : 128 + WTERMSIG(outcome.status);
  return outcome;
}

int open_sink(Sink sink) {
  const int file = open_for_writing(".stdout");
  if (sink == Sink::file) return file;
  if (sink == Sink::full_device) return open("/dev/full", O_WRONLY);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return -1;
  close(ends[0]);
  std::signal(SIGPIPE, SIG_IGN);  // as some launchers leave it
  return ends[1];
}

bool impose(const std::optional<Allowance>& allowance) {
  if (!allowance || SINTER_SANITIZED) return true;
  const rlim_t bytes = static_cast<rlim_t>(allowance->megabytes) * 1'000'000;
  const auto seconds = static_cast<rlim_t>(allowance->seconds);
  const rlimit memory{bytes, bytes};
  const rlimit duration{seconds, seconds};
  return setrlimit(RLIMIT_AS, &memory) == 0 && setrlimit(RLIMIT_CPU, &duration) == 0;
}

[[noreturn]] void become_sinter(const std::filesystem::path& folder, char* const* argv, Sink sink,
                                const std::optional<Allowance>& allowance) {
  if (impose(allowance) && chdir(folder.c_str()) == 0 && dup2(open_sink(sink), STDOUT_FILENO) != -1 &&
      dup2(open_for_writing(".stderr"), STDERR_FILENO) != -1) {
    execv(argv[0], argv);
  }
  _exit(127);
}

}  // namespace

Workspace::Workspace() {
  std::string name = std::filesystem::temp_directory_path() / "sinter-cli-XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  folder_ = name;
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Workspace::write(std::string_view name, std::string_view contents) const {
  std::filesystem::create_directories(path(name).parent_path());
  write_file(path(name), contents);
}

std::string Workspace::read(std::string_view name) const {
  return std::string(MappedFile(path(name)).text());
}

void Workspace::save(std::string_view name, const Tensor& tensor) const { npy::save(path(name), tensor); }

Tensor Workspace::load(std::string_view name) const { return npy::load(path(name)); }

Outcome Workspace::sinter(const std::string& arguments, Sink sink) const {
  std::vector<std::string> words = {SINTER_PROGRAM};
  std::istringstream stream(arguments);
  for (std::string word; stream >> std::quoted(word, '`');) words.push_back(word);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  const ChangedVariable cache("SINTER_CACHE_DIR", path(cache_folder).c_str());
  if (sink == Sink::terminal) return run_on_terminal(folder_, argv.data());
  const pid_t child = fork();
  if (child == 0) become_sinter(folder_, argv.data(), sink, allowance_);
  int status = 0;
  REQUIRE(child != -1);
  REQUIRE(waitpid(child, &status, 0) == child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(".stdout"), read(".stderr")};
}

Outcome Workspace::succeeds(const std::string& arguments) const {
  Outcome outcome = sinter(arguments);
  INFO("sinter ", arguments, "\n", outcome.out, outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

void Workspace::fails(const std::string& arguments, int status, Words words) const {
  const Outcome outcome = sinter(arguments);
  INFO("sinter ", arguments, "\n", outcome.out, outcome.err);
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  const std::size_t error = outcome.err.find("sinter: error: ");
  REQUIRE(error != std::string::npos);
  check_contains(outcome.err.substr(error), words);
}

void check_contains(const std::string& text, Words words) {
  for (const std::string_view word : words) {
    CHECK_MESSAGE(text.find(word) != std::string::npos, "no '", std::string(word), "' in:\n", text);
  }
}

void check_lacks(const std::string& text, Words words) {
  for (const std::string_view word : words) {
    CHECK_MESSAGE(text.find(word) == std::string::npos, "'", std::string(word), "' is in:\n", text);
  }
}

std::vector<std::string> target_flags() {
  std::vector<std::string> flags = {" --target reference"};
  if (SINTER_WITH_LLVM) flags.emplace_back(" --target cpu");
  if (SINTER_WITH_CUDA) flags.emplace_back(" --target cuda");
  return flags;
}

}  // namespace sinter::test
