#include "sinter/graph/types/tensor.hpp"

#include <cstring>

#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter {
namespace {

// Any byte but 0 is true, and a C++ bool may hold only 0 or 1, so booleans are read as bytes.
template <typename To, typename From>
To read_as(const std::byte* elements, std::int64_t index) {
  if constexpr (std::is_same_v<From, bool>) {
    return convert<To>(elements[index] != std::byte{0});
  } else {
    return convert<To>(reinterpret_cast<const From*>(elements)[index]);
  }
}

template <typename To>
To element_as(const Tensor& tensor, std::int64_t index) {
  if (index < 0 || index >= tensor.size()) {
    fail(ErrorCode::index_out_of_range, "{} has no element {}", tensor.type(), index);
  }
  return with_element_type(
      tensor.dtype(), [&]<typename From>(From) { return read_as<To, From>(tensor.bytes().data(), index); });
}

}  // namespace

Tensor::Tensor(DType dtype, Extents extents)
    : dtype_(dtype), extents_(std::move(extents)), size_(element_count(extents_)) {
  if (std::ranges::any_of(extents_, [](std::int64_t extent) { return extent < 0; })) {
    fail(ErrorCode::shape_mismatch, "a tensor cannot have a negative size: {}", type());
  }
  memory_ = allocate_bytes(checked_multiply(size_, size_of(dtype_)));
}

Tensor::Tensor(const TensorView& view)
    : Tensor(view.dtype, Extents(view.extents.begin(), view.extents.end())) {
  if (view.memory != Memory::host) {
    fail(ErrorCode::invalid_argument,
         "a Tensor cannot copy a {} from device memory. Use DeviceTensor::to_host", type());
  }
  if (size_ == 0) return;
  if (view.data == nullptr) fail(ErrorCode::invalid_argument, "the buffer of a {} is null", type());
  std::memcpy(memory_.get(), view.data, bytes().size());
}

Tensor Tensor::scalar(DType dtype, double value) { return of<double>({}, {value}).cast(dtype); }

std::span<const std::byte> Tensor::bytes() const {
  return {memory_.get(), static_cast<std::size_t>(size_ * size_of(dtype_))};
}

std::span<std::byte> Tensor::mutable_bytes() {
  if (memory_.use_count() > 1) memory_ = Tensor(view()).memory_;
  return {memory_.get(), bytes().size()};
}

double Tensor::as_double(std::int64_t index) const { return element_as<double>(*this, index); }

std::int64_t Tensor::as_integer(std::int64_t index) const { return element_as<std::int64_t>(*this, index); }

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  Tensor result(dtype, extents_);
  with_element_type(dtype, [&]<typename To>(To) {
    To* target = result.mutable_data<To>().data();
    with_element_type(dtype_, [&]<typename From>(From) {
      for (std::int64_t i = 0; i < size_; ++i) target[i] = read_as<To, From>(memory_.get(), i);
    });
  });
  return result;
}

Tensor Tensor::reshape(Extents extents) const {
  const bool negative = std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; });
  if (negative || element_count(extents) != size_) {
    fail(ErrorCode::shape_mismatch, "cannot reshape {} to {}", type(), to_string(to_shape(extents)));
  }
  Tensor result = *this;
  result.extents_ = std::move(extents);
  return result;
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype_ == b.dtype_ && a.extents_ == b.extents_ &&
         (a.memory_ == b.memory_ || std::memcmp(a.memory_.get(), b.memory_.get(), a.bytes().size()) == 0);
}

void Tensor::check_dtype(DType wanted) const {
  if (wanted != dtype_)
    fail(ErrorCode::type_mismatch, "cannot read a {} as {}. Cast it first", type(), wanted);
}

void Tensor::check_count(std::int64_t count) const {
  if (count != size_)
    fail(ErrorCode::shape_mismatch, "{} has {} elements, but {} were given", type(), size_, count);
}

}  // namespace sinter
