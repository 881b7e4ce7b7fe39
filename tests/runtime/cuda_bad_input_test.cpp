// Each thing that can go wrong on a GPU has its own error, and leaves the context working.
#include <bit>

#include "sinter/codegen/cuda/nvrtc.hpp"
#include "sinter/codegen/inspect/listing.hpp"
#include "sinter/runtime/cuda/cublas.hpp"
#include "sinter/runtime/program.hpp"
#include "sinter/tests/runtime/cuda_fixture.hpp"
#include "sinter/tests/support/changed_variable.hpp"

namespace sinter::test {
namespace {

std::string some_source() {
  Graph cx;
  abs(cx.input("x", {1})).retrieve("y");
  return listing(cx, Listing::cuda);
}

// One step, which is never meant to be launched.
Program idle_program(std::int64_t blocks, std::size_t buffers = 0) {
  return {.steps = {{.buffers = std::vector<BufferRef>(buffers), .tasks = blocks, .name = "idle"}},
          .cuda = CudaModule{.architecture = 80,
                             .images = {cuda::compile_source(some_source(), 80).image},
                             .entries = {{"sinter_kernel_0", 32}}}};
}

TEST_CASE_FIXTURE(Simulated, "a bad index fails its own run, where that waits") {
  Context context = compile_lookup().make_context();
  for (int i = 0; i < 3; ++i) {
    CHECK_ERROR(run_from_host(context, {1, -6}), index_out_of_range,
                "index -6 is out of range for an axis of size 5");
    CHECK(run_from_host(context, {1, 4}) == looked_up({1, 4}));
  }
  context.synchronize();
}

TEST_CASE_FIXTURE(Simulated, "a bad index in an asynchronous run surfaces once, with that run's sizes") {
  Context context = compile_lookup().make_context();
  DeviceRun good({8}, 9);
  DeviceRun bad({7}, 3);
  DeviceRun worse({70}, 4);
  for (int i = 0; i < 3; ++i) {  // launched, made into graphs, and replayed
    for (DeviceRun* run : {&good, &bad, &worse, &good}) run->start(context);
    CHECK_ERROR(context.synchronize(), index_out_of_range,
                "index 7 is out of range for an axis of size 3, in an earlier asynchronous run");
    context.synchronize();
  }
  good.start(context);
  context.synchronize();
  CHECK(good.y.to_host() == looked_up({8}));
}

TEST_CASE_FIXTURE(Simulated, "nothing that comes between loses an asynchronous error") {
  Context context = compile_lookup().make_context();
  DeviceRun bad({5});
  DeviceRun good({0}, 400);
  bad.start(context);
  SUBCASE("a wait of the caller's") { bad.y.to_host(); }
  SUBCASE("the arena growing") { context.reserve(std::vector<Extents>{{5}, {1000, 1}}); }
  SUBCASE("a refused run") {
    CHECK_ERROR(context.run(std::array{table_of(1)}), invalid_argument, "2 inputs");
  }
  SUBCASE("more sizes than are remembered") {
    for (std::int64_t rows = 1; rows <= 400; ++rows) {
      const TensorView table{DType::f32, {&rows, 1}, good.table.view().data, Memory::device};
      context.run(std::array{table, good.ids.view()}, std::array{good.y.mutable_view()});
    }
  }
  CHECK_ERROR(run_from_host(context, {0}), index_out_of_range,
              "index 5 is out of range for an axis of size 5, in an earlier");
  CHECK(run_from_host(context, {0}) == looked_up({0}));
}

TEST_CASE_FIXTURE(Simulated, "a device buffer that a kernel could not use is refused") {
  Context context = compile_lookup().make_context();
  DeviceRun run({1});
  const auto run_with_table = [&](const void* data, std::int64_t rows) {
    const TensorView table{DType::f32, {&rows, 1}, data, Memory::device};
    context.run(std::array{table, run.ids.view()}, std::array{run.y.mutable_view()});
  };
  const auto table_at = [&](std::uintptr_t offset) {
    return std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(run.table.view().data) + offset);
  };
  CHECK_ERROR(run_with_table(table_at(2), 4), invalid_argument, "input 'table' is not aligned to its 4-byte");
  CHECK_ERROR(run_with_table(table_at(4), 5), invalid_argument, "20 bytes of input 'table' do not lie in");
  CHECK_ERROR(run_with_table(table_of(5).view().data, 5), invalid_argument, "memory of CUDA device 0");
  CHECK_ERROR(DeviceRun({1}, 5, CudaDevice(1)).start(context), invalid_argument, "memory of CUDA device 0");
  run_with_table(table_at(4), 4);
  CHECK(run.y.to_host() == looked_up({2}));
}

TEST_CASE_FIXTURE(Simulated, "the host never follows a device address") {
  const DeviceTensor shape = column_of({2}).to(CudaDevice());
  CHECK_ERROR(Tensor(shape.view()), invalid_argument, "device memory");
  CHECK_ERROR(CudaDevice().upload(shape.view()), invalid_argument, "already in device memory");
  const Signature pinned{.inputs = {{"shape", column_of({2}).type(), column_of({2})}}};
  Bindings bindings;
  CHECK_ERROR(pinned.bind(std::array{shape.view()}, bindings), invalid_argument, "must be in host memory");

  Program for_cpu{
      .signature = {.inputs = {{"x", column_of({2}).type()}}, .outputs = {{"y", column_of({2}).type()}}}};
  const Executable executable(std::move(for_cpu));
  Context context = executable.make_context({.threads = 1});
  Tensor on_host = column_of({0});
  DeviceTensor on_device = on_host.to(CudaDevice());
  CHECK_ERROR(context.run(std::array{on_device.view()}, std::array{on_host.mutable_view()}), invalid_argument,
              "input 'x' is in device memory, but the graph was compiled for the CPU");
  CHECK_ERROR(context.run(std::array{on_host.view()}, std::array{on_device.mutable_view()}), invalid_argument,
              "output 'y' is in device memory");
  CHECK_ERROR(executable.make_context({.stream = &on_host}), invalid_argument, "compiled for the CPU");
}

TEST_CASE_FIXTURE(Simulated, "bad arguments") {
  const CudaDevice device;
  CHECK_ERROR(DeviceTensor(device, DType::f32, {2, -1}), shape_mismatch, "negative");
  CHECK_ERROR(device.upload({}), invalid_argument, "null");
  const Executable executable = compile_lookup();
  CHECK_ERROR(executable.make_context({.max_graphs = -1}), invalid_argument, "max_graphs");
  Context context = executable.make_context();
  CHECK_ERROR(run_from_host(context, {0}, 0), shape_mismatch, "empty axis");
  CHECK(run_from_host(context, {0}) == looked_up({0}));
}

TEST_CASE_FIXTURE(Simulated, "device memory running out") {
  control().memory_limit = 4;
  CHECK_ERROR(compile_lookup(), out_of_memory, "cannot allocate 8 bytes for the weights");
  control().memory_limit = 4096;
  CHECK_ERROR(table_of(2000).to(CudaDevice()), out_of_memory,
              "CUDA device 0 (Simulated sm_80, sm_80) is out of memory: cannot allocate 8000 bytes");
  Context context = compile_lookup().make_context();
  for (int i = 0; i < 3; ++i) CHECK(run_from_host(context, {1}) == looked_up({1}));
  for (int i = 0; i < 2; ++i) CHECK_ERROR(run_from_host(context, Ids(1000, 1)), out_of_memory, "the arena");
  CHECK(run_from_host(context, {2}) == looked_up({2}));
}

TEST_CASE_FIXTURE(Simulated, "no driver") {
  SUBCASE("at all") {
    const ChangedVariable missing("SINTER_CUDA_DRIVER", "libsinter-no-such-driver.so");
    CHECK_ERROR(CudaDevice(), unsupported, "cannot load the NVIDIA driver (libsinter-no-such-driver.so");
    CHECK_ERROR(compile_lookup(Target::cuda({.architecture = 80})), unsupported, "SINTER_CUDA_DRIVER");
  }
  SUBCASE("with the functions") {
    const ChangedVariable other("SINTER_CUDA_DRIVER", "libm.so.6");
    CHECK_ERROR(CudaDevice(), unsupported, "too old: it lacks cuInit");
  }
  CHECK(CudaDevice().architecture() == 80);
}

TEST_CASE_FIXTURE(Simulated, "no such device") {
  CHECK_ERROR(CudaDevice(2), invalid_argument, "no CUDA device 2. This machine has 2");
  CHECK_ERROR(compile_lookup(Target::cuda({.device = -1})), invalid_argument, "no CUDA device -1");
  const std::vector<int> architectures = std::exchange(control().architectures, {});
  CHECK_ERROR(compile_lookup(), unsupported, "there is no CUDA device.");
  control().architectures = architectures;
}

TEST_CASE_FIXTURE(Simulated, "a device that cannot run the code") {
  CHECK_ERROR(compile_lookup(Target::cuda({.device = 1, .architecture = 80})), unsupported,
              "cannot run code for sm_80. Compile for sm_75");
  CHECK_ERROR(compile_lookup(Target::cuda({.architecture = 75})), unsupported,
              "cannot run code for sm_75. Compile for sm_80");
  control().architectures = {70};
  CHECK_ERROR(compile_lookup(), unsupported, "sm_70) is too old. Sinter needs sm_75 or later");
}

TEST_CASE_FIXTURE(Simulated, "a driver that does not understand the image") {
  Program program = idle_program(1);
  program.cuda->images = {"a later format"};
  CHECK_ERROR(Executable(program), unsupported, "the NVIDIA driver, for CUDA 12.0, is too old");
}

// It has something to pass by only where the toolkit is installed.
TEST_CASE_FIXTURE(Simulated, "a cuBLAS that is too new for the driver is passed by, unless it is named") {
  control().driver_version = 11080;  // cuBLAS 12 needs a driver for CUDA 12.0
  const cuda::Gpu gpu(0);
  const cuda::Gpu::Scope scope(gpu);
  CHECK(cuda::Cublas::open(gpu, nullptr).get() != nullptr);
  const ChangedVariable unnamed("SINTER_CUBLAS", "");
  CHECK(cuda::Cublas::open(gpu, nullptr).get() == nullptr);
}

TEST_CASE_FIXTURE(Simulated, "a launch beyond CUDA's limits") {
  CHECK_ERROR(Executable(idle_program(1, 510)), unsupported,
              "'idle' takes 513 parameters, but CUDA allows 512");
  Context context = Executable(idle_program(std::int64_t{1} << 31)).make_context();
  for (int i = 0; i < 2; ++i)
    CHECK_ERROR(context.run(NamedTensors{}), unsupported, "needs 2147483648 blocks");
  CHECK(counters().launches == 0);
}

TEST_CASE_FIXTURE(Simulated, "NVRTC missing, or rejecting the source") {
  CHECK_ERROR(cuda::compile_source("", 60), unsupported, "cannot compile for sm_60. It knows sm_75, sm_80");
  const std::string source = some_source() + "int wrong = undeclared_name;\n";
  CHECK_ERROR(cuda::compile_source(source, 80), internal, source);
  CHECK_ERROR(cuda::compile_source(source, 80), internal, "error: ");
  const ChangedVariable missing("SINTER_NVRTC", "libsinter-no-such-nvrtc.so");
  CHECK_ERROR(compile_lookup(), unsupported, "cannot load NVRTC (libsinter-no-such-nvrtc.so");
}

}  // namespace
}  // namespace sinter::test
