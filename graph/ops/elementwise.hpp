// Ops that work on each element by itself.
#pragma once

#include <variant>

#include "sinter/graph/graph.hpp"

namespace sinter {

// A tensor, or a number that takes the dtype of the tensor beside it. It remembers the line that made it.
struct Operand {
  Operand(GraphTensor tensor, Location where = Location::current())
      : value(std::move(tensor)), location(where) {}

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number, Location where = Location::current()) : value(widen(number)), location(where) {}

  std::variant<GraphTensor, Tensor> value;
  Location location;

 private:
  template <typename Number>
  static Tensor widen(Number number) {
    using Integer = std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>;
    using Wide = std::conditional_t<std::is_floating_point_v<Number>, double, Integer>;
    return Tensor::of<Wide>({}, {static_cast<Wide>(number)});
  }
};

// Arithmetic. Integers wrap; their division truncates, and gives 0 for a divisor of 0.
GraphTensor operator-(const Operand& x);
GraphTensor neg(const Operand& x);
GraphTensor operator+(const Operand& a, const Operand& b);
GraphTensor operator-(const Operand& a, const Operand& b);
GraphTensor operator*(const Operand& a, const Operand& b);
GraphTensor operator/(const Operand& a, const Operand& b);
// The quotient rounded down, as Python's `//`.
GraphTensor floor_div(const Operand& a, const Operand& b);
// The remainder with the divisor's sign, as Python's `%`.
GraphTensor mod(const Operand& a, const Operand& b);
// The remainder with the dividend's sign, as C's `%` and `fmod`.
GraphTensor rem(const Operand& a, const Operand& b);
GraphTensor pow(const Operand& base, const Operand& exponent);
GraphTensor square(const Operand& x);
GraphTensor cube(const Operand& x);
// These four pass NaN on.
GraphTensor minimum(const Operand& a, const Operand& b);
GraphTensor maximum(const Operand& a, const Operand& b);
GraphTensor clip(const Operand& x, const Operand& low, const Operand& high);
GraphTensor relu(const Operand& x);
GraphTensor abs(const Operand& x);
// -1 or 1; zeros and NaN stay as they are.
GraphTensor sign(const Operand& x);

// Functions of floats. `round` takes ties to even; its `decimals` may be negative.
GraphTensor floor(const Operand& x);
GraphTensor ceil(const Operand& x);
GraphTensor round(const Operand& x, int decimals = 0);
GraphTensor reciprocal(const Operand& x);
GraphTensor sqrt(const Operand& x);
GraphTensor exp(const Operand& x);
GraphTensor exp2(const Operand& x);
GraphTensor expm1(const Operand& x);
GraphTensor log(const Operand& x);
GraphTensor log2(const Operand& x);
GraphTensor log1p(const Operand& x);
GraphTensor tanh(const Operand& x);
GraphTensor sigmoid(const Operand& x);
// x * sigmoid(x)
GraphTensor swish(const Operand& x);
GraphTensor erf(const Operand& x);
GraphTensor sin(const Operand& x);
GraphTensor cos(const Operand& x);
GraphTensor tan(const Operand& x);
GraphTensor asin(const Operand& x);
GraphTensor acos(const Operand& x);
GraphTensor atan(const Operand& x);
GraphTensor atan2(const Operand& y, const Operand& x);
GraphTensor sinh(const Operand& x);
GraphTensor cosh(const Operand& x);
GraphTensor asinh(const Operand& x);
GraphTensor acosh(const Operand& x);
GraphTensor atanh(const Operand& x);

// Comparisons, which give bool.
GraphTensor equal(const Operand& a, const Operand& b);
GraphTensor not_equal(const Operand& a, const Operand& b);
GraphTensor operator<(const Operand& a, const Operand& b);
GraphTensor operator<=(const Operand& a, const Operand& b);
GraphTensor operator>(const Operand& a, const Operand& b);
GraphTensor operator>=(const Operand& a, const Operand& b);

// Logical on bool, bitwise on integers.
GraphTensor operator~(const Operand& x);
GraphTensor operator&(const Operand& a, const Operand& b);
GraphTensor operator|(const Operand& a, const Operand& b);
GraphTensor operator^(const Operand& a, const Operand& b);

// `a` where the condition holds, else `b`. Two numbers give f32, or i64 if both are integers.
GraphTensor where(const GraphTensor& condition, const Operand& a, const Operand& b);
// Floats saturate into integers, with NaN giving 0.
GraphTensor cast(const GraphTensor& x, DType dtype, Location location = Location::current());

}  // namespace sinter
