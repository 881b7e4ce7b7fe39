// Tensors in host memory: owned values, and views of a caller's buffers. All are dense and row-major.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>

#include "sinter/graph/types/error.hpp"
#include "sinter/graph/types/shape.hpp"

namespace sinter {

// Where a buffer lies. Only a CUDA executable takes device memory, which must be its own device's.
enum class Memory { host, device };

// A buffer that a run reads. The view owns neither the data nor the extents.
struct TensorView {
  DType dtype = DType::f32;
  std::span<const std::int64_t> extents;
  const void* data = nullptr;
  Memory memory = Memory::host;
};

// A buffer that a run writes.
struct MutableTensorView {
  DType dtype = DType::f32;
  std::span<const std::int64_t> extents;
  void* data = nullptr;
  Memory memory = Memory::host;
};

// A function that a run calls. All the buffers are in host memory, and last only as long as the call.
using HostFunction =
    std::function<void(std::span<const TensorView> operands, const MutableTensorView& result)>;

// A value: copies share their memory until one of them asks to write.
class Tensor {
 public:
  // An f32 scalar 0.
  Tensor() : Tensor(DType::f32, {}) {}
  // All zeros.
  Tensor(DType dtype, Extents extents);
  // A copy of the buffer.
  explicit Tensor(const TensorView& view);

  // `Tensor::of<float>({2, 2}, {1, 2, 3, 4})`
  template <typename T>
  static Tensor of(Extents extents, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(extents));
    tensor.check_count(values.size());
    std::copy(values.begin(), values.end(), tensor.mutable_data<T>().begin());
    return tensor;
  }
  // A tensor of rank 0, converted as by `cast`.
  static Tensor scalar(DType dtype, double value);

  DType dtype() const { return dtype_; }
  const Extents& extents() const { return extents_; }
  int rank() const { return static_cast<int>(extents_.size()); }
  // The number of elements.
  std::int64_t size() const { return size_; }
  TensorType type() const { return {dtype_, to_shape(extents_)}; }

  // The elements. Throws unless `T` is the tensor's dtype.
  template <typename T = float>
  std::span<const T> data() const {
    check_dtype(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes().data()), static_cast<std::size_t>(size_)};
  }
  // Writable access lasts until the tensor is next copied.
  template <typename T = float>
  std::span<T> mutable_data() {
    check_dtype(dtype_of<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), static_cast<std::size_t>(size_)};
  }
  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes();
  TensorView view() const { return {dtype_, extents_, bytes().data()}; }
  MutableTensorView mutable_view() { return {dtype_, extents_, mutable_bytes().data()}; }

  // Element `index` in row-major order, of any dtype, converted as by `cast`.
  double as_double(std::int64_t index) const;
  std::int64_t as_integer(std::int64_t index) const;

  Tensor cast(DType dtype) const;
  // The same memory under other extents.
  Tensor reshape(Extents extents) const;

  // A copy on a device, such as the CudaDevice of runtime/cuda/device.hpp.
  template <typename Device>
  auto to(const Device& device) const {
    return device.upload(view());
  }

  // The same dtype, extents and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  void check_dtype(DType wanted) const;
  void check_count(std::int64_t count) const;

  DType dtype_;
  Extents extents_;
  std::int64_t size_;
  std::shared_ptr<std::byte> memory_;
};

// As NumPy prints an array, with the middle of a large one left out.
std::string to_string(const Tensor& tensor);

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace sinter
