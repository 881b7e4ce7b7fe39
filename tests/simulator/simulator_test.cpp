// The simulator runs sound kernels, and catches each kind of mistake that it is there to catch.
#include <array>
#include <bit>
#include <fstream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "sinter/tests/simulator/api.hpp"

namespace sinter::simulator {
namespace {

constexpr const char* kernels = R"(
KERNEL(64) add(float* x, u64 amount) { x[block_index() * 64 + thread_index()] += amount; }
KERNEL(64) twice(float* x) { x[thread_index()] *= 2; }
KERNEL(64) shift(float* x, i64 distance, u64 with_barrier) {
  SHARED_ARRAY(float, staged, 64);
  const i64 source = thread_index() + distance;
  staged[thread_index()] = x[thread_index()];
  if (with_barrier) barrier();
  x[thread_index()] = source >= 0 && source < 64 ? staged[source] : 0;
}
KERNEL(64) reuse(float* x, u64 with_barrier) {
  SHARED_ARRAY(float, staged, 2);
  float sum = 0;
  for (int round = 1; round <= 2; ++round) {
    if (thread_index() == 0) staged[0] = round;
    barrier();
    sum += staged[0];
    if (with_barrier) barrier();
  }
  x[thread_index()] = sum;
}
KERNEL(1) first_block_writes(float* x) {
  SHARED_ARRAY(float, staged, 1);
  if (block_index() == 0) staged[0] = 1;
  x[block_index()] = staged[0];
}
KERNEL(1) copy(float* x, i64 to, i64 from) { x[to] = x[from]; }
KERNEL(1) copy_shared(float* x, i64 to, i64 from) {
  SHARED_ARRAY(float, before, 64);
  SHARED_ARRAY(float, staged, 63);
  SHARED_ARRAY(float, after, 64);
  staged[to] = 1;
  x[0] = staged[from];
}
KERNEL(1) copy_wide(float* x, u64 to, u64 from) {
  float lanes[4];
  load_aligned(lanes, x + from);
  store_aligned(x + to, lanes);
}
KERNEL(64) sum_warps(float* x) {
  float sum = x[thread_index()];
  for (int mask = 1; mask < 32; mask *= 2) sum += exchange(sum, mask);
  x[thread_index()] = sum;
}
KERNEL(64) diverge(float* x, u64 split, u64 how) {
  if (thread_index() < split) barrier();
  else if (how == 1) barrier();
  else if (how == 2) x[0] = exchange(x[0], 1);
}
KERNEL(64) claim(Fault* fault) { report(fault, 6, thread_index(), thread_index()); }
KERNEL(1) divide(u64* x, u64 divisor) { x[0] /= divisor; }
#define MULTIPLY(mma) \
  u32 a[4], b[2]; float sums[4]; \
  load<false>(a, all_a + thread_index() * 4); load<false>(b, all_b + thread_index() * 2); \
  load<false>(sums, all_c + thread_index() * 4); \
  mma(sums, a, b, sums); store<false>(all_c + thread_index() * 4, sums);
KERNEL(32) multiply_f16(const u32* all_a, const u32* all_b, float* all_c) { MULTIPLY(mma_f16) }
KERNEL(32) multiply_bf16(const u32* all_a, const u32* all_b, float* all_c) { MULTIPLY(mma_bf16) }
KERNEL(32) multiply_tf32(const u32* all_a, const u32* all_b, float* all_c) { MULTIPLY(mma_tf32) }
)";

constexpr std::array all_orders = {Order::forward, Order::backward, Order::shuffled};

struct Compiled {
  NvrtcStatus status;
  std::string log;
  std::string cubin;
};

Compiled compile(const std::string& text, const std::string& architecture = "sm_80") {
  std::ostringstream source;
  source << std::ifstream("codegen/cuda/prelude/intrinsics.cuh").rdbuf()
         << std::ifstream("codegen/cuda/prelude/access.cuh").rdbuf() << text;
  Program* program = nullptr;
  nvrtcCreateProgram(&program, source.str().c_str(), "test.cu", 0, nullptr, nullptr);
  const std::string option = "-arch=" + architecture;
  const std::array options = {option.c_str(), "--fmad=false"};
  Compiled compiled{nvrtcCompileProgram(program, options.size(), options.data())};
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  compiled.log.resize(size);
  nvrtcGetProgramLog(program, compiled.log.data());
  nvrtcGetCUBINSize(program, &size);
  compiled.cubin.resize(size);
  nvrtcGetCUBIN(program, compiled.cubin.data());
  nvrtcDestroyProgram(&program);
  return compiled;
}

bool contains(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

std::string cause_of(Status status) {
  const char* text = nullptr;
  cuGetErrorString(status, &text);
  return text;
}

std::vector<float> counting(std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

// A fresh context with the kernels above, and `x`, which holds 0 to 63.
struct Device {
  Control& control = *sinter_simulator_control();
  Module* module = nullptr;
  Address x = 0;

  Device() {
    static const Compiled compiled = compile(kernels);
    REQUIRE_MESSAGE(compiled.status == NvrtcStatus::success, compiled.log);
    Context* context = nullptr;
    REQUIRE(cuInit(0) == Status::success);
    REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == Status::success);
    REQUIRE(cuCtxPushCurrent_v2(context) == Status::success);
    REQUIRE(cuModuleLoadData(&module, compiled.cubin.data()) == Status::success);
    x = upload(counting(64));
  }
  ~Device() {
    control.clear_errors();
    control.order = Order::varying;
    cuModuleUnload(module);
    cuCtxPopCurrent_v2(nullptr);
    cuDevicePrimaryCtxRelease_v2(0);
  }

  template <typename T>
  static Address upload(const std::vector<T>& values) {
    Address address = 0;
    REQUIRE(cuMemAlloc_v2(&address, values.size() * sizeof(T)) == Status::success);
    REQUIRE(cuMemcpyHtoDAsync_v2(address, values.data(), values.size() * sizeof(T), nullptr) ==
            Status::success);
    REQUIRE(cuStreamSynchronize(nullptr) == Status::success);
    return address;
  }

  template <typename T = float>
  static std::vector<T> download(Address address, std::size_t count = 64) {
    std::vector<T> values(count);
    REQUIRE(cuMemcpyDtoHAsync_v2(values.data(), address, count * sizeof(T), nullptr) == Status::success);
    REQUIRE(cuStreamSynchronize(nullptr) == Status::success);
    return values;
  }

  Function* function(const char* name) const {
    Function* found = nullptr;
    REQUIRE(cuModuleGetFunction(&found, module, name) == Status::success);
    return found;
  }

  Status launch(const char* name, unsigned blocks, unsigned threads, std::array<Address, 3> values,
                Stream* stream = nullptr) const {
    std::array<void*, 3> parameters = {&values[0], &values[1], &values[2]};
    return cuLaunchKernel(function(name), blocks, 1, 1, threads, 1, 1, 0, stream, parameters.data(), nullptr);
  }

  Status run(const char* name, unsigned blocks, unsigned threads, std::array<Address, 3> values) const {
    REQUIRE(launch(name, blocks, threads, values) == Status::success);
    return cuStreamSynchronize(nullptr);
  }
};

TEST_CASE_FIXTURE(Device, "each thread of each block runs once, in every order") {
  const Address values = upload(counting(320));
  for (const Order order : all_orders) {
    control.order = order;
    CHECK(run("add", 5, 64, {values, 1}) == Status::success);
  }
  const std::vector<float> expected = counting(323);
  CHECK(download(values, 320) == std::vector(expected.begin() + 3, expected.end()));
}

TEST_CASE_FIXTURE(Device, "a removed barrier between a write and a read shows within three launches") {
  for (const int distance : {1, -1, 32, -32}) {
    std::vector<float> expected(64);
    for (int index = 0; index < 64; ++index)
      expected[index] = index + distance >= 0 && index + distance < 64 ? index + distance : 0;
    for (const bool with_barrier : {true, false}) {
      int wrong = 0;
      for (int attempt = 0; attempt < 3; ++attempt) {
        const Address values = upload(counting(64));
        CHECK(run("shift", 1, 64, {values, static_cast<Address>(distance), with_barrier}) == Status::success);
        if (download(values) != expected) ++wrong;
      }
      CHECK((wrong == 0) == with_barrier);
    }
  }
}

TEST_CASE_FIXTURE(Device, "a removed barrier between a read and the next write shows") {
  control.order = Order::forward;
  for (const bool with_barrier : {true, false}) {
    CHECK(run("reuse", 1, 64, {x, with_barrier}) == Status::success);
    CHECK((download(x) == std::vector(64, 3.0F)) == with_barrier);
  }
}

TEST_CASE_FIXTURE(Device, "fresh device memory and each block's shared memory hold poison") {
  control.order = Order::forward;
  Address fresh = 0;
  REQUIRE(cuMemAlloc_v2(&fresh, 12) == Status::success);
  CHECK(run("first_block_writes", 2, 1, {fresh}) == Status::success);
  CHECK(download<unsigned>(fresh, 3) == std::vector{std::bit_cast<unsigned>(1.0F), ~0U, ~0U});
}

TEST_CASE_FIXTURE(Device, "an overrun of a device buffer is an illegal address") {
  const Address odd = upload(counting(5));
  const auto before = static_cast<Address>(-1);
  CHECK(run("copy", 1, 1, {x, 0, 63}) == Status::success);
  SUBCASE("a read past the end") { CHECK(run("copy", 1, 1, {x, 0, 64}) == Status::illegal_address); }
  SUBCASE("a write past the end") { CHECK(run("copy", 1, 1, {x, 64, 0}) == Status::illegal_address); }
  SUBCASE("a write just past an odd size") {
    CHECK(run("copy", 1, 1, {odd, 5, 0}) == Status::illegal_address);
  }
  SUBCASE("a write just before") { CHECK(run("copy", 1, 1, {x, before, 0}) == Status::illegal_address); }
  SUBCASE("a read far before") {
    CHECK(run("copy", 1, 1, {x, 0, before * 100000}) == Status::illegal_address);
  }
  SUBCASE("a freed buffer") {
    REQUIRE(cuMemFree_v2(odd) == Status::success);
    upload(counting(5));
    CHECK(run("copy", 1, 1, {odd, 0, 1}) == Status::illegal_address);
  }
  SUBCASE("the host's memory") {
    std::vector<float> host(2);
    CHECK(run("copy", 1, 1, {reinterpret_cast<Address>(host.data()), 0, 1}) == Status::illegal_address);
  }
  Address later = 0;
  CHECK(cuMemAlloc_v2(&later, 4) == Status::illegal_address);
  CHECK(contains(cause_of(Status::illegal_address), "copy"));
}

TEST_CASE_FIXTURE(Device, "an overrun of a shared array is an illegal address") {
  CHECK(run("copy_shared", 1, 1, {x, 62, 62}) == Status::success);
  SUBCASE("a read past the end") { CHECK(run("copy_shared", 1, 1, {x, 0, 64}) == Status::illegal_address); }
  SUBCASE("a write just past the end") {
    CHECK(run("copy_shared", 1, 1, {x, 63, 0}) == Status::illegal_address);
  }
  SUBCASE("a write just before") {
    CHECK(run("copy_shared", 1, 1, {x, ~Address{0}, 0}) == Status::illegal_address);
  }
}

TEST_CASE_FIXTURE(Device, "a wide access must be aligned") {
  CHECK(run("copy_wide", 1, 1, {x, 0, 4}) == Status::success);
  CHECK(download(x, 5) == std::vector<float>{4, 5, 6, 7, 4});
  SUBCASE("a load") { CHECK(run("copy_wide", 1, 1, {x, 0, 6}) == Status::misaligned_address); }
  SUBCASE("a store") { CHECK(run("copy_wide", 1, 1, {x + 4, 0, 3}) == Status::misaligned_address); }
}

TEST_CASE_FIXTURE(Device, "a division by zero is an error, not a crash") {
  CHECK(run("divide", 1, 1, {x, 1}) == Status::success);
#ifdef __x86_64__
  CHECK(run("divide", 1, 1, {x, 0}) == Status::launch_failed);
#endif
}

TEST_CASE_FIXTURE(Device, "an oversized or empty launch is refused, and the context lives on") {
  CHECK(launch("add", 1, 65, {x, 1}) == Status::invalid_value);
  CHECK(contains(cause_of(Status::invalid_value), "launch bounds"));
  CHECK(launch("add", 1, 1025, {x, 1}) == Status::invalid_value);
  CHECK(contains(cause_of(Status::invalid_value), "1024"));
  CHECK(launch("add", 1U << 31, 64, {x, 1}) == Status::invalid_value);
  CHECK(launch("add", 0, 64, {x, 1}) == Status::invalid_value);
  CHECK(launch("add", 1, 0, {x, 1}) == Status::invalid_value);
  CHECK(download(x) == counting(64));
}

TEST_CASE("a kernel beyond the device's limits does not compile") {
  const std::string arrays = "KERNEL(32) k() { SHARED_ARRAY(float, a, 8192); SHARED_ARRAY(u8, b, ";
  CHECK(compile(arrays + "16384); }").status == NvrtcStatus::success);
  CHECK(contains(compile(arrays + "16385); }").log, "too much shared data"));

  std::string parameters = "u64";
  for (int count = 1; count < 513; ++count) parameters += ", u64";
  CHECK(contains(compile("KERNEL(32) k(" + parameters + ") {}").log, "too much parameter space"));
  CHECK(contains(compile("KERNEL(32) k(int narrow) {}").log, "has 8 bytes"));

  const Compiled turing = compile(kernels, "sm_75");
  CHECK(turing.status == NvrtcStatus::compilation);
  CHECK(contains(turing.log, "mma_bf16"));
  CHECK(contains(turing.log, "mma_tf32"));
  CHECK(compile("", "sm_70").status == NvrtcStatus::invalid_option);
}

TEST_CASE_FIXTURE(Device, "threads exchange values within their warp") {
  CHECK(run("sum_warps", 1, 64, {x}) == Status::success);
  std::vector<float> expected(32, 496);
  expected.resize(64, 496 + 32 * 32);
  CHECK(download(x) == expected);
  CHECK(run("sum_warps", 1, 48, {x}) == Status::launch_failed);
}

TEST_CASE_FIXTURE(Device, "threads that wait in different places fail, and do not hang") {
  CHECK(run("diverge", 1, 64, {x, 64, 0}) == Status::success);
  for (const Address split : {5, 32}) {
    for (const Address how : {0, 1, 2}) {
      CHECK(run("diverge", 1, 64, {x, split, how}) == Status::launch_failed);
      CHECK(contains(cause_of(Status::launch_failed), "diverged"));
      control.clear_errors();
    }
  }
}

TEST_CASE_FIXTURE(Device, "one thread wins a compare-and-swap") {
  control.order = Order::backward;
  const Address fault = upload(std::vector<Address>(3));
  CHECK(run("claim", 2, 64, {fault}) == Status::success);
  CHECK(download<Address>(fault, 3) == std::vector<Address>{7, 63, 63});
}

// The manual's figures draw each operand as blocks of 8 rows by 4 registers, dealt out to the lanes row by
// row. A's four blocks go down and then across; B is drawn transposed.
std::vector<unsigned> deal(int blocks_down, int per_register, int (*element)(int, int),
                           unsigned (*encode)(int)) {
  std::vector<unsigned> registers;
  for (int lane = 0; lane < 32; ++lane) {
    for (int block = 0; block < 2 * blocks_down; ++block) {
      const int row = block % blocks_down * 8 + lane / 4;
      const int depth = (block / blocks_down * 4 + lane % 4) * per_register;
      registers.push_back(encode(element(row, depth)) |
                          (per_register == 2 ? encode(element(row, depth + 1)) << 16 : 0));
    }
  }
  return registers;
}

TEST_CASE_FIXTURE(Device, "tensor cores compute a plain product") {
  // Integers from 1 to 251, which every operand type holds exactly.
  const auto a = [](int row, int depth) { return (row * 16 + depth) * 37 % 251 + 1; };
  const auto b = [](int column, int depth) { return (column * 16 + depth) * 101 % 251 + 1; };
  static constexpr auto bits = [](int value) { return std::bit_cast<unsigned>(static_cast<float>(value)); };
  struct Case {
    const char* kernel;
    int per_register;
    unsigned (*encode)(int);
  };
  for (const Case& each :
       {Case{"multiply_f16", 2, [](int value) { return (bits(value) >> 13) - (112 << 10); }},
        Case{"multiply_bf16", 2, [](int value) { return bits(value) >> 16; }},
        Case{"multiply_tf32", 1, [](int value) { return bits(value) | 0x1FFF; }}}) {
    CAPTURE(std::string(each.kernel));
    const Address sums = upload(counting(128));
    const Address left = upload(deal(2, each.per_register, a, each.encode));
    const Address right = upload(deal(1, each.per_register, b, each.encode));
    CHECK(run(each.kernel, 1, 32, {left, right, sums}) == Status::success);
    std::vector<float> expected = counting(128);
    for (int row = 0; row < 16; ++row) {
      for (int column = 0; column < 8; ++column) {
        const int lane = row % 8 * 4 + column / 2;
        for (int depth = 0; depth < 8 * each.per_register; ++depth) {
          expected[lane * 4 + row / 8 * 2 + column % 2] += a(row, depth) * b(column, depth);
        }
      }
    }
    CHECK(download(sums, 128) == expected);
  }
}

TEST_CASE_FIXTURE(Device, "work waits for a synchronisation that covers it") {
  Stream* stream = nullptr;
  Event* event = nullptr;
  REQUIRE(cuEventCreate(&event, 0) == Status::success);
  SUBCASE("the default stream waits for a blocking one") {
    REQUIRE(cuStreamCreate(&stream, 0) == Status::success);
    CHECK(launch("add", 1, 64, {x, 5}, stream) == Status::success);
  }
  SUBCASE("it waits for any other only through an event") {
    REQUIRE(cuStreamCreate(&stream, 1) == Status::success);
    CHECK(launch("add", 1, 64, {x, 5}, stream) == Status::success);
    CHECK(cuEventRecord(event, stream) == Status::success);
    CHECK(download(x)[0] == 0);
    float milliseconds = 0;
    CHECK(cuEventElapsedTime(&milliseconds, event, event) == Status::not_ready);
    CHECK(cuStreamWaitEvent(nullptr, event, 0) == Status::success);
  }
  float first = -1;
  CHECK(cuMemcpyDtoHAsync_v2(&first, x, sizeof first, nullptr) == Status::success);
  CHECK(first == -1);
  CHECK(cuStreamSynchronize(nullptr) == Status::success);
  CHECK(first == 5);
  CHECK(cuStreamDestroy_v2(stream) == Status::success);
  CHECK(cuStreamSynchronize(stream) == Status::invalid_handle);
}

TEST_CASE_FIXTURE(Device, "a graph copies its parameters, and keeps only the order of its dependencies") {
  for (const bool depends : {true, false}) {
    Address values = upload(counting(64));
    Address amount = 3;
    std::array<void*, 2> parameters = {&values, &amount};
    Graph* graph = nullptr;
    GraphNode* first = nullptr;
    GraphNode* second = nullptr;
    GraphExec* executable = nullptr;
    Launch node = {.function = function("add"), .block_x = 64, .parameters = parameters.data()};
    REQUIRE(cuGraphCreate(&graph, 0) == Status::success);
    CHECK(cuGraphAddKernelNode(&first, graph, nullptr, 0, &node) == Status::success);
    node.function = function("twice");
    CHECK(cuGraphAddKernelNode(&second, graph, &first, depends ? 1 : 0, &node) == Status::success);
    amount = 100;
    REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0) == Status::success);
    CHECK(cuGraphDestroy(graph) == Status::success);
    CHECK(cuGraphLaunch(executable, nullptr) == Status::success);
    CHECK(cuGraphLaunch(executable, nullptr) == Status::success);
    CHECK(control.counters.live_graphs == 1);
    CHECK(cuGraphExecDestroy(executable) == Status::success);
    CHECK(download(values)[0] == (depends ? 18 : 9));
  }
}

TEST_CASE_FIXTURE(Device, "the driver refuses what a real one would") {
  Address address = 0;
  Module* other = nullptr;
  Context* context = nullptr;
  std::vector<float> host(65);
  CHECK(cuMemcpyDtoHAsync_v2(host.data(), x, host.size() * sizeof(float), nullptr) == Status::invalid_value);
  CHECK(cuMemFree_v2(x + 4) == Status::invalid_value);
  CHECK(cuMemAlloc_v2(&address, 0) == Status::invalid_value);
  CHECK(cuMemAlloc_v2(&address, control.memory_limit) == Status::out_of_memory);
  CHECK(cuModuleLoadData(&other, compile("", "sm_75").cubin.data()) == Status::no_binary_for_gpu);
  REQUIRE(cuCtxPopCurrent_v2(&context) == Status::success);
  CHECK(cuMemAlloc_v2(&address, 4) == Status::invalid_context);
  REQUIRE(cuCtxPushCurrent_v2(context) == Status::success);
}

}  // namespace
}  // namespace sinter::simulator
