#include "sinter/runtime/dlpack.hpp"

#include <fmt/ranges.h>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

constexpr std::uint8_t bool_code = 6;  // kDLBool, which DLPack's header has only from 0.8 on

std::uint8_t type_code(DType dtype) {
  if (dtype == DType::boolean) return bool_code;
  if (dtype == DType::bf16) return kDLBfloat;
  if (is_float(dtype)) return kDLFloat;
  return is_signed_integer(dtype) ? kDLInt : kDLUInt;
}

DType to_dtype(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    if (type.code == type_code(dtype) && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  fail(ErrorCode::unsupported, "DLPack: no dtype has code {}, {} bits and {} lanes", type.code, type.bits,
       type.lanes);
}

Memory to_memory(int device_type) {
  if (device_type == kDLCPU || device_type == kDLCUDAHost) return Memory::host;
  if (device_type == kDLCUDA || device_type == kDLCUDAManaged) return Memory::device;
  fail(ErrorCode::unsupported, "DLPack: device type {} is neither the CPU nor CUDA", device_type);
}

// A stride that never moves to another element may be anything.
bool is_row_major(std::span<const std::int64_t> extents, const std::int64_t* strides) {
  if (strides == nullptr || std::ranges::count(extents, 0) > 0) return true;
  std::int64_t dense = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    if (extents[axis] > 1 && strides[axis] != dense) return false;
    dense = checked_multiply(dense, extents[axis]);
  }
  return true;
}

struct Exported {
  Tensor tensor;
  Extents extents;
  Extents strides;
  DLManagedTensor managed{};
};

}  // namespace

MutableTensorView mutable_view_of(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
    fail(ErrorCode::invalid_argument, "DLPack: a tensor of rank {} has no shape", tensor.ndim);
  const std::span<const std::int64_t> extents(tensor.shape, tensor.ndim);
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; }))
    fail(ErrorCode::shape_mismatch, "DLPack: the shape [{}] has a negative size", fmt::join(extents, ","));
  if (!is_row_major(extents, tensor.strides)) {
    fail(ErrorCode::unsupported, "DLPack: the shape [{}] has strides [{}]. Make the tensor contiguous first",
         fmt::join(extents, ","), fmt::join(std::span(tensor.strides, extents.size()), ","));
  }
  return {to_dtype(tensor.dtype), extents,
          tensor.data == nullptr ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          to_memory(tensor.device.device_type)};
}

TensorView view_of(const DLTensor& tensor) {
  const MutableTensorView view = mutable_view_of(tensor);
  return {view.dtype, view.extents, view.data, view.memory};
}

DLManagedTensor* to_dlpack(Tensor tensor) {
  auto exported = std::make_unique<Exported>(Exported{.tensor = std::move(tensor)});
  const DType dtype = exported->tensor.dtype();
  const int rank = exported->tensor.rank();
  exported->extents = exported->tensor.extents();
  exported->strides.assign(rank, 1);
  for (int axis = rank - 1; axis > 0; --axis)
    exported->strides[axis - 1] = checked_multiply(exported->strides[axis], exported->extents[axis]);
  exported->managed = {
      .dl_tensor = {.data = exported->tensor.mutable_bytes().data(),
                    .device = {kDLCPU, 0},
                    .ndim = rank,
                    .dtype = {type_code(dtype), static_cast<std::uint8_t>(8 * size_of(dtype)), 1},
                    .shape = exported->extents.data(),
                    .strides = exported->strides.data()},
      .manager_ctx = exported.get(),
      .deleter = [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
  return &exported.release()->managed;
}

}  // namespace sinter
