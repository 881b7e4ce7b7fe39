#include "sinter/runtime/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include <pthread.h>
#include <sched.h>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/runtime/cgroup.hpp"

namespace sinter {
namespace {

// Long enough to bridge the gap between two kernels or two back-to-back runs, which is far cheaper than a
// wake-up, and short enough that an idle service burns no CPU to speak of.
constexpr std::chrono::microseconds spin_time{500};
constexpr int most_threads = 4096;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins until `done()`, or gives up and returns false.
template <typename Done>
bool spin_until(Done done) {
  constexpr int spins_per_clock_read = 64;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < spins_per_clock_read; ++i) {
      if (done()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

#ifdef __linux__
int current_processor() { return sched_getcpu(); }

// Linux often starts or wakes a thread on its waker's processor, above all in a virtual machine, where an
// idle processor looks unavailable. There a helper would only take turns with the caller, and sleep again
// before it was ever moved. So it leaves, by giving up that processor for a moment.
void leave_processor(int processor) {
  cpu_set_t allowed;
  if (current_processor() != processor || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int current_processor() { return 0; }
void leave_processor(int) {}
#endif

// How many forks lie between this process and the one that first asked.
int fork_depth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

int allowed_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max<int>(std::thread::hardware_concurrency(), 1);
}

class ForkJoinPool final : public ThreadPool {
 public:
  explicit ForkJoinPool(int threads) : helpers_(threads - 1) {}

  ~ForkJoinPool() override {
    forget_parents_threads();
    for (Helper& helper : helpers_) {
      if (!helper.thread.joinable()) continue;
      post(helper, State::stop);
      helper.thread.join();
    }
  }

  int size() const override { return static_cast<int>(helpers_.size()) + 1; }

  void run(int workers, Job job, void* data) override {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      for (int worker = 0; worker < workers; ++worker) job(data, worker);
      return;
    }
    forget_parents_threads();
    caller_processor_.store(current_processor(), std::memory_order_relaxed);
    job_ = job;
    data_ = data;
    const int helping = start(std::min(workers, size()) - 1);
    for (int i = 0; i < helping; ++i) post(helpers_[i], State::offered);
    if (workers > 0) job(data, 0);
    for (int worker = helping + 1; worker < workers; ++worker) job(data, worker);
    for (int i = 0; i < helping; ++i) join(i);
    busy_.store(false, std::memory_order_release);
  }

 private:
  enum class State { idle, offered, working, stop };

  struct alignas(memory_alignment) Helper {
    std::atomic<State> state = State::idle;
    std::thread thread;
  };

  static void post(Helper& helper, State state) {
    helper.state.store(state);
    helper.state.notify_all();
  }

  // A child inherits the handles but not the threads, so it can neither join nor detach them.
  void forget_parents_threads() {
    if (std::exchange(fork_depth_, fork_depth()) == fork_depth()) return;
    for (Helper& helper : helpers_) std::construct_at(&helper);
    started_ = 0;
  }

  // Threads start when first needed, so a context that only runs small kernels never has any. Returns how
  // many of `wanted` there are: if the system refuses more, the job still gets done.
  int start(int wanted) {
    try {
      for (; started_ < wanted; ++started_)
        helpers_[started_].thread = std::thread([this, i = started_] { serve(i); });
    } catch (const std::exception&) {
      return started_;
    }
    return wanted;
  }

  void serve(int i) {
    std::atomic<State>& state = helpers_[i].state;
    const auto step_aside = [&] { leave_processor(caller_processor_.load(std::memory_order_relaxed)); };
    step_aside();
    while (true) {
      if (!spin_until([&] { return state.load(std::memory_order_relaxed) != State::idle; })) {
        state.wait(State::idle);
        step_aside();
      }
      State seen = State::offered;
      if (state.compare_exchange_strong(seen, State::working)) {
        job_(data_, i + 1);
        post(helpers_[i], State::idle);
      } else if (seen == State::stop) {
        return;
      }
    }
  }

  // A helper that has not begun (it may be asleep, or waiting for a processor) is not waited for.
  void join(int i) {
    std::atomic<State>& state = helpers_[i].state;
    State seen = State::offered;
    if (state.compare_exchange_strong(seen, State::idle)) {
      job_(data_, i + 1);
    } else if (!spin_until([&] { return state.load() == State::idle; })) {
      state.wait(State::working);
    }
  }

  std::vector<Helper> helpers_;
  int started_ = 0;
  int fork_depth_ = fork_depth();
  std::atomic<bool> busy_ = false;
  std::atomic<int> caller_processor_ = 0;
  Job job_ = nullptr;
  void* data_ = nullptr;
};

}  // namespace

std::shared_ptr<ThreadPool> make_thread_pool(int threads) {
  if (threads < 1 || threads > most_threads) {
    fail(ErrorCode::invalid_argument, "a thread pool has 1 to {} threads, not {}", most_threads, threads);
  }
  return std::make_shared<ForkJoinPool>(threads);
}

// Rounded down: a kernel waits for its slowest thread, so one that is throttled costs more than it gives.
int available_threads() {
  static const double quota = cpu_quota().value_or(most_threads);
  return static_cast<int>(std::clamp<double>(quota, 1, allowed_processors()));
}

}  // namespace sinter
