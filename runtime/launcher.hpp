// Shares one kernel's tasks among threads.
#pragma once

#include <atomic>
#include <vector>

#include "sinter/graph/types/memory.hpp"
#include "sinter/runtime/kernel_abi.hpp"
#include "sinter/runtime/stop.hpp"
#include "sinter/runtime/thread_pool.hpp"

namespace sinter {

struct Launch {
  KernelFunction kernel = nullptr;
  void* const* buffers = nullptr;
  const std::int64_t* symbols = nullptr;
  std::int64_t tasks = 0;
  std::int64_t work = 0;  // see Step
  std::byte* scratch = nullptr;
  std::int64_t scratch_bytes = 0;  // for each worker
};

// Each worker starts on its own run of consecutive tasks, so that it streams through memory and meets the
// data that it wrote in the last kernel. When that is done it takes what the others have not reached.
class Launcher {
 public:
  explicit Launcher(std::shared_ptr<ThreadPool> pool);

  // How many threads are worth waking for it.
  int workers_for(const Launch& launch) const;
  // Returns the workspace of a worker whose index check failed, or null. A long launch looks at `stop`, if
  // there is one, as it goes.
  const Workspace* run(const Launch& launch, const StopCondition* stop);
  // Whether the last launch left tasks undone for that reason.
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

 private:
  struct alignas(memory_alignment) Worker {
    std::atomic<std::int64_t> next;
    std::int64_t end = 0;
    Workspace workspace;
  };

  void work(int worker);

  std::shared_ptr<ThreadPool> pool_;
  std::vector<Worker> workers_;
  const Launch* launch_ = nullptr;
  int active_ = 0;
  std::int64_t least_claim_ = 1;
  std::int64_t most_claim_ = 1;
  const StopCondition* stop_ = nullptr;
  std::atomic<bool> stopped_ = false;
};

}  // namespace sinter
