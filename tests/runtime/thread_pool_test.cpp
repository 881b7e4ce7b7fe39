#include "sinter/runtime/thread_pool.hpp"

#include <atomic>
#include <thread>
#include <vector>

#include <doctest/doctest.h>

#include "sinter/graph/types/error.hpp"

using namespace sinter;

namespace {

// How often each worker was called over `rounds` jobs.
std::vector<int> count_calls(ThreadPool& pool, int workers, int rounds) {
  std::vector<int> calls(workers);
  for (int round = 0; round < rounds; ++round) {
    pool.run(
        workers, [](void* data, int worker) noexcept { ++static_cast<int*>(data)[worker]; }, calls.data());
  }
  return calls;
}

}  // namespace

TEST_CASE("a job reaches each worker once, whatever the pool's size") {
  for (const int threads : {1, 2, 5}) {
    const auto pool = make_thread_pool(threads);
    CHECK(pool->size() == threads);
    for (const int workers : {0, 1, 3, 9})
      CHECK(count_calls(*pool, workers, 500) == std::vector<int>(workers, 500));
  }
}

TEST_CASE("a helper that has gone to sleep wakes for the next job") {
  const auto pool = make_thread_pool(2);
  for (int round = 0; round < 3; ++round) {
    // Worker 0 holds the caller until worker 1 has run, which only the helper can then do.
    std::atomic<bool> helped = false;
    pool->run(
        2,
        [](void* data, int worker) noexcept {
          auto& flag = *static_cast<std::atomic<bool>*>(data);
          if (worker == 1) flag = true;
          while (!flag) std::this_thread::yield();
        },
        &helped);
    CHECK(helped);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_CASE("callers may share a pool") {
  const auto pool = make_thread_pool(3);
  std::vector<int> theirs;
  std::thread other([&] { theirs = count_calls(*pool, 3, 2000); });
  const std::vector<int> ours = count_calls(*pool, 3, 2000);
  other.join();
  CHECK(ours == std::vector<int>(3, 2000));
  CHECK(theirs == ours);
}

TEST_CASE("a pool needs a sensible number of threads") {
  CHECK_THROWS_AS(make_thread_pool(0), Error);
  CHECK_THROWS_AS(make_thread_pool(1 << 20), Error);
  CHECK(available_threads() >= 1);
}
