// What the CUDA runtime's tests share: a small model, and a simulator that each test must leave as it found
// it.
#pragma once

#include <array>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/runtime/cuda/driver.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/simulator/control.hpp"

namespace sinter::test {

using Ids = std::vector<std::int64_t>;

// y[i] = table[ids[i]] * [1, 10], in two kernels with a tensor in the arena between them.
inline Executable compile_lookup(const Target& target = Target::cuda()) {
  Graph cx;
  const GraphTensor table = cx.input("table", {cx.dim("rows")});
  const GraphTensor ids = cx.input("ids", {cx.dim("n"), 1}, DType::i64);
  (gather(table, ids) * cx.constant(Tensor::of<float>({2}, {1, 10}))).retrieve("y");
  return compile(cx, {.target = target, .passes = {.disabled_passes = {"fuse"}}});
}

// 1, 2, 3 and so on.
inline Tensor table_of(std::int64_t rows) {
  Tensor table(DType::f32, {rows});
  float next = 0;
  for (float& value : table.mutable_data()) value = ++next;
  return table;
}

inline Tensor column_of(const Ids& ids) { return Tensor::of<std::int64_t>({std::ssize(ids), 1}, ids); }

inline Tensor looked_up(const Ids& ids) {
  std::vector<std::int64_t> values;
  for (const std::int64_t id : ids) values.insert(values.end(), {id + 1, (id + 1) * 10});
  return Tensor::of<std::int64_t>({std::ssize(ids), 2}, values).cast(DType::f32);
}

inline Tensor run_from_host(Context& context, const Ids& ids, std::int64_t rows = 5) {
  return context.run(std::array{table_of(rows), column_of(ids)}).front();
}

// The buffers of one run, in device memory.
struct DeviceRun {
  explicit DeviceRun(const Ids& values, std::int64_t rows = 5, const CudaDevice& device = CudaDevice())
      : table(table_of(rows).to(device)),
        ids(column_of(values).to(device)),
        y(device, DType::f32, {std::ssize(values), 2}) {}

  void start(Context& context) {
    context.run(std::array{table.view(), ids.view()}, std::array{y.mutable_view()});
  }

  DeviceTensor table, ids, y;
};

class Simulated {
 public:
  Simulated(const Simulated&) = delete;
  Simulated& operator=(const Simulated&) = delete;

 protected:
  Simulated() : control_(find_control()), before_(control_) {
    control_.counters = {};
    // Held, so that the driver does not hide a leak by freeing everything along with the context.
    REQUIRE(driver.retain_primary_context(&primary, 0) == cuda::Result::success);
  }

  ~Simulated() {
    CHECK(counters().live_allocations == 0);
    CHECK(counters().live_modules == 0);
    CHECK(counters().live_streams == 0);
    CHECK(counters().live_events == 0);
    CHECK(counters().live_graphs == 0);
    cuda::ContextHandle current = nullptr;
    CHECK(driver.pop_context(&current) != cuda::Result::success);
    CHECK(driver.release_primary_context(0) == cuda::Result::success);
    CHECK(driver.release_primary_context(0) != cuda::Result::success);
    control_ = before_;
  }

  simulator::Control& control() const { return control_; }
  const simulator::Counters& counters() const { return control_.counters; }

 private:
  static simulator::Control& find_control() {
    simulator::Control* control = simulator::control();
    REQUIRE_MESSAGE(control != nullptr, "SINTER_CUDA_DRIVER must name the simulator, as it does under ctest");
    return *control;
  }

  simulator::Control& control_;
  simulator::Control before_;

 protected:
  // For what a caller would do with CUDA by itself.
  const cuda::Driver driver = cuda::load_driver();
  cuda::ContextHandle primary = nullptr;
};

}  // namespace sinter::test
