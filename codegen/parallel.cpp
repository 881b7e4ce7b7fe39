#include "sinter/codegen/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "sinter/runtime/float_mode.hpp"
#include "sinter/runtime/thread_pool.hpp"

namespace sinter {
namespace {

// Each thread holds some megabytes, and beyond this many the longest piece sets the time anyway.
constexpr std::size_t most_threads = 8;

struct Loop {
  const std::function<void(std::size_t)>& work;
  std::vector<std::exception_ptr> errors;
  std::atomic<std::size_t> next = 0;

  void take_turns() {
    const StandardFloatMode float_mode;
    for (std::size_t i = next++; i < errors.size(); i = next++) {
      try {
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
  }
};

}  // namespace

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 0) return;
  Loop loop{work, std::vector<std::exception_ptr>(count)};
  const int threads = std::min(available_threads(), static_cast<int>(std::min(count, most_threads)));
  make_thread_pool(threads)->run(
      threads, [](void* data, int) noexcept { static_cast<Loop*>(data)->take_turns(); }, &loop);
  for (const std::exception_ptr& error : loop.errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace sinter
