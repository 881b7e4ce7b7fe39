// The precision in which an operator of several steps works, so that its result is rounded only once.
#pragma once

#include "sinter/graph/widened.hpp"
#include "sinter/modules/onnx/call.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {

// Sinter computes in f32 or wider, which serves any precision that a model may ask for but f64.
inline GraphTensor at_precision(const GraphTensor& x, DType wanted) {
  if (!is_float(x.dtype()) || !is_float(wanted)) reject("it cannot compute {} in {}", x.type(), wanted);
  return wanted == DType::f64 ? cast(x, wanted) : x;
}

// The attribute `name`, which holds an element type.
inline DType dtype_attribute(Call& call, std::string_view name, DType by_default) {
  const std::optional<std::int64_t> type = call.integer(name);
  return type ? to_dtype(*type) : by_default;
}

}  // namespace sinter::onnx
