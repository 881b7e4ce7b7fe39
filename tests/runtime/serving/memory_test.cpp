// A service's memory: no allocation in a steady run, and no creep.
#include <atomic>
#include <cstdlib>
#include <fstream>

#include <unistd.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/modules/nn/nn.hpp"
#include "sinter/runtime/context_pool.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"

namespace {

std::atomic<std::int64_t> allocations = 0;
std::atomic<std::int64_t> live_blocks = 0;

}  // namespace

void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  ++live_blocks;
  return std::malloc(size == 0 ? 1 : size);
}
void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept {
  live_blocks -= block == nullptr ? 0 : 1;
  std::free(block);
}
void operator delete(void* block, std::size_t) noexcept { operator delete(block); }

namespace sinter::test {
namespace {

using namespace std::chrono_literals;

// AddressSanitizer holds on to what is freed, and looks for leaks itself.
#ifdef __SANITIZE_ADDRESS__
constexpr bool resident_size_tells = false;
#else
constexpr bool resident_size_tells = true;
#endif

std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

std::int64_t executable_bytes() {
  std::ifstream maps("/proc/self/maps");
  std::int64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {  // BEGIN-END rwxp ...
    if (line[line.find(' ') + 3] != 'x') continue;
    bytes += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes;
}

// The allocations of a request: a lease and a run with a deadline. Every arena comes with one.
std::int64_t allocations_of(ContextPool& pool, const std::vector<Tensor>& inputs) {
  std::vector<Extents> shapes;
  std::vector<TensorView> views;
  for (const Tensor& input : inputs) {
    shapes.push_back(input.extents());
    views.push_back(input.view());
  }
  const Executable executable = pool.executable();
  Tensor y(executable.signature().outputs[0].type.dtype, executable.output_shapes(shapes)[0]);
  const std::array outputs{y.mutable_view()};
  const std::int64_t before = allocations;
  const bool completed =
      pool.acquire()->try_run(views, outputs, {.deadline = StopCondition::Clock::now() + 1h});
  const std::int64_t during = allocations - before;
  REQUIRE(completed);
  return during;
}

Executable small_model(float scale) {
  Graph cx;
  const Tensor weights = Tensor::of<float>({8, 8}, std::vector<float>(64, scale));
  softmax(matmul(cx.input("x", {cx.dim("n"), cx.dim("m"), 8}), cx.constant(weights)), 1).retrieve();
  return compile(cx);
}

TEST_CASE("below the high-water mark, a request allocates nothing") {
  ContextPool pool(served_model(0), 2, {.threads = 2});
  CHECK(allocations_of(pool, {served_rows(0, 200)}) > 0);
  for (const std::int64_t rows : {200, 1, 199, 0, 17, 17})
    CHECK(allocations_of(pool, {served_rows(0, rows)}) == 0);
}

TEST_CASE("a decoder's step allocates nothing, also where a mask grows with it") {
  Graph cx;
  const Dim tokens = cx.dim("tokens");
  const nn::KvCache cache(cx, {.layers = 1, .heads = 2, .depth = 8, .capacity = 64});
  const GraphTensor x = cx.input("x", {1, 2, tokens, 8});
  const GraphTensor keep = cx.input("keep", {1, cx.dim("seen")}, DType::boolean);
  const GraphTensor turned = nn::rotary(x, cache.positions(tokens));
  cache.attend(0, turned, turned, x, {.keep = keep}).retrieve();
  ContextPool pool(compile(cx), 1);
  const auto feed = [&](std::int64_t count, std::int64_t seen) {
    return allocations_of(pool, {Tensor(DType::f32, {1, 2, count, 8}), Tensor(DType::boolean, {1, seen})});
  };
  pool.acquire()->reserve(std::vector<Extents>{{1, 2, 5, 8}, {1, 64}});
  feed(5, 5);
  for (std::int64_t seen = 6; seen <= 64; ++seen) CHECK(feed(1, seen) == 0);
  CHECK(nn::cached_tokens(pool.acquire()->state()) == 64);
}

TEST_CASE("neither a size that the run finds nor a call of the host allocates") {
  Graph cx;
  const GraphTensor found = nonzero(cx.input("x", {cx.dim("n"), served_width}));
  host_call({found}, {DType::f32, {found.dim(0) / 3}}, [](auto, const auto&) {}).retrieve();
  ContextPool pool(compile(cx), 1);
  allocations_of(pool, {served_rows(0, 9)});
  for (const std::int64_t rows : {9, 2, 5}) CHECK(allocations_of(pool, {served_rows(rows, rows)}) == 0);
}

TEST_CASE("a replaced model's code and weights go with its last lease") {
  ContextPool pool(small_model(1), 2);
  const std::int64_t code = executable_bytes();
  const std::int64_t blocks = live_blocks;
  pool.replace(served_model(0), {});
  std::optional<ContextPool::Lease> lease = pool.acquire();
  pool.replace(small_model(1), {});
  run_rows(**lease, 0, 1);
  const std::int64_t held = live_blocks - blocks;
  CHECK(executable_bytes() > code);
  lease.reset();
  CHECK(executable_bytes() == code);
  CHECK(live_blocks - blocks < held);
}

TEST_CASE("memory is flat over 100,000 runs at changing shapes") {
  Context context = small_model(1).make_context();
  const auto run = [&](std::int64_t i) { context.run(std::array{Tensor(DType::f32, {i % 7, i % 31, 8})}); };
  for (std::int64_t i = 0; i < 1000; ++i) run(i);
  const std::int64_t resident = resident_bytes();
  const std::int64_t blocks = live_blocks;
  for (std::int64_t i = 0; i < 100'000; ++i) run(i);
  const std::int64_t leaked = live_blocks - blocks;
  CHECK(leaked == 0);
  if (resident_size_tells) CHECK(resident_bytes() - resident < 256 << 10);
}

TEST_CASE("memory is flat over 200 cycles of compile and drop" * doctest::test_suite("slow")) {
  const auto cycle = [](int i) {
    small_model(static_cast<float>(i)).make_context().run(std::array{Tensor(DType::f32, {2, 3, 8})});
  };
  for (int i = 0; i < 20; ++i) cycle(i + 2);
  const std::int64_t resident = resident_bytes();
  const std::int64_t code = executable_bytes();
  const std::int64_t blocks = live_blocks;
  for (int i = 0; i < 200; ++i) cycle(i + 22);
  const std::int64_t leaked = live_blocks - blocks;
  CHECK(leaked <= 0);
  CHECK(executable_bytes() == code);
  if (resident_size_tells) CHECK(resident_bytes() - resident < 1 << 20);
}

}  // namespace
}  // namespace sinter::test
