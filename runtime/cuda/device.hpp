// NVIDIA GPUs, and tensors in their memory.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter {

namespace cuda {
class Gpu;
class Allocation;
}  // namespace cuda

class DeviceTensor;

// A cheap handle that any number of threads may share. Sinter works in the device's primary context, as the
// CUDA runtime does, and leaves each thread's current context as it found it.
class CudaDevice {
 public:
  // Throws `unsupported` where there is no driver or no device, or the device is older than sm_75, and
  // `invalid_argument` where only other ordinals exist.
  explicit CudaDevice(int ordinal = 0);

  int ordinal() const;
  const std::string& name() const;
  // The compute capability: 80 for sm_80.
  int architecture() const;

  // A copy of a host buffer, complete on return. `tensor.to(device)` calls this.
  DeviceTensor upload(const TensorView& view) const;

 private:
  friend class DeviceTensor;

  std::shared_ptr<const cuda::Gpu> gpu_;
};

// Owns a dense, row-major buffer on a GPU. It must outlive the runs that use it.
class DeviceTensor {
 public:
  // All zeros.
  DeviceTensor(const CudaDevice& device, DType dtype, Extents extents);
  DeviceTensor(DeviceTensor&&) noexcept;
  DeviceTensor& operator=(DeviceTensor&&) noexcept;
  ~DeviceTensor();

  DType dtype() const { return dtype_; }
  const Extents& extents() const { return extents_; }
  TensorView view() const { return {dtype_, extents_, data(), Memory::device}; }
  MutableTensorView mutable_view() { return {dtype_, extents_, data(), Memory::device}; }

  // A copy, made on the default stream: it waits for runs on a context's own stream, but not for those on a
  // caller's non-blocking one.
  Tensor to_host() const;

 private:
  friend class CudaDevice;
  // A copy of `source`, or zeros where that is null.
  DeviceTensor(const CudaDevice& device, DType dtype, Extents extents, const void* source);
  void* data() const;

  DType dtype_;
  Extents extents_;
  std::unique_ptr<cuda::Allocation> memory_;
};

}  // namespace sinter
