#include "sinter/tests/simulator/compiler/host_compiler.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

namespace sinter::simulator {
namespace {

namespace fs = std::filesystem;

// All suites together leave a small part of this.
constexpr std::uintmax_t cache_bytes = std::uintmax_t{256} << 20;
// A file that was used this recently may be about to be loaded, or still being written.
constexpr std::chrono::minutes grace{10};
constexpr int compilations_between_prunings = 256;

fs::path cache_folder() {
  if (const char* folder = secure_getenv("SINTER_SIMULATOR_CACHE")) return fs::absolute(folder);
  if (const char* folder = secure_getenv("XDG_CACHE_HOME")) return fs::path(folder) / "sinter/simulator";
  if (const char* folder = secure_getenv("HOME")) return fs::path(folder) / ".cache/sinter/simulator";
  throw std::runtime_error("the simulator has no folder for its kernels: set SINTER_SIMULATOR_CACHE");
}

// Removes the least recently used of its own files. Others may be doing the same, so no failure matters.
void prune(const fs::path& folder) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, std::string>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.path().filename().string().starts_with("kernels-")) continue;
    files.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  std::ranges::sort(files, std::greater());
  std::uintmax_t kept = 0;
  for (const auto& [used, path] : files) {
    std::error_code gone;
    const std::uintmax_t size = fs::file_size(path, gone);
    if (!gone) kept += size;
    if (kept > cache_bytes && used + grace < fs::file_time_type::clock::now()) fs::remove(path, ignored);
  }
}

std::vector<std::string> compiler_command() {
  std::vector<std::string> command = {SINTER_HOST_COMPILER,
                                      "-std=c++17",
                                      "-Og",
                                      "-w",
                                      "-pipe",
                                      "-fPIC",
                                      "-shared",
                                      "-nostdlib",
                                      "-nostdinc",
                                      "-s",
                                      "-fvisibility=hidden",
                                      "-ffp-contract=off",
                                      "-fno-math-errno",
                                      "-fno-strict-aliasing",
                                      "-fno-exceptions",
                                      "-fno-asynchronous-unwind-tables",
                                      "-fno-stack-protector"};
#ifdef SINTER_HOST_LINKER
  command.emplace_back(SINTER_HOST_LINKER);
#endif
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) command.emplace_back("-mfma");
#endif
  return command;
}

std::string file_name(const std::vector<std::string>& command, const std::string& text) {
  std::string everything = SINTER_HOST_COMPILER_VERSION;
  for (const std::string& word : command) everything += word + '\n';
  everything += text;
  const XXH128_hash_t hash = XXH3_128bits(everything.data(), everything.size());
  std::ostringstream name;
  name << "kernels-" << std::hex << hash.high64 << '-' << hash.low64;
  return name.str();
}

bool succeeds(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t process = 0;
  const int error = posix_spawn(&process, arguments.front(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + command.front());
  int status = 0;
  while (waitpid(process, &status, 0) < 0) {
    if (errno != EINTR) return false;
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

struct TemporaryFile {
  std::string path;

  ~TemporaryFile() { unlink(path.c_str()); }
};

}  // namespace

std::string compile_for_host(const std::string& text) {
  std::vector<std::string> command = compiler_command();
  const fs::path folder = cache_folder();
  const std::string stem = folder / file_name(command, text);
  std::string object = stem + ".so";
  const bool marked_as_used = utimensat(AT_FDCWD, object.c_str(), nullptr, 0) == 0;
  if (marked_as_used) return object;

  fs::create_directories(folder);
  static std::atomic<int> compilations = 0;
  if (compilations++ % compilations_between_prunings == 0) prune(folder);

  const std::string own_stem = stem + "." + std::to_string(gettid());
  const TemporaryFile source{own_stem + ".cpp"};
  const TemporaryFile output{own_stem + ".out"};
  const TemporaryFile log{own_stem + ".log"};
  if (!(std::ofstream(source.path) << text << std::flush))
    throw std::runtime_error("cannot write " + source.path);
  command.insert(command.end(), {source.path, "-o", output.path});
  if (!succeeds(command, log.path)) {
    std::ostringstream messages;
    messages << std::ifstream(log.path).rdbuf();
    throw std::runtime_error(messages.str());
  }
  fs::rename(output.path, object);
  return object;
}

}  // namespace sinter::simulator
