// State on the simulator, which does nothing that is queued until someone waits for it. So a missing wait
// between two streams shows as an old value.
#include "sinter/tests/runtime/cuda_fixture.hpp"

namespace sinter::test {
namespace {

constexpr cuda::Result success = cuda::Result::success;

Tensor pair(float first, float second) { return Tensor::of<float>({2}, {first, second}); }

// w = 2 * w + [1, 10][id], whose order shows in the result.
Executable compile_step(const Target& target = Target::cuda()) {
  Graph cx;
  const GraphTensor w = cx.state("w", pair(0, 1));
  const GraphTensor picked = gather(cx.constant(pair(1, 10)), cx.input("id", {}, DType::i64));
  w.update(2 * w + picked);
  return compile(cx, {.target = target});
}

Executable compile_reader() {
  Graph cx;
  (cx.state("w", pair(0, 0)) + 100).retrieve("y");
  return compile(cx, {.target = Target::cuda(), .fold_state = false});
}

Tensor id(std::int64_t value) { return Tensor::of<std::int64_t>({}, {value}); }

void start(Context& context, const DeviceTensor& input) { context.run(std::array{input.view()}, {}); }

class TwoStreams : public Simulated {
 protected:
  TwoStreams() {
    constexpr unsigned non_blocking = 1;
    REQUIRE(driver.push_context(primary) == success);
    for (cuda::StreamHandle& stream : streams)
      REQUIRE(driver.create_stream(&stream, non_blocking) == success);
  }
  ~TwoStreams() {
    for (cuda::StreamHandle stream : streams) CHECK(driver.destroy_stream(stream) == success);
    cuda::ContextHandle popped = nullptr;
    CHECK(driver.pop_context(&popped) == success);
  }

  std::array<cuda::StreamHandle, 2> streams{};
};

TEST_CASE_FIXTURE(Simulated, "state stays on the device, and its runs are replayed without a wait") {
  Context context = compile_step().make_context();
  const DeviceTensor first = id(0).to(CudaDevice());
  start(context, first);
  const simulator::Counters before = counters();
  for (int run = 0; run < 3; ++run) start(context, first);
  CHECK(counters().graph_launches == 3);
  CHECK(counters().synchronizations == before.synchronizations);
  CHECK(counters().bytes_uploaded == before.bytes_uploaded);
  CHECK(counters().bytes_downloaded == before.bytes_downloaded);
  CHECK(context.state().get("w") == pair(15, 31));

  // Reading it has not moved it. Setting it does, which the graph must follow.
  start(context, first);
  CHECK(counters().bytes_uploaded == before.bytes_uploaded);
  context.state().set("w", pair(5, 6));
  const DeviceTensor in_its_place(CudaDevice(), DType::f32, {2});
  start(context, first);
  CHECK(context.state().get("w") == pair(11, 13));
  CHECK(in_its_place.to_host() == pair(0, 0));
}

TEST_CASE_FIXTURE(TwoStreams, "contexts on different streams use shared state in the order of their calls") {
  const State state;
  const Executable step = compile_step();
  Context left = step.make_context({.state = state, .stream = streams[0]});
  Context right = step.make_context({.state = state, .stream = streams[1]});
  const CudaDevice device;
  const DeviceTensor small = id(0).to(device);
  const DeviceTensor large = id(1).to(device);
  start(left, small);
  start(right, large);
  CHECK(state.get("w") == pair(12, 16));

  Context reader = compile_reader().make_context({.state = state, .stream = streams[1]});
  DeviceTensor seen(device, DType::f32, {2});
  start(left, small);
  reader.run({}, std::array{seen.mutable_view()});
  start(left, small);
  left.synchronize();
  reader.synchronize();
  CHECK(seen.to_host() == pair(125, 133));

  reader.run({}, std::array{seen.mutable_view()});
  state.set("w", pair(0, 0));  // which frees what that run reads
  reader.synchronize();
  CHECK(seen.to_host() == pair(151, 167));
}

TEST_CASE_FIXTURE(Simulated, "state outlives its context, and moves between devices") {
  const State state;
  for (const int device : {0, 1, 0}) {
    const DeviceTensor input = id(0).to(CudaDevice(device));
    Context context = compile_step(Target::cuda({.device = device})).make_context({.state = state});
    start(context, input);
  }
  CHECK(state.copy().get("w") == pair(7, 15));
}

#if SINTER_WITH_LLVM
TEST_CASE_FIXTURE(Simulated, "the CPU and a GPU take turns on one state") {
  const State state;
  Context cpu = compile_step(Target::cpu()).make_context({.state = state});
  Context gpu = compile_step().make_context({.state = state});
  const DeviceTensor small = id(0).to(CudaDevice());
  for (int turn = 0; turn < 2; ++turn) {
    start(gpu, small);
    cpu.run(std::array{id(1)});
  }
  CHECK(state.get("w") == pair(60, 76));
}
#endif

TEST_CASE_FIXTURE(Simulated, "a bad index leaves the state as it was") {
  Context context = compile_step().make_context();
  CHECK_ERROR(context.run(std::array{id(2)}), index_out_of_range, "index 2");
  CHECK(context.state().get("w") == pair(0, 1));

  const DeviceTensor good = id(0).to(CudaDevice());
  const DeviceTensor bad = id(7).to(CudaDevice());
  for (const DeviceTensor* input : {&good, &bad, &good}) start(context, *input);
  CHECK_ERROR(context.synchronize(), index_out_of_range, "index 7");
  CHECK(context.state().get("w") == pair(1, 3));
  start(context, good);
  CHECK(context.state().get("w") == pair(3, 7));
}

TEST_CASE_FIXTURE(Simulated, "a bad index that is met after an update marks the state invalid at once") {
  // The gather looks only at the first index, so the scatter is the first to meet the second.
  Graph cx;
  const GraphTensor ids = cx.input("ids", {2}, DType::i64);
  const GraphTensor table = cx.constant(pair(1, 10));
  const GraphTensor w = cx.state("w", pair(0, 1));
  const GraphTensor first = sum(slice(gather(table, ids), 0, {0, 1}) * ones(cx, {3}));
  w.update(w + first);
  scatter(table, ids, table).retrieve("y");
  Context context = compile(cx, {.target = Target::cuda()}).make_context();
  DeviceTensor y(CudaDevice(), DType::f32, {2});
  const auto run = [&](std::int64_t second) {
    const DeviceTensor input = Tensor::of<std::int64_t>({2}, {0, second}).to(CudaDevice());
    context.run(std::array{input.view()}, std::array{y.mutable_view()});
  };
  CHECK_ERROR(run(9), index_out_of_range, "index 9");
  CHECK_ERROR(context.state().get("w"), invalid_argument, "a run failed while updating it");
  CHECK_ERROR(run(1), invalid_argument, "a run failed while updating it");
  context.state().set("w", pair(5, 6));
  run(1);
  CHECK(context.state().get("w") == pair(8, 9));
}

TEST_CASE_FIXTURE(Simulated, "state that does not fit on the device stays on the host") {
  Context context = compile_step().make_context();
  context.reserve(std::vector<Extents>{{}});
  const std::size_t limit = std::exchange(control().memory_limit, counters().live_bytes);
  CHECK_ERROR(context.run(std::array{id(0)}), out_of_memory, "for the state");
  control().memory_limit = limit;
  context.run(std::array{id(0)});
  CHECK(context.state().get("w") == pair(1, 3));
}

TEST_CASE_FIXTURE(Simulated, "a tap makes a run on device buffers wait, outside the device's context") {
  Graph cx;
  std::vector<Tensor> seen;
  const auto watch = [&](const Tensor& value) {
    cuda::ContextHandle current = nullptr;
    CHECK(driver.pop_context(&current) != success);
    seen.push_back(value);
  };
  const GraphTensor doubled = tap(cx.input("x", {2}) * 2, watch);
  (flip(doubled, 0) + 1).retrieve("y");
  Context context = compile(cx, {.target = Target::cuda()}).make_context();
  const DeviceTensor x = pair(1, 2).to(CudaDevice());
  DeviceTensor y(CudaDevice(), DType::f32, {2});
  for (int run = 0; run < 3; ++run) context.run(std::array{x.view()}, std::array{y.mutable_view()});
  CHECK(seen == std::vector(3, pair(2, 4)));
  CHECK(y.to_host() == pair(5, 3));
  CHECK(counters().graphs_instantiated == 2);  // one for each side of the tap
}

}  // namespace
}  // namespace sinter::test
