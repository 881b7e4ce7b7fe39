#include "sinter/runtime/launcher.hpp"

#include <doctest/doctest.h>

using namespace sinter;

namespace {

struct Progress {
  std::atomic<std::int64_t> tasks = 0;
  std::stop_source stopped_by_kernel;
};

void count_and_stop(void* const* buffers, const std::int64_t*, std::int64_t begin, std::int64_t end,
                    Workspace*) {
  Progress& progress = *static_cast<Progress*>(buffers[0]);
  progress.tasks += end - begin;
  progress.stopped_by_kernel.request_stop();
}

}  // namespace

TEST_CASE("a long kernel stops part of the way, and does every task if nothing stops it") {
  for (const int threads : {1, 3}) {
    Launcher launcher(make_thread_pool(threads));
    Progress progress;
    void* const buffer = &progress;
    const Launch launch{.kernel = count_and_stop, .buffers = &buffer, .tasks = 1000, .work = 4'000'000'000};
    const StopCondition soon{.token = progress.stopped_by_kernel.get_token()};
    launcher.run(launch, &soon);
    CHECK(launcher.stopped());
    CHECK(progress.tasks.exchange(0) <= 2 * threads);

    const StopCondition never;
    launcher.run(launch, &never);
    CHECK_FALSE(launcher.stopped());
    CHECK(progress.tasks.load() == 1000);
  }
}
