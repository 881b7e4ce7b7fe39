// In-place ops. Each makes `x`, and every copy of that handle, stand for the op's result, raises its version,
// and returns it. Earlier uses of `x` keep the old value, so gradients stay right. The result must have x's
// type.
//  - On state, the result is also what each run leaves in it.
//  - On a leaf that requires a gradient, they are an error outside a NoGrad scope.
//  - The views of `x`, or its base if it is a view, are then out of date, and using one is an error.
#pragma once

#include "sinter/graph/ops/elementwise.hpp"

namespace sinter {

GraphTensor copy_(const GraphTensor& x, const Operand& value);
GraphTensor add_(const GraphTensor& x, const Operand& other);
GraphTensor sub_(const GraphTensor& x, const Operand& other);
GraphTensor mul_(const GraphTensor& x, const Operand& other);
GraphTensor div_(const GraphTensor& x, const Operand& other);
GraphTensor floor_div_(const GraphTensor& x, const Operand& other);
GraphTensor mod_(const GraphTensor& x, const Operand& other);
GraphTensor pow_(const GraphTensor& x, const Operand& other);
GraphTensor minimum_(const GraphTensor& x, const Operand& other);
GraphTensor maximum_(const GraphTensor& x, const Operand& other);
GraphTensor clip_(const GraphTensor& x, const Operand& low, const Operand& high);

inline GraphTensor operator+=(const GraphTensor& x, const Operand& other) { return add_(x, other); }
inline GraphTensor operator-=(const GraphTensor& x, const Operand& other) { return sub_(x, other); }
inline GraphTensor operator*=(const GraphTensor& x, const Operand& other) { return mul_(x, other); }
inline GraphTensor operator/=(const GraphTensor& x, const Operand& other) { return div_(x, other); }

GraphTensor round_(const GraphTensor& x, int decimals = 0, Location location = Location::current());
GraphTensor neg_(const Operand& x);
GraphTensor abs_(const Operand& x);
GraphTensor sign_(const Operand& x);
GraphTensor reciprocal_(const Operand& x);
GraphTensor square_(const Operand& x);
GraphTensor cube_(const Operand& x);
GraphTensor sqrt_(const Operand& x);
GraphTensor exp_(const Operand& x);
GraphTensor exp2_(const Operand& x);
GraphTensor expm1_(const Operand& x);
GraphTensor log_(const Operand& x);
GraphTensor log2_(const Operand& x);
GraphTensor log1p_(const Operand& x);
GraphTensor floor_(const Operand& x);
GraphTensor ceil_(const Operand& x);
GraphTensor relu_(const Operand& x);
GraphTensor sigmoid_(const Operand& x);
GraphTensor swish_(const Operand& x);
GraphTensor erf_(const Operand& x);
GraphTensor sin_(const Operand& x);
GraphTensor cos_(const Operand& x);
GraphTensor tan_(const Operand& x);
GraphTensor asin_(const Operand& x);
GraphTensor acos_(const Operand& x);
GraphTensor atan_(const Operand& x);
GraphTensor sinh_(const Operand& x);
GraphTensor cosh_(const Operand& x);
GraphTensor tanh_(const Operand& x);
GraphTensor asinh_(const Operand& x);
GraphTensor acosh_(const Operand& x);
GraphTensor atanh_(const Operand& x);

}  // namespace sinter
