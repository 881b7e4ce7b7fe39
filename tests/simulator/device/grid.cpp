#include "sinter/tests/simulator/device/grid.hpp"

#include <algorithm>
#include <cfenv>
#include <memory>
#include <numeric>
#include <random>
#include <string>

#include "sinter/tests/simulator/device/fiber.hpp"
#include "sinter/tests/simulator/device/region.hpp"
#include "sinter/tests/simulator/device/tensor_core.hpp"
#include "sinter/tests/simulator/device/trap.hpp"
#include "sinter/tests/simulator/status.hpp"

namespace sinter::simulator {
namespace {

// A GPU's thread has at most this much local memory.
constexpr std::size_t stack_bytes = std::size_t{512} << 10;
constexpr int nobody = -1;

enum class State { unstarted, ready, at_barrier, at_exchange, at_mma, finished };

struct Thread {
  State state = State::unstarted;
  int line = 0;
  unsigned offered = 0;
  unsigned received = 0;
  int mask = 0;
  Operand operand = Operand::f16;
  Fragments* fragments = nullptr;
  Fiber fiber;
};

struct SharedArray {
  int identity;
  std::unique_ptr<Region> region;
};

std::span<std::byte> stack_of(int thread) {
  static auto& stacks = *new std::array<std::unique_ptr<GuardedPages>, most_threads>;
  if (stacks[thread] == nullptr) stacks[thread] = std::make_unique<GuardedPages>(stack_bytes);
  // Tops at the same place in their pages would all compete for the same few lines of the host's cache.
  const std::size_t stagger = static_cast<std::size_t>(thread) * 320 % 4096;
  return stacks[thread]->bytes().first(stack_bytes - stagger);
}

std::string describe(const Thread& thread) {
  switch (thread.state) {
    case State::at_barrier: return "is at the barrier on line " + std::to_string(thread.line);
    case State::at_exchange: return "is at an exchange";
    case State::at_mma: return "is at the mma on line " + std::to_string(thread.line);
    default: return "has finished";
  }
}

class Run;
Run* running = nullptr;
extern Hardware registers;

// Threads hand the host to each other directly. One that finishes lends its stack to the next, so a kernel
// whose threads never wait switches only to enter and leave each block.
class Run {
 public:
  Run(const Grid& grid, Order order, std::uint64_t seed)
      : grid_(grid),
        order_(order),
        random_(seed + 1),
        threads_(grid.threads),
        warps_(arranged((grid.threads + warp_size - 1) / warp_size)),
        lanes_(arranged(warp_size)) {
    running = this;
    // A GPU knows nothing of the host's rounding mode, or of its flushing subnormals.
    std::fegetenv(&host_environment_);
    std::fesetenv(FE_DFL_ENV);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { std::fesetenv(&host_environment_); }

  void run_blocks() {
    const Trap trap([](int signal) {
      if (signal == SIGFPE)
        running->fail(Status::launch_failed, "an integer division overflowed or was by zero");
      if (signal == SIGILL) running->fail(Status::launch_failed, "the kernel's behaviour is undefined");
      running->fail(Status::illegal_address, "an access lies outside every buffer");
    });
    for (const int block : arranged(grid_.blocks)) run_block(block);
    for (const SharedArray& array : shared_) {
      if (array.region->written_outside()) {
        throw Failure{Status::illegal_address,
                      std::string(grid_.kernel->name) + " wrote outside a shared array"};
      }
    }
  }

  Thread& current() { return threads_[registers.thread]; }

  // Suspends the current thread until the others that it waits for have arrived.
  void wait(State state, int line) {
    Thread& self = current();
    self.state = state;
    self.line = line;
    const int next = next_thread();
    if (next == static_cast<int>(registers.thread)) return;
    resume(self.fiber, next);
  }

  void* shared_array(int identity, std::size_t bytes) {
    for (const SharedArray& array : shared_) {
      if (array.identity == identity) return array.region->bytes().data();
    }
    shared_.push_back({identity, std::make_unique<Region>(bytes)});
    return shared_.back().region->bytes().data();
  }

  // Abandons the block. `cause` must not be owned by a fiber.
  void fail(Status status, const char* cause) {
    status_ = status;
    cause_ = cause;
    abandoned_.switch_to(host_);
  }

 private:
  std::vector<int> arranged(unsigned count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    if (order_ == Order::backward) std::ranges::reverse(numbers);
    if (order_ == Order::shuffled) std::ranges::shuffle(numbers, random_);
    return numbers;
  }

  void run_block(int block) {
    registers.block = block;
    for (Thread& thread : threads_) thread.state = State::unstarted;
    for (const SharedArray& array : shared_) array.region->poison();
    warp_turn_ = 0;
    lane_turn_ = 0;
    resume(host_, next_thread());
    if (status_ == Status::success) return;
    throw Failure{status_, std::string(grid_.kernel->name) + ", block " + std::to_string(block) +
                               ", thread " + std::to_string(registers.thread) + ": " + cause_};
  }

  static void fiber_main() {
    Run& run = *running;
    int next = static_cast<int>(registers.thread);
    do {
      registers.thread = next;
      run.grid_.kernel->run(run.grid_.parameters.data());
      run.current().state = State::finished;
      run.current().line = 0;
      next = run.next_thread();
    } while (next != nobody && run.threads_[next].state == State::unstarted);
    run.resume(run.abandoned_, next);
  }

  void resume(Fiber& suspended, int next) {
    if (next == nobody) return suspended.switch_to(host_);
    registers.thread = next;
    Thread& thread = threads_[next];
    if (thread.state == State::unstarted) thread.fiber.prepare(stack_of(next), fiber_main);
    suspended.switch_to(thread.fiber);
  }

  // Whose turn it is, or nobody's once all have finished.
  int next_thread() {
    while (true) {
      const int first = warps_[warp_turn_] * warp_size;
      while (lane_turn_ < warp_size) {
        const int thread = first + lanes_[lane_turn_++];
        if (thread < threads_.size()) return thread;
      }
      lane_turn_ = 0;
      if (release_warp(first) || ++warp_turn_ < warps_.size()) continue;
      warp_turn_ = 0;
      require_agreement(0, static_cast<int>(threads_.size()));
      if (threads_.front().state == State::finished) return nobody;
      for (Thread& thread : threads_) thread.state = State::ready;
      if (order_ == Order::shuffled) std::ranges::shuffle(warps_, random_);
    }
  }

  // Carries out the exchange or product that a warp waits at, if it waits at one.
  bool release_warp(int first) {
    const int count = std::min<int>(warp_size, threads_.size() - first);
    require_agreement(first, count);
    const std::span<Thread> warp = std::span(threads_).subspan(first, count);
    const State state = warp.front().state;
    if (state != State::at_exchange && state != State::at_mma) return false;
    if (count < warp_size) fail(Status::launch_failed, "an exchange or mma needs a whole warp");
    std::array<Fragments*, warp_size> fragments{};
    for (int lane = 0; lane < warp_size; ++lane) {
      warp[lane].received = warp[(lane ^ warp[lane].mask) & (warp_size - 1)].offered;
      fragments[lane] = warp[lane].fragments;
      warp[lane].state = State::ready;
    }
    if (state == State::at_mma) multiply_fragments(warp.front().operand, fragments);
    return true;
  }

  // Threads that have stopped in different places would wait for each other for ever.
  void require_agreement(int first, int count) {
    const Thread& leader = threads_[first];
    for (int other = first + 1; other < first + count; ++other) {
      if (threads_[other].state == leader.state && threads_[other].line == leader.line) continue;
      registers.thread = first;
      divergence_ = "diverged: it " + describe(leader) + ", but thread " + std::to_string(other) + " " +
                    describe(threads_[other]);
      fail(Status::launch_failed, divergence_.c_str());
    }
  }

  const Grid& grid_;
  Order order_;
  std::minstd_rand random_;
  std::vector<Thread> threads_;
  std::vector<int> warps_;
  std::vector<int> lanes_;
  std::size_t warp_turn_ = 0;
  int lane_turn_ = 0;
  std::vector<SharedArray> shared_;
  Fiber host_;
  Fiber abandoned_;
  std::fenv_t host_environment_{};
  Status status_ = Status::success;
  const char* cause_ = "";
  std::string divergence_;
};

Hardware registers = {
    .shared_array = [](int identity,
                       unsigned long long bytes) { return running->shared_array(identity, bytes); },
    .barrier = [](int line) { running->wait(State::at_barrier, line); },
    .exchange =
        [](unsigned value, int mask) {
          Thread& self = running->current();
          self.offered = value;
          self.mask = mask;
          running->wait(State::at_exchange, 0);
          return self.received;
        },
    .mma =
        [](Operand operand, Fragments* fragments, int line) {
          running->current().operand = operand;
          running->current().fragments = fragments;
          running->wait(State::at_mma, line);
        },
    .misaligned =
        [] { running->fail(Status::misaligned_address, "a wide access is not aligned to its size"); },
};

}  // namespace

const Hardware* hardware() { return &registers; }

void run_grid(const Grid& grid, Order order, std::uint64_t seed) { Run(grid, order, seed).run_blocks(); }

}  // namespace sinter::simulator
