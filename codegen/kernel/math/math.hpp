// Transcendental functions as kernel IR, so that they fuse and vectorise. On f32 they are polynomials within
// 4 ULP, with the C library's special values; on f64 they call the C library.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"

namespace sinter::kernel {

Value exp(Value x);
// For a softmax's `x <= 0` or NaN. Cheaper than `exp`, and gives 0 where the result would be subnormal.
Value exp_of_non_positive(Value x);
Value exp2(Value x);
Value expm1(Value x);
Value log(Value x);
Value log2(Value x);
Value log1p(Value x);
Value tanh(Value x);
Value sigmoid(Value x);
Value erf(Value x);
// Not the approximation by tanh. Below -1 its error is absolute, not relative: under 5e-8.
Value gelu(Value x);
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);
Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value pow(Value x, Value y);

}  // namespace sinter::kernel
