// What a host can bound or supply: a run's time, the arena's size and source, and the log.
#include <cstring>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/modules/nn/nn.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"

namespace sinter::test {
namespace {

using namespace std::chrono_literals;

const Executable& model() {
  static const Executable executable = served_model(0);
  return executable;
}

Tensor expected(std::int64_t rows) {
  Context context = model().make_context();
  return run_rows(context, 0, rows);
}

bool try_run(Context& context, const Tensor& x, Tensor& y, const StopCondition& stop) {
  return context.try_run(std::array{x.view()}, std::array{y.mutable_view()}, stop);
}

TEST_CASE("a run past its deadline does nothing, and one within it gives the usual bits") {
  Context context = model().make_context();
  const std::int64_t rows = 2000;  // enough for kernels to be cut into pieces
  const Tensor x = served_rows(0, rows);
  Tensor y(DType::f32, {rows, 100});
  CHECK_FALSE(try_run(context, x, y, {.deadline = StopCondition::Clock::now()}));
  CHECK(bool{y == Tensor(DType::f32, {rows, 100})});
  CHECK_ERROR(context.output_shapes(), invalid_argument, "no run");
  CHECK(try_run(context, x, y, {.deadline = StopCondition::Clock::now() + 1h}));
  CHECK(bool{y == expected(rows)});
  CHECK_ERROR(try_run(context, served_rows(0, 1), y, {}), shape_mismatch, "output 'y'");
}

// Calls `before_job` ahead of each kernel that is large enough to share.
struct WatchedPool final : ThreadPool {
  int size() const override { return 2; }
  void run(int workers, Job job, void* data) override {
    before_job();
    while (workers > 0) job(data, --workers);
  }

  std::function<void()> before_job;
};

TEST_CASE("a stopped run leaves the state unchanged before its updates, and invalid between them") {
  enum class Place { nowhere, before_updates, first_update };
  Place stop_at = Place::nowhere;
  std::stop_source source;
  const auto reach = [&](Place place) {
    if (place == stop_at) source.request_stop();
  };
  Graph cx;
  const GraphTensor step = tap(cx.input("x", {1}), [&](const Tensor&) { reach(Place::before_updates); });
  const NamedTensors zeros{{"a", Tensor(DType::f32, {500'000})}, {"b", Tensor(DType::f32, {600'000})}};
  for (const auto& [name, initial] : zeros) {
    const GraphTensor total = cx.state(name, initial);
    total.update(total + step);
  }
  const auto pool = std::make_shared<WatchedPool>();
  pool->before_job = [&] { reach(Place::first_update); };
  std::vector<LogLevel> logged;
  Context context = compile(cx).make_context(
      {.log = [&](LogLevel level, std::string_view) { logged.push_back(level); }, .pool = pool});
  const Tensor x = Tensor::of<float>({1}, {3});
  const auto completes = [&](Place place) {
    stop_at = place;
    source = {};
    return context.try_run(std::array{x.view()}, {}, {.token = source.get_token()});
  };
  CHECK_FALSE(completes(Place::before_updates));
  CHECK(completes(Place::nowhere));
  CHECK(context.state().get("a").data()[0] == 3);
  CHECK_FALSE(completes(Place::first_update));
  for (const char* name : {"a", "b"}) CHECK_ERROR(context.state().get(name), invalid_argument, "is invalid");
  CHECK_ERROR(completes(Place::nowhere), invalid_argument, "is invalid");
  CHECK(logged == std::vector{LogLevel::info, LogLevel::warning});
  context.state().set(zeros);
  CHECK(completes(Place::nowhere));
  CHECK(context.state().get("b").data()[0] == 3);
}

TEST_CASE("a stopped decoder keeps the tokens that it had") {
  std::stop_source source;
  Graph cx;
  const nn::KvCache cache(cx, {.layers = 2, .heads = 1, .depth = 1, .capacity = 8});
  const GraphTensor x = cx.input("x", {1, 1, cx.dim("tokens"), 1});
  const GraphTensor first =
      tap(cache.attend(0, zeros_like(x), x, x), [&](const Tensor&) { source.request_stop(); });
  cache.attend(1, zeros_like(x), x, first).retrieve();
  Context context = compile(cx).make_context();
  const auto token = [](float value) { return Tensor::of<float>({1, 1, 1, 1}, {value}); };
  Tensor y = token(0);
  CHECK(try_run(context, token(4), y, {}));
  source = {};
  CHECK_FALSE(try_run(context, token(100), y, {.token = source.get_token()}));
  CHECK(nn::cached_tokens(context.state()) == 1);
  CHECK(try_run(context, token(8), y, {}));
  CHECK(y.data()[0] == 5);  // the mean of 4 and of the mean of 4 and 8
}

TEST_CASE("sizes that need more than the cap are refused, and the arena is kept") {
  Context measured = model().make_context({.threads = 1});
  run_rows(measured, 0, 40);
  const std::int64_t cap = measured.arena_bytes();
  Context context = model().make_context({.max_arena_bytes = cap, .threads = 1});
  CHECK(run_rows(context, 0, 40) == expected(40));
  CHECK_ERROR(run_rows(context, 0, 80), out_of_memory, "a run with n = 80 needs an arena of");
  CHECK_ERROR(run_rows(context, 0, 80), out_of_memory, "max_arena_bytes is " + std::to_string(cap));
  CHECK_ERROR(context.reserve(std::vector<Extents>{{80, served_width}}), out_of_memory, "max_arena_bytes");
  CHECK(context.arena_bytes() == cap);
  CHECK(run_rows(context, 0, 40) == expected(40));
  CHECK_ERROR(model().make_context({.max_arena_bytes = -1}), invalid_argument, "cannot be negative");
}

TEST_CASE("the arena comes from the host's allocator, which need not clear it") {
  std::vector<std::byte> memory(1 << 20, std::byte{0xFF});
  std::pmr::monotonic_buffer_resource allocator(memory.data(), memory.size(),
                                                std::pmr::null_memory_resource());
  std::vector<std::string> log;
  Context context =
      model().make_context({.log = [&](LogLevel, std::string_view line) { log.emplace_back(line); },
                            .threads = 1,
                            .allocator = &allocator});
  CHECK(run_rows(context, 0, 5) == expected(5));
  CHECK(run_rows(context, 0, 3) == expected(3));
  CHECK(std::ranges::count(memory, std::byte{0xFF}) < std::ssize(memory));
  CHECK(log == std::vector{"the arena grows from 0 to " + std::to_string(context.arena_bytes()) + " bytes"});
  CHECK_ERROR(run_rows(context, 0, 1000), out_of_memory, "allocator cannot give");
  CHECK(run_rows(context, 0, 5) == expected(5));
}

}  // namespace
}  // namespace sinter::test
