// Sinter leaves the process that hosts it alone.
#include <cfenv>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "sinter/runtime/context_pool.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"

namespace sinter::test {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t many_rows = 300;  // enough to wake the helpers

// Whether `body` returns true in a forked child, which neither hangs nor exits by itself.
bool holds_in_child(const std::function<bool()>& body) {
  constexpr int held = 42;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    try {
      _exit(body() ? held : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == held;
}

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

// Compiles, runs, fails and drops.
void use_everything() {
  ContextPool pool(served_model(0), 1, {.max_arena_bytes = 1 << 22, .threads = 2});
  run_rows(*pool.acquire(), 0, many_rows);
  CHECK_THROWS_AS(run_rows(*pool.acquire(), 0, 5000), Error);
}

TEST_CASE("a forked child runs on threads of its own, or just drops the contexts") {
  const Executable executable = served_model(0);
  std::optional<Context> context = executable.make_context({.threads = 3});
  const Tensor expected = run_rows(*context, 0, many_rows);
  CHECK(holds_in_child([&] {
    const bool same = run_rows(*context, 0, many_rows) == expected && thread_count() == 3;
    context.reset();
    Context fresh = executable.make_context({.threads = 2});
    return same && run_rows(fresh, 0, many_rows) == expected;
  }));
  CHECK(holds_in_child([&] {
    context.reset();
    return true;
  }));
  CHECK(bool{run_rows(*context, 0, many_rows) == expected});
}

TEST_CASE("an idle process uses no CPU from 10 ms after its last run") {
  Context context = served_model(0).make_context({.threads = 4});
  run_rows(context, 0, many_rows);
  REQUIRE(thread_count() >= 4);
  std::this_thread::sleep_for(10ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(300ms);
  // A thread that spins would take a hundred times this, which allows for the sleep itself.
  CHECK(std::clock() - before < CLOCKS_PER_SEC * 3 / 1000);
}

TEST_CASE("nothing is printed") {
  std::FILE* captured = std::tmpfile();
  REQUIRE(captured != nullptr);
  CHECK(holds_in_child([&] {
    dup2(fileno(captured), STDOUT_FILENO);
    dup2(fileno(captured), STDERR_FILENO);
    use_everything();
    return std::fflush(nullptr) == 0;
  }));
  CHECK(lseek(fileno(captured), 0, SEEK_END) == 0);
  std::fclose(captured);
}

// A library would install its handlers on first use, so CTest also runs this case in a process of its own.
TEST_CASE("the signal handlers and the floating-point mode stay as they were") {
  const auto handlers = signal_handlers();
  std::fesetround(FE_TOWARDZERO);
  use_everything();
  const volatile float tiny = 1e-10F;
  const volatile float difference = 1 - tiny;
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(mode == FE_TOWARDZERO);
  CHECK(float{difference} < 1);
  CHECK(bool{signal_handlers() == handlers});
}

}  // namespace
}  // namespace sinter::test
