#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <doctest/doctest.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

namespace {

std::atomic<std::int64_t> allocations = 0;

// y[i] = 2 * sum(x[i]) in each of 4 columns, by way of a tensor in the arena.
const Executable& doubled_sums() {
  static const Executable executable = [] {
    Graph cx;
    const GraphTensor x = cx.input("x", {cx.dim("n"), 64});
    const GraphTensor ones = cx.constant(Tensor::of<float>({64, 4}, std::vector<float>(256, 1)));
    matmul(abs(x) * 2, ones).retrieve("y");
    return compile(cx);
  }();
  return executable;
}

// Row i is all i.
Tensor counting_rows(std::int64_t rows) {
  Tensor x(DType::f32, {rows, 64});
  const std::span<float> values = x.mutable_data();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(static_cast<int>(i / 64));
  return x;
}

bool has_doubled_sums(const Tensor& y, std::int64_t rows) {
  bool right = y.extents() == Extents{rows, 4};
  for (std::int64_t i = 0; right && i < y.size(); ++i) right = y.as_integer(i) == i / 4 * 128;
  return right;
}

bool runs_right(Context& context, std::int64_t rows) {
  return has_doubled_sums(context.run(NamedTensors{{"x", counting_rows(rows)}}).front(), rows);
}

class BackwardsPool final : public ThreadPool {
 public:
  int size() const override { return 3; }
  void run(int workers, Job job, void* data) override {
    ++jobs;
    while (workers > 0) job(data, --workers);
  }

  int jobs = 0;
};

}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  if (void* block = std::malloc(size == 0 ? 1 : size)) return block;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size == 0 ? 1 : size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }

TEST_CASE("one executable serves every size, and tells its output shapes") {
  CHECK(doubled_sums().output_shapes(std::vector<Extents>{{7, 64}}) == std::vector<Extents>{{7, 4}});
  Context context = doubled_sums().make_context();
  for (const std::int64_t rows : {3, 0, 1000, 1, 3}) CHECK(runs_right(context, rows));
}

TEST_CASE("below the reserved size, a run allocates nothing and the arena stays put") {
  Context context = doubled_sums().make_context({.threads = 2});
  context.reserve(std::vector<Extents>{{4000, 64}});
  const std::int64_t reserved = context.arena_bytes();
  CHECK(reserved >= 4000 * 64 * 4);
  CHECK(runs_right(context, 4000));  // which starts the helper thread
  for (const std::int64_t rows : {1, 3999, 17}) {
    const Tensor x = counting_rows(rows);
    Tensor y(DType::f32, {rows, 4});
    const std::array inputs{x.view()};
    const std::array outputs{y.mutable_view()};
    const std::int64_t before = allocations;
    context.run(inputs, outputs);
    const std::int64_t during = allocations - before;
    CHECK(during == 0);
    CHECK(has_doubled_sums(y, rows));
  }
  CHECK(context.arena_bytes() == reserved);
}

TEST_CASE("bad buffers are refused by name, and the context still works") {
  Context context = doubled_sums().make_context();
  Tensor x = counting_rows(2);
  const auto run_into = [&](const MutableTensorView& output) {
    context.run(std::array{x.view()}, std::array{output});
  };
  const Extents extents{2, 4};
  CHECK_ERROR(context.run(NamedTensors{{"z", x}}), invalid_argument, "no input 'z'");
  CHECK_ERROR(context.run(NamedTensors{}), invalid_argument, "input 'x'");
  CHECK_ERROR(context.run(NamedTensors{{"x", x.cast(DType::f64)}}), type_mismatch,
              "must be f32[n,64], but is f64[2,64]");
  CHECK_ERROR(context.run(NamedTensors{{"x", x.reshape({4, 32})}}), shape_mismatch, "but is f32[4,32]");
  CHECK_ERROR(context.run(std::array{x.view()}, {}), invalid_argument, "1 outputs, but 0 buffers");
  CHECK_ERROR(run_into(Tensor(DType::f32, {3, 4}).mutable_view()), shape_mismatch,
              "output 'y' is f32[2,4] in this run");
  CHECK_ERROR(run_into(Tensor(DType::i32, {2, 4}).mutable_view()), type_mismatch, "its buffer is i32[2,4]");
  CHECK_ERROR(run_into({DType::f32, extents, nullptr}), invalid_argument, "output 'y' is null");
  CHECK_ERROR(run_into({DType::f32, extents, &x.mutable_data()[120]}), invalid_argument,
              "overlaps that of input 'x'");
  CHECK_ERROR(context.reserve(std::vector<Extents>{{std::int64_t{1} << 44, 64}}), out_of_memory,
              "cannot allocate");
  CHECK(runs_right(context, 2));
}

TEST_CASE("sizes that overflow, or that no memory holds, fail the run, and the context still works") {
  Graph cx;
  // An input without elements sets n at no cost. The scan's result lies in the arena.
  const Dim n = cx.input("x", {cx.dim("n"), 0}).dim(0);
  const GraphTensor sums = cumsum(broadcast_to(cx.input("row", {64}), {n, 64}), 0);
  max(sums).retrieve("y");
  Context context = compile(cx).make_context({.threads = 1});
  const Tensor row = Tensor::of<float>({64}, std::vector<float>(64, 1));
  const auto run = [&](std::int64_t rows) {
    const Tensor x(DType::f32, {rows, 0});
    return context.run(NamedTensors{{"x", x}, {"row", row}}).front().as_integer(0);
  };
  CHECK(run(3) == 3);
  CHECK_ERROR(run(std::int64_t{1} << 58), shape_mismatch, "overflows");
  CHECK(run(3) == 3);
  for (int attempt = 0; attempt < 2; ++attempt)
    CHECK_ERROR(run(std::int64_t{1} << 44), out_of_memory, "cannot allocate");
  CHECK(run(3) == 3);
}

TEST_CASE("inputs may share memory, and outputs may not") {
  Graph cx;
  const GraphTensor a = cx.input("a", {4});
  const GraphTensor b = cx.input("b", {1});
  (a + b).retrieve("sum");
  (-b).retrieve("negated");
  Context context = compile(cx).make_context();
  const Extents four{4};
  const Extents one{1};
  std::vector<float> memory{1, 2, 3, 4, 0, 0, 0, 0, 0};
  const auto run_into = [&](std::size_t sum, std::size_t negated) {
    context.run(
        std::array{TensorView{DType::f32, four, memory.data()}, TensorView{DType::f32, one, &memory[1]}},
        std::array{MutableTensorView{DType::f32, four, &memory[sum]},
                   MutableTensorView{DType::f32, one, &memory[negated]}});
  };
  CHECK_ERROR(run_into(4, 7), invalid_argument, "output 'negated' overlaps that of output 'sum'");
  CHECK_ERROR(run_into(4, 3), invalid_argument, "output 'negated' overlaps that of input 'a'");
  run_into(4, 8);
  CHECK(memory == std::vector<float>{1, 2, 3, 4, 3, 4, 5, 6, -2});
}

TEST_CASE("buffers may have any alignment") {
  const Tensor x = counting_rows(9);
  std::vector<std::byte> input(x.bytes().size() + 1);
  std::vector<std::byte> output(9 * 4 * 4 + 3);
  std::memcpy(&input[1], x.bytes().data(), x.bytes().size());
  const Extents extents{9, 4};
  doubled_sums().make_context().run(std::array{TensorView{DType::f32, x.extents(), &input[1]}},
                                    std::array{MutableTensorView{DType::f32, extents, &output[3]}});
  CHECK(has_doubled_sums(Tensor(TensorView{DType::f32, extents, &output[3]}), 9));
}

TEST_CASE("threads share an executable, each with its own context") {
  const Executable& executable = doubled_sums();
  std::atomic<int> right = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      Context context = executable.make_context({.threads = 2});
      for (int run = 0; run < 20; ++run) right += runs_right(context, 500 * i + run) ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 80);
}

TEST_CASE("a host's own pool gets the large kernels, and small ones stay on the caller") {
  const auto pool = std::make_shared<BackwardsPool>();
  Context context = doubled_sums().make_context({.pool = pool});
  CHECK(runs_right(context, 2));
  CHECK(pool->jobs == 0);
  CHECK(runs_right(context, 20'000));
  CHECK(pool->jobs == doubled_sums().kernel_count());
}

TEST_CASE("a run rounds to nearest whatever the caller's mode, and leaves that mode alone") {
  Graph cx;
  (cx.input("x", {1}) + 1).retrieve();
  Context context = compile(cx).make_context();
  const NamedTensors inputs{{"x", Tensor::of<float>({1}, {1e-10F})}};
  volatile float tiny = 1e-10F;
  std::fesetround(FE_UPWARD);
  const float compiled = context.run(inputs).front().data()[0];
  const volatile float callers = tiny + 1;
  std::fesetround(FE_TONEAREST);
  CHECK(compiled == 1.0F);
  CHECK(float{callers} > 1.0F);
}

TEST_CASE("a profile counts each kernel's arithmetic") {
  Context context = doubled_sums().make_context();
  context.set_profiling(true);
  CHECK(runs_right(context, 10));
  CHECK(runs_right(context, 5));
  const std::vector<KernelTime> profile = context.profile();
  REQUIRE(profile.size() == 2);
  CHECK(profile[1].name == "matmul [n,4]");
  CHECK(profile[1].flops == 2 * 15 * 64 * 4);
}
