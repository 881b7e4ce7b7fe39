// Keeps a program's state in device memory from run to run, and puts the runs of all the contexts that share
// it in order, though each has a stream of its own.
#pragma once

#include "sinter/runtime/bound_state.hpp"
#include "sinter/runtime/cuda/gpu.hpp"

namespace sinter::cuda {

class Fence;
class DeviceMirror;

// One context's use of the state. Its stream must be idle when this is destroyed.
class ResidentState {
 public:
  ResidentState(std::shared_ptr<const Gpu> gpu, const BoundState& state, std::span<const StatePort> ports);

  // The rest need a Gpu::Scope and the state's lock. This comes before a run's work: it uploads the tensors
  // that the device lacks, and makes the stream wait for other contexts' runs that conflict with this one.
  void acquire(StreamHandle stream);
  const std::vector<DeviceAddress>& addresses() const { return addresses_; }
  // Lets other contexts wait for the work that is on the stream.
  void publish(StreamHandle stream);
  // After `publish`, or once the stream is idle.
  void release() { mirrors_.clear(); }

 private:
  std::shared_ptr<const Gpu> gpu_;
  const BoundState& state_;
  std::span<const StatePort> ports_;
  std::shared_ptr<const Fence> fence_;
  std::vector<std::shared_ptr<DeviceMirror>> mirrors_;
  std::vector<DeviceAddress> addresses_;
};

}  // namespace sinter::cuda
