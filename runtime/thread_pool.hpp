// The fork-join interface through which a run uses several threads. A host may supply its own.
#pragma once

#include <memory>

namespace sinter {

class ThreadPool {
 public:
  using Job = void (*)(void* data, int worker) noexcept;

  virtual ~ThreadPool() = default;

  // The most workers that are worth asking for, counting the caller.
  virtual int size() const = 0;
  // Calls `job(data, worker)` once for each worker below `workers`, and returns when all have. The calls may
  // run in any order on any threads, even one after another: none waits for another.
  virtual void run(int workers, Job job, void* data) = 0;
};

// Sinter's own pool of `threads - 1` threads beside the caller. They spin briefly after a job, then sleep.
// Contexts may share it: a caller that finds it busy does the whole job itself. In a forked child it
// starts its threads anew.
std::shared_ptr<ThreadPool> make_thread_pool(int threads);

// The processors that the calling thread may run on, or the whole ones in the cgroup's quota if those are
// fewer. At least 1. The quota is read once.
int available_threads();

}  // namespace sinter
