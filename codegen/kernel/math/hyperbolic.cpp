// The hyperbolic functions and their inverses, but for tanh, which is among the sigmoids.
#include <array>
#include <numbers>

#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/math/polynomial.hpp"

namespace sinter::kernel {
namespace {

// sinh(r) / r in r^2, on |r| <= 1, to 2.4e-8.
constexpr std::array sinh_series{1.0, 0.16666716, 0.008330272, 0.00020373215};

// e^a / 2, which stays finite for longer than e^a does.
Value half_exponential(Value a) { return assemble(split_exponential(at_most(a, 90), shared_offset - 1)); }

// ln(1 + excess), where 1 + excess = a + sqrt(a^2 +- 1). For a huge `a`, whose square may have overflowed,
// that sum is 2a.
Value log_of_sum_with_root(Value a, Value excess) {
  const Value is_huge = a > 0x1p32;
  return log1p(select(is_huge, a, excess)) + select(is_huge, like(a, std::numbers::ln2), 0);
}

}  // namespace

// The two exponentials would cancel below 1.
Value sinh(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::sinh, x);
  const Value a = abs(x);
  const Value rising = half_exponential(a);
  const Value near_zero = times_polynomial(a, a * a, sinh_series);
  return with_sign_of(select(a < 1, near_zero, rising - 0.25 / rising), x);
}

Value cosh(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::cosh, x);
  const Value rising = half_exponential(abs(x));
  return rising + 0.25 / rising;
}

// sqrt(a^2 + 1) - 1 = a^2 / (sqrt(a^2 + 1) + 1), which does not cancel.
Value asinh(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::asinh, x);
  const Value a = abs(x);
  const Value excess = fma(a, a / (sqrt(fma(a, a, 1)) + 1), a);
  return with_sign_of(log_of_sum_with_root(a, excess), x);
}

// With t = x - 1, x^2 - 1 = t^2 + 2t.
Value acosh(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::acosh, x);
  const Value t = x - 1;
  return select(x < 1, not_a_number, log_of_sum_with_root(x, t + sqrt(fma(t, t, t + t))));
}

// ln((1 + a) / (1 - a)) / 2
Value atanh(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::atanh, x);
  const Value a = abs(x);
  return with_sign_of(log1p((a + a) / (1 - a)) * 0.5, x);
}

}  // namespace sinter::kernel
