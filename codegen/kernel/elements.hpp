// The graph's dtypes and elementwise ops in kernel IR.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"
#include "sinter/graph/ir/op.hpp"

namespace sinter::kernel {

// A kernel holds an element of `dtype` as `arithmetic_dtype(dtype)`, and finds it in memory as this.
DType storage_dtype(DType dtype);
Value from_storage(Value stored, DType dtype);
Value to_storage(Value value, DType dtype);
// The element as it would come back from memory.
Value round_to(Value value, DType dtype);

// The only element of `tensor`.
Value literal(Builder& k, const Tensor& tensor);

Value cast(Value value, DType from, DType to);
Value apply_function(ir::Function function, std::span<const Value> operands);

// These pass NaN on, and put -0 below +0.
Value minimum(Value a, Value b);
Value maximum(Value a, Value b);

}  // namespace sinter::kernel
