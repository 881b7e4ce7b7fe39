// Exchanges tensors with other libraries through DLPack, without copies.
#pragma once

#include <dlpack/dlpack.h>

#include "sinter/graph/types/tensor.hpp"

namespace sinter {

// These point at the tensor's own shape and data. They throw for one that is not dense and row-major, or of a
// dtype or on a device that Sinter lacks.
TensorView view_of(const DLTensor& tensor);
MutableTensorView mutable_view_of(const DLTensor& tensor);

// The consumer may write to it, and must call its deleter. It copies only if another Tensor shares the
// memory.
[[nodiscard]] DLManagedTensor* to_dlpack(Tensor tensor);

}  // namespace sinter
