#include "sinter/runtime/cuda/device.hpp"

#include <bit>

#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/cuda/gpu.hpp"
#include "sinter/runtime/runner.hpp"

namespace sinter {

CudaDevice::CudaDevice(int ordinal) : gpu_(std::make_shared<const cuda::Gpu>(ordinal)) {}

int CudaDevice::ordinal() const { return gpu_->ordinal(); }

const std::string& CudaDevice::name() const { return gpu_->name(); }

int CudaDevice::architecture() const { return gpu_->architecture(); }

DeviceTensor CudaDevice::upload(const TensorView& view) const {
  const TensorType type{view.dtype, to_shape(view.extents)};
  if (view.memory != Memory::host)
    fail(ErrorCode::invalid_argument, "cannot upload a {} that is already in device memory", type);
  if (view.data == nullptr && element_count(view.extents) > 0)
    fail(ErrorCode::invalid_argument, "the buffer of a {} is null", type);
  return {*this, view.dtype, Extents(view.extents.begin(), view.extents.end()), view.data};
}

DeviceTensor::DeviceTensor(const CudaDevice& device, DType dtype, Extents extents)
    : DeviceTensor(device, dtype, std::move(extents), nullptr) {}

DeviceTensor::DeviceTensor(const CudaDevice& device, DType dtype, Extents extents, const void* source)
    : dtype_(dtype), extents_(std::move(extents)) {
  if (std::ranges::any_of(extents_, [](std::int64_t extent) { return extent < 0; })) {
    fail(ErrorCode::shape_mismatch, "a tensor cannot have a negative size: {}",
         TensorType{dtype_, to_shape(extents_)});
  }
  memory_ = std::make_unique<cuda::Allocation>(device.gpu_, byte_count(dtype_, extents_), "a tensor");
  if (source == nullptr) {
    memory_->clear();
  } else {
    memory_->write(0, source, memory_->size());
  }
}

DeviceTensor::DeviceTensor(DeviceTensor&&) noexcept = default;
DeviceTensor& DeviceTensor::operator=(DeviceTensor&&) noexcept = default;
DeviceTensor::~DeviceTensor() = default;

void* DeviceTensor::data() const { return memory_ ? std::bit_cast<void*>(memory_->address()) : nullptr; }

Tensor DeviceTensor::to_host() const {
  if (!memory_) fail(ErrorCode::invalid_argument, "this DeviceTensor has been moved from");
  Tensor tensor(dtype_, extents_);
  memory_->read(tensor.mutable_bytes().data());
  return tensor;
}

}  // namespace sinter
