// Runs on the simulator, which does nothing that is queued until someone waits for it.
#include <bit>
#include <thread>

#include "sinter/tests/runtime/cuda_fixture.hpp"

namespace sinter::test {
namespace {

constexpr cuda::Result success = cuda::Result::success;

TEST_CASE_FIXTURE(Simulated, "a device tells what it is, and holds tensors") {
  const CudaDevice device(1);
  CHECK(device.ordinal() == 1);
  CHECK(device.architecture() == 75);
  CHECK(device.name() == "Simulated sm_75");
  for (const Tensor& tensor : {table_of(7), column_of({}), Tensor::scalar(DType::f16, 2)}) {
    const DeviceTensor copy = tensor.to(device);
    CHECK(copy.view().memory == Memory::device);
    CHECK(copy.to_host() == tensor);
  }
  CHECK(DeviceTensor(device, DType::i32, {2, 3}).to_host() == Tensor(DType::i32, {2, 3}));
}

TEST_CASE_FIXTURE(Simulated, "host buffers of any size are copied in and out") {
  Context context = compile_lookup().make_context();
  for (const Ids& ids : {Ids{2, 0}, Ids{}, Ids(700, 4), Ids{1}, Ids{3, 3}})
    CHECK(run_from_host(context, ids) == looked_up(ids));
}

TEST_CASE_FIXTURE(Simulated, "the cap on the arena holds on a GPU") {
  Context context = compile_lookup().make_context({.max_arena_bytes = 4096});
  CHECK_ERROR(run_from_host(context, Ids(700, 4)), out_of_memory, "max_arena_bytes is 4096");
  CHECK(run_from_host(context, Ids{2, 0}) == looked_up(Ids{2, 0}));
}

TEST_CASE_FIXTURE(Simulated, "device buffers need no alignment beyond their elements'") {
  Graph cx;
  (cx.input("x", {4}) * 2).retrieve("y");
  Context context = compile(cx, {.target = Target::cuda()}).make_context();
  const DeviceTensor source = table_of(6).to(CudaDevice());
  DeviceTensor target = table_of(7).to(CudaDevice());
  const Extents four{4};
  const TensorView x{DType::f32, four, static_cast<const float*>(source.view().data) + 1, Memory::device};
  const MutableTensorView y{DType::f32, four, static_cast<float*>(target.mutable_view().data) + 2,
                            Memory::device};
  context.run(std::array{x}, std::array{y});
  context.synchronize();
  CHECK(target.to_host() == Tensor::of<float>({7}, {1, 2, 4, 6, 8, 10, 7}));
}

TEST_CASE_FIXTURE(Simulated, "a run with no elements launches nothing") {
  Context context = compile_lookup().make_context();
  for (int run = 0; run < 3; ++run) CHECK(run_from_host(context, {}) == looked_up({}));
  CHECK(counters().launches + counters().graph_launches == 0);
}

TEST_CASE_FIXTURE(Simulated, "kernels and weights are loaded once for all contexts") {
  const Executable executable = compile_lookup();
  CHECK(counters().bytes_uploaded == 2 * sizeof(float));
  DeviceRun run({4, 1});
  const std::size_t uploaded = counters().bytes_uploaded;
  for (int i = 0; i < 3; ++i) {
    Context context = executable.make_context();
    run.start(context);
  }
  CHECK(counters().bytes_uploaded == uploaded);
  CHECK(counters().modules_loaded == 1);
  CHECK(run.y.to_host() == looked_up({4, 1}));
}

TEST_CASE_FIXTURE(Simulated, "host and device buffers mix in one run") {
  Context context = compile_lookup().make_context();
  DeviceRun on_device({3, 1});
  Tensor ids = column_of({0, 2});
  context.run(std::array{on_device.table.view(), ids.view()}, std::array{on_device.y.mutable_view()});
  ids.mutable_data<std::int64_t>()[0] = 4;  // the run has finished with it
  CHECK(on_device.y.to_host() == looked_up({0, 2}));

  Tensor y(DType::f32, {2, 2});
  context.run(std::array{on_device.table.view(), on_device.ids.view()}, std::array{y.mutable_view()});
  CHECK(y == looked_up({3, 1}));
}

TEST_CASE_FIXTURE(Simulated, "a run on device buffers neither copies nor waits") {
  Context context = compile_lookup().make_context();
  DeviceRun run({3, 1});
  const simulator::Counters before = counters();
  for (int i = 0; i < 3; ++i) run.start(context);
  CHECK(counters().synchronizations == before.synchronizations);
  CHECK(counters().bytes_uploaded == before.bytes_uploaded);
  CHECK(counters().bytes_downloaded == before.bytes_downloaded);
  CHECK(run.y.to_host() == looked_up({3, 1}));
}

TEST_CASE_FIXTURE(Simulated, "below the reserved size, a run allocates no device memory") {
  Context context = compile_lookup().make_context();
  context.reserve(std::vector<Extents>{{5}, {300, 1}});
  const long allocations = counters().allocations;
  CHECK(context.arena_bytes() >= 300 * (8 + 4 + 8));
  for (const Ids& ids : {Ids(300, 1), Ids{2}}) CHECK(run_from_host(context, ids) == looked_up(ids));
  CHECK(counters().allocations == allocations);
}

TEST_CASE_FIXTURE(Simulated, "a shape that comes again is replayed as a graph") {
  const Executable executable = compile_lookup();
  REQUIRE(executable.kernel_count() == 2);
  Context context = executable.make_context();
  CHECK(run_from_host(context, {0}) == looked_up({0}));
  CHECK(counters().graphs_instantiated == 0);
  for (const std::int64_t id : {1, 2, 3}) CHECK(run_from_host(context, {id}) == looked_up({id}));
  CHECK(counters().launches == 2);
  CHECK(counters().graphs_instantiated == 1);
  CHECK(counters().graph_launches == 3);
}

TEST_CASE_FIXTURE(Simulated, "a graph is not replayed on other addresses") {
  Context context = compile_lookup().make_context();
  DeviceRun first({1, 2});
  DeviceRun second({4, 0});
  for (int i = 0; i < 3; ++i) first.start(context);
  second.start(context);
  CHECK(second.y.to_host() == looked_up({4, 0}));

  // This moves the arena, while the last run may be using it.
  DeviceRun large(Ids(500, 2));
  first.start(context);
  large.start(context);
  CHECK(counters().live_graphs == 0);
  for (int i = 0; i < 2; ++i) first.start(context);
  context.synchronize();
  CHECK(first.y.to_host() == looked_up({1, 2}));
  CHECK(large.y.to_host() == looked_up(Ids(500, 2)));
}

TEST_CASE_FIXTURE(Simulated, "the least recently used graph makes room") {
  Context context = compile_lookup().make_context({.max_graphs = 2});
  context.reserve(std::vector<Extents>{{5}, {20, 1}});
  const auto run_sizes = [&](std::initializer_list<std::size_t> sizes) {
    for (const std::size_t n : sizes) CHECK(run_from_host(context, Ids(n, 3)) == looked_up(Ids(n, 3)));
  };
  run_sizes({1, 1, 2, 2, 1, 3, 3});
  CHECK(counters().graphs_instantiated == 3);
  CHECK(counters().live_graphs == 2);
  run_sizes({10, 11, 12});  // sizes that come once push nothing out
  const long launches = counters().launches;
  run_sizes({1, 3});
  CHECK(counters().launches == launches);
  run_sizes({2});
  CHECK(counters().launches == launches + 2);
  CHECK(counters().graphs_instantiated == 3);
}

TEST_CASE_FIXTURE(Simulated, "graphs can be turned off") {
  Context context = compile_lookup().make_context({.max_graphs = 0});
  for (int i = 0; i < 3; ++i) CHECK(run_from_host(context, {1}) == looked_up({1}));
  CHECK(counters().graphs_instantiated == 0);
}

TEST_CASE_FIXTURE(Simulated, "work goes on the caller's stream, in order with the caller's own") {
  constexpr unsigned non_blocking = 1;
  cuda::StreamHandle stream = nullptr;
  REQUIRE(driver.push_context(primary) == success);
  REQUIRE(driver.create_stream(&stream, non_blocking) == success);
  {
    Context context = compile_lookup().make_context({.stream = stream});
    CHECK(counters().live_streams == 1);
    DeviceRun run({0});
    for (const std::int64_t id : {1, 2, 3}) {
      const auto ids = reinterpret_cast<cuda::DeviceAddress>(run.ids.view().data);
      const Tensor before = run.y.to_host();
      REQUIRE(driver.copy_to_device(ids, &id, sizeof id, stream) == success);
      run.start(context);
      CHECK(run.y.to_host() == before);
      REQUIRE(driver.synchronize_stream(stream) == success);
      CHECK(run.y.to_host() == looked_up({id}));
    }
  }
  CHECK(driver.destroy_stream(stream) == success);
  CHECK(driver.pop_context(&primary) == success);
}

TEST_CASE_FIXTURE(Simulated, "the legacy default stream serves as the caller's") {
  Context context = compile_lookup().make_context({.stream = std::bit_cast<void*>(std::uintptr_t{1})});
  for (const std::int64_t id : {1, 2, 3}) CHECK(run_from_host(context, {id}) == looked_up({id}));
  CHECK(counters().graph_launches == 2);
}

TEST_CASE_FIXTURE(Simulated, "the caller's current context stays current, though it is another device's") {
  REQUIRE(driver.push_context(primary) == success);
  {
    Context context = compile_lookup(Target::cuda({.device = 1})).make_context();
    DeviceRun run({2}, 5, CudaDevice(1));
    run.start(context);
    CHECK(run.y.to_host() == looked_up({2}));
    CHECK_ERROR(run_from_host(context, {9}), index_out_of_range, "index 9");
  }
  cuda::ContextHandle current = nullptr;
  CHECK(driver.pop_context(&current) == success);
  CHECK(current == primary);
}

TEST_CASE_FIXTURE(Simulated, "threads share an executable") {
  const Executable executable = compile_lookup();
  std::array<int, 3> right{};
  {
    std::array<std::jthread, 3> threads;
    for (std::int64_t id = 0; id < std::ssize(threads); ++id) {
      threads[id] = std::jthread([&, id] {
        Context context = executable.make_context();
        for (int i = 0; i < 10; ++i) right[id] += run_from_host(context, {id}) == looked_up({id}) ? 1 : 0;
      });
    }
  }
  CHECK(right == std::array{10, 10, 10});
}

TEST_CASE_FIXTURE(Simulated, "a GPU newer than NVRTC gets PTX") {
  control().architectures = {120};
  Context context = compile_lookup().make_context();
  CHECK(run_from_host(context, {4}) == looked_up({4}));
}

TEST_CASE_FIXTURE(Simulated, "a profile adds up each kernel's runs") {
  Context context = compile_lookup().make_context();
  DeviceRun run({1, 2, 3});
  context.set_profiling(true);
  for (int i = 0; i < 3; ++i) run.start(context);
  const std::vector<KernelTime> profile = context.profile();
  REQUIRE(profile.size() == 2);
  CHECK(profile[1].flops == 3 * 6);
  CHECK(profile[1].seconds > 0);
  CHECK(run.y.to_host() == looked_up({1, 2, 3}));
  CHECK_ERROR(DeviceRun({5}).start(context), index_out_of_range, "index 5");
}

}  // namespace
}  // namespace sinter::test
