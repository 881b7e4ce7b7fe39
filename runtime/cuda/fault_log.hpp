// Turns the DeviceFault that kernels fill in into an error, however many runs later it is read.
#pragma once

#include <map>

#include "sinter/runtime/cuda/gpu.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter::cuda {

// The error names the size of an axis, which may differ between the runs in flight. So each set of sizes has
// an id, which is part of the number that a kernel reports as its step.
class FaultLog {
 public:
  struct Failure {
    std::size_t step = 0;
    std::string message;
  };

  FaultLog(const std::shared_ptr<const Gpu>& gpu, const std::vector<Step>& steps);

  DeviceAddress address() const { return record_.address(); }
  std::uint64_t step_number(std::uint64_t sizes_id, std::size_t step) const {
    return sizes_id * steps_.size() + step;
  }

  // These two need a Gpu::Scope. The first comes before each run's launches.
  void expect(std::uint64_t sizes_id, const Bindings& bindings, StreamHandle stream);
  // Waits for the stream, and describes the first index that has failed since the last call.
  std::optional<Failure> finish(StreamHandle stream);

 private:
  void collect(StreamHandle stream);

  const std::vector<Step>& steps_;
  bool has_checks_;
  Allocation record_;
  std::map<std::uint64_t, Bindings> in_flight_;
  std::optional<Failure> failure_;
};

}  // namespace sinter::cuda
