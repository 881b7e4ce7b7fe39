// Many threads on one executable. These also run under ThreadSanitizer.
#include <atomic>
#include <cstring>
#include <thread>

#include "sinter/runtime/context_pool.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"

namespace sinter::test {
namespace {

using namespace std::chrono_literals;

constexpr int callers = 8;
constexpr std::int64_t known_rows = 160;

// A model, and what one thread gets from it a row at a time.
struct Known {
  explicit Known(int version) : executable(served_model(version)) {
    Context context = executable.make_context({.threads = 1});
    for (std::int64_t row = 0; row < known_rows; ++row) {
      const Tensor y = run_rows(context, row, 1);
      bits.insert(bits.end(), y.bytes().begin(), y.bytes().end());
    }
  }

  bool matches(const Tensor& y, std::int64_t first) const {
    return std::memcmp(y.bytes().data(), &bits[bits.size() / known_rows * first], y.bytes().size()) == 0;
  }

  Executable executable;
  std::vector<std::byte> bits;
};

const Known& known(int version = 0) {
  static const std::array models{Known(0), Known(1)};
  return models[version];
}

// Calls `body(i)` on each of `callers` threads, and counts those for which it was true.
int count_true(const std::function<bool(int)>& body) {
  std::atomic<int> count = 0;
  std::array<std::jthread, callers> threads;
  for (int i = 0; i < callers; ++i) threads[i] = std::jthread([&, i] { count += body(i) ? 1 : 0; });
  for (std::jthread& thread : threads) thread.join();
  return count;
}

// Counts the arenas that it has given and not got back.
struct CountingAllocator final : std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    ++blocks;
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    --blocks;
    std::pmr::new_delete_resource()->deallocate(block, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::atomic<int> blocks = 0;
};

TEST_CASE("a row's bits depend on neither the batch nor the thread count") {
  const Known& model = known();
  for (const int threads : {1, 2, 3, 8}) {
    Context context = model.executable.make_context({.threads = threads});
    for (const std::int64_t count : {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 31, 64, 150}) {
      CAPTURE(threads);
      CAPTURE(count);
      const Tensor y = run_rows(context, threads, count);
      CHECK(model.matches(y, threads));
      CHECK_FALSE(model.matches(y, threads + 1));
    }
  }
}

TEST_CASE("eight threads on one executable give the same bits as one") {
  const Known& model = known();
  const std::shared_ptr<ThreadPool> shared = make_thread_pool(3);
  CHECK(count_true([&](int i) {
          Context context = model.executable.make_context({.threads = 2, .pool = i % 2 ? shared : nullptr});
          bool same = true;
          for (int run = 0; run < 20; ++run) same &= model.matches(run_rows(context, run, 1 + i * run), run);
          return same;
        }) == callers);
}

TEST_CASE("a pool lends each context to one thread at a time") {
  const Known& model = known();
  ContextPool pool(model.executable, 3);
  std::atomic<int> out = 0;
  CHECK(count_true([&](int i) {
          bool right = true;
          for (int run = 0; run < 50; ++run) {
            const ContextPool::Lease lease = pool.acquire();
            right &= ++out <= 3;
            right &= model.matches(run_rows(*lease, run, 1 + i), run);
            --out;
          }
          return right;
        }) == callers);
  CHECK_ERROR(ContextPool(model.executable, 0), invalid_argument, "at least 1 context");
}

TEST_CASE("the wait for a context ends at a deadline, on a request to stop, or with a context") {
  ContextPool pool(known().executable, 1);
  std::optional<ContextPool::Lease> held = pool.try_acquire({.deadline = StopCondition::Clock::now()});
  REQUIRE(held.has_value());
  CHECK_FALSE(pool.try_acquire({.deadline = StopCondition::Clock::now() + 2ms}).has_value());

  std::atomic<int> served = 0;
  const auto wait = [&](const std::stop_token& token) {
    served += pool.try_acquire({.token = token}) ? 1 : 0;
  };
  std::jthread impatient(wait);
  std::jthread patient(wait);
  std::this_thread::sleep_for(2ms);
  impatient.request_stop();
  impatient.join();
  CHECK(served.load() == 0);
  held.reset();
  patient.join();
  CHECK(served.load() == 1);
}

TEST_CASE(
    "a lease keeps its model through a replacement, counts against the size, and may outlive the pool") {
  CountingAllocator old_arenas;
  auto pool = std::make_unique<ContextPool>(known(0).executable, 2, ContextOptions{.allocator = &old_arenas});
  ContextPool::Lease lease = pool->acquire();
  run_rows(*pool->acquire(), 0, 1);
  CHECK_ERROR(pool->replace(known(1).executable, {.threads = -1}), invalid_argument, "threads");
  CHECK(known(0).matches(run_rows(*pool->acquire(), 0, 1), 0));

  pool->replace(known(1).executable, {});
  CHECK(old_arenas.blocks.load() == 0);
  CHECK(known(0).matches(run_rows(*lease, 0, 1), 0));
  CHECK(&lease.executable().signature() == &known(0).executable.signature());
  CHECK(&pool->executable().signature() == &known(1).executable.signature());
  ContextPool::Lease newer = pool->acquire();
  CHECK_FALSE(pool->try_acquire({.deadline = StopCondition::Clock::now()}).has_value());

  CHECK(old_arenas.blocks.load() == 1);
  lease = std::move(newer);
  CHECK(old_arenas.blocks.load() == 0);
  pool.reset();
  CHECK(known(1).matches(run_rows(*lease, 0, 1), 0));
}

TEST_CASE("under load, each reply comes whole from the model of its lease") {
  std::array<CountingAllocator, 2> arenas;
  ContextPool pool(known(0).executable, 3, {.allocator = &arenas[0]});
  std::atomic<int> version = 0;
  CHECK(count_true([&](int i) {
          bool right = true;
          for (int run = 0; run < 61; ++run) {
            if (i == 0) {
              version = 1 - version;
              pool.replace(known(version).executable, {.allocator = &arenas[version]});
            }
            const ContextPool::Lease lease = pool.acquire();
            const int leased = &lease.executable().signature() == &known(1).executable.signature() ? 1 : 0;
            right &= known(leased).matches(run_rows(*lease, run, 1 + i), run) && (i > 0 || leased == version);
          }
          return right;
        }) == callers);
  CHECK(version.load() == 1);
  CHECK(arenas[0].blocks.load() == 0);
}

TEST_CASE("another thread may stop a run, and the context then works as before") {
  Context context = known().executable.make_context({.threads = 2});
  const Tensor x = served_rows(0, known_rows);
  Tensor y(DType::f32, {known_rows, 100});
  std::atomic<int> completed = 0;
  bool right = true;
  {
    const std::jthread caller([&](const std::stop_token& token) {
      while (context.try_run(std::array{x.view()}, std::array{y.mutable_view()}, {.token = token})) {
        right &= known().matches(y, 0);
        ++completed;
      }
    });
    while (completed < 3) std::this_thread::sleep_for(100us);
  }
  CHECK(right);
  CHECK(known().matches(run_rows(context, 0, known_rows), 0));
}

}  // namespace
}  // namespace sinter::test
