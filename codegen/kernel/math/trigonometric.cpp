// Sine and cosine. They work in f64, which keeps the reduction accurate beside a multiple of pi, and the
// result within [-1, 1].
#include <array>
#include <numbers>

#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/math/polynomial.hpp"

namespace sinter::kernel {
namespace {

// sin(r) / r in r^2, on |r| <= pi/2, to 6.1e-9.
constexpr std::array sin_series{1.0, -0.16666659550437962, 0.00833306624630807, -0.00019809602916663637,
                                2.6057806675142616e-06};

// The high part has 31 bits. Up to `largest_reduced`, a count of half turns has at most 22, so their product
// is exact even where `fma` rounds twice.
constexpr double pi_high = 0x1.921fb544p1;
constexpr double pi_low = 0x1.0b4611a626331p-33;
constexpr double largest_reduced = 0x1p22;

// sin(x + phase pi) = (-1)^n sin(r), where x + phase pi = n pi + r.
Value sine_with_phase(Value x, double phase) {
  constexpr double shift = rounding_shift(DType::f64);
  constexpr int sign_position = 63;

  const Value wide = convert(x, DType::f64);
  const Value shifted = fma(wide, std::numbers::inv_pi, phase) + shift;
  const Value half_turns = shifted - shift - phase;
  const Value r = fma(half_turns, -pi_low, fma(half_turns, -pi_high, wide));
  const Value sine = r * polynomial(r * r, sin_series);
  return convert(bitcast(bits_of(sine) ^ (bits_of(shifted) << sign_position), DType::f64), DType::f32);
}

// Only the lanes that are too large to reduce take the library's result, so none depends on its neighbours.
Value sinusoid(Value x, double phase, LibraryFunction function) {
  if (x.dtype() == DType::f64) return call(function, x);
  Builder& k = *x.builder;
  const Value reduced = sine_with_phase(x, phase);
  const Value is_huge = abs(x) > largest_reduced;
  const Variable result = k.variable(reduced);
  k.branch(k.any(is_huge), [&] { result.set(select(is_huge, call(function, x), reduced)); });
  return result.get();
}

}  // namespace

Value sin(Value x) { return sinusoid(x, 0, LibraryFunction::sin); }
Value cos(Value x) { return sinusoid(x, 0.5, LibraryFunction::cos); }

}  // namespace sinter::kernel
