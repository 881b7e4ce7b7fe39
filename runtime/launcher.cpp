#include "sinter/runtime/launcher.hpp"

#include <algorithm>
#include <cstring>

#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace {

// Vector instructions (a microsecond or two) that pay for handing work to another thread and moving its data.
constexpr std::int64_t work_per_thread = 12'000;
// Vector instructions that make the atomic claim of a run of tasks, and the kernel's set-up, negligible.
constexpr std::int64_t work_per_claim = 4'000;
// A claim takes this fraction of what is left of a share: large runs first, and small ones to even out the
// end.
constexpr std::int64_t claim_divisor = 3;
// Vector instructions (about a millisecond) between two looks at a stop condition.
constexpr std::int64_t work_per_look = 4'000'000;

// A thread's scratch keeps its contents between the calls of one launch. Its first word starts as 0, so that
// a kernel can note there what the rest holds.
void start_scratch(const Launch& launch, const Workspace& workspace) {
  if (launch.scratch_bytes > 0) std::memset(workspace.scratch, 0, sizeof(std::int64_t));
}

}  // namespace

Launcher::Launcher(std::shared_ptr<ThreadPool> pool)
    : pool_(std::move(pool)), workers_(std::max(pool_->size(), 1)) {}

int Launcher::workers_for(const Launch& launch) const {
  return static_cast<int>(std::clamp<std::int64_t>(std::min(launch.tasks, launch.work / work_per_thread), 1,
                                                   std::ssize(workers_)));
}

const Workspace* Launcher::run(const Launch& launch, const StopCondition* stop) {
  stopped_.store(false, std::memory_order_relaxed);
  if (launch.tasks == 0) return nullptr;
  launch_ = &launch;
  stop_ = launch.work > work_per_look ? stop : nullptr;
  active_ = workers_for(launch);
  for (int i = 0; i < active_; ++i) {
    Worker& worker = workers_[i];
    worker.next.store(launch.tasks * i / active_, std::memory_order_relaxed);
    worker.end = launch.tasks * (i + 1) / active_;
    worker.workspace = {.scratch = launch.scratch + i * launch.scratch_bytes, .library = library_routines()};
  }
  if (active_ == 1 && stop_ == nullptr) {
    start_scratch(launch, workers_[0].workspace);
    launch.kernel(launch.buffers, launch.symbols, 0, launch.tasks, &workers_[0].workspace);
  } else {
    const std::int64_t work_per_task = std::max<std::int64_t>(launch.work / launch.tasks, 1);
    least_claim_ = 1 + work_per_claim / work_per_task;
    most_claim_ = stop_ == nullptr ? launch.tasks : 1 + work_per_look / work_per_task;
    const auto job = [](void* self, int worker) noexcept { static_cast<Launcher*>(self)->work(worker); };
    active_ == 1 ? work(0) : pool_->run(active_, job, this);
  }
  for (int i = 0; i < active_; ++i) {
    if (workers_[i].workspace.failed_check != Workspace::no_fault) return &workers_[i].workspace;
  }
  return nullptr;
}

void Launcher::work(int worker) {
  const StandardFloatMode float_mode;
  start_scratch(*launch_, workers_[worker].workspace);
  for (int i = 0; i < active_; ++i) {
    Worker& share = workers_[(worker + i) % active_];
    std::int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      if (stop_ != nullptr && stop_->holds()) return stopped_.store(true, std::memory_order_relaxed);
      const std::int64_t claim =
          std::min(most_claim_, std::max(least_claim_, (share.end - begin) / claim_divisor));
      const std::int64_t end = std::min(share.end, begin + claim);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      launch_->kernel(launch_->buffers, launch_->symbols, begin, end, &workers_[worker].workspace);
      begin = end;
    }
  }
}

}  // namespace sinter
