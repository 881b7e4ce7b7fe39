#include "sinter/runtime/cuda/fault_log.hpp"

#include <utility>

#include "sinter/runtime/cuda/kernel_abi.hpp"
#include "sinter/runtime/runner.hpp"

namespace sinter::cuda {
namespace {

// A caller that never waits is made to, after this many changes of size, so that the log stays small.
constexpr std::size_t most_sizes_in_flight = 256;

}  // namespace

FaultLog::FaultLog(const std::shared_ptr<const Gpu>& gpu, const std::vector<Step>& steps)
    : steps_(steps),
      has_checks_(std::ranges::any_of(steps, [](const Step& step) { return !step.checks.empty(); })),
      record_(gpu, sizeof(DeviceFault), "a context") {
  record_.clear();
}

void FaultLog::expect(std::uint64_t sizes_id, const Bindings& bindings, StreamHandle stream) {
  if (!has_checks_) return;
  if (in_flight_.size() == most_sizes_in_flight) collect(stream);
  in_flight_.try_emplace(sizes_id, bindings);
}

std::optional<FaultLog::Failure> FaultLog::finish(StreamHandle stream) {
  collect(stream);
  return std::exchange(failure_, std::nullopt);
}

void FaultLog::collect(StreamHandle stream) {
  const Driver& driver = record_.gpu().driver();
  DeviceFault fault;
  if (!in_flight_.empty())
    driver.check(driver.copy_to_host(&fault, address(), sizeof fault, stream), "finish a run");
  driver.check(driver.synchronize_stream(stream), "finish a run");
  if (fault.step_plus_one != 0) {
    const std::uint64_t number = fault.step_plus_one - 1;
    const std::size_t step = number % steps_.size();
    const IndexCheck& check = steps_[step].checks.at(fault.check);
    if (!failure_)
      failure_ = {step, describe_failure(check, fault.index, in_flight_.at(number / steps_.size()))};
    driver.check(driver.set_bytes(address(), 0, sizeof fault, stream), "clear memory");
    driver.check(driver.synchronize_stream(stream), "clear memory");
  }
  in_flight_.clear();
}

}  // namespace sinter::cuda
