// A program's kernels and constants on its device, which all of an executable's contexts share.
#pragma once

#include "sinter/runtime/cuda/gpu.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter::cuda {

// Those of every kernel: the scratch, the fault and the step's number.
inline constexpr std::size_t fixed_parameters = 3;

class LoadedProgram {
 public:
  // Takes the images and the constants out of `program`.
  explicit LoadedProgram(Program& program);

  const std::shared_ptr<const Gpu>& gpu() const { return gpu_; }
  FunctionHandle function(std::size_t kernel) const { return functions_[kernel]; }
  DeviceAddress constant(std::size_t index) const { return constants_->address() + constant_offsets_[index]; }

 private:
  void load_kernels(const CudaModule& module);
  void upload(std::vector<SharedBytes> constants);

  std::shared_ptr<const Gpu> gpu_;
  std::vector<Owned<ModuleHandle>> modules_;
  std::vector<FunctionHandle> functions_;
  std::optional<Allocation> constants_;
  std::vector<std::int64_t> constant_offsets_;
};

}  // namespace sinter::cuda
