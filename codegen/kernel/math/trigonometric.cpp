// Sine, cosine and tangent. They work in f64, which keeps the reduction accurate beside a multiple of pi, and
// a sine within [-1, 1].
#include <array>
#include <numbers>

#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/math/polynomial.hpp"

namespace sinter::kernel {
namespace {

// sin(r) / r in r^2, on |r| <= pi/2, to 6.1e-9.
constexpr std::array sin_series{1.0, -0.16666659550437962, 0.00833306624630807, -0.00019809602916663637,
                                2.6057806675142616e-06};

// (pi^2/4 - r^2) tan(r) / r in r^2, on |r| <= pi/2, to 1.2e-9.
constexpr std::array tan_series{2.4674011002723395,    -0.1775330194530597,    -0.004346228752007369,
                                -0.000172524816652941, -7.051380784006386e-06, -4.682151191536905e-07};

// The high part has 31 bits. Up to `largest_reduced`, a count of half turns has at most 22, so their product
// is exact even where `fma` rounds twice.
constexpr double pi_high = 0x1.921fb544p1;
constexpr double pi_low = 0x1.0b4611a626331p-33;
constexpr double largest_reduced = 0x1p22;

// x + phase pi = n pi + r, where |r| <= pi/2. Both members are 64 bits wide.
struct Reduced {
  Value r;
  Value half_turns;  // has `n` in its low bits
};

Reduced reduce_by_pi(Value x, double phase) {
  constexpr double shift = rounding_shift(DType::f64);
  const Value wide = convert(x, DType::f64);
  const Value shifted = fma(wide, std::numbers::inv_pi, phase) + shift;
  const Value multiple = shifted - shift - phase;
  return {fma(multiple, -pi_low, fma(multiple, -pi_high, wide)), bits_of(shifted)};
}

// sin(x + phase pi) = (-1)^n sin(r)
Value sine_with_phase(Value x, double phase) {
  constexpr int sign_position = 63;
  const auto [r, half_turns] = reduce_by_pi(x, phase);
  const Value sine = r * polynomial(r * r, sin_series);
  return convert(bitcast(bits_of(sine) ^ (half_turns << sign_position), DType::f64), DType::f32);
}

Value tangent(Value x) {
  constexpr double pole = std::numbers::pi / 2;
  const Value r = reduce_by_pi(x, 0).r;
  const Value numerator = r * polynomial(r * r, tan_series);
  const Value to_pole = pole - r;
  return convert(numerator / (to_pole * (pole + r)), DType::f32);
}

// Only the lanes that are too large to reduce take the library's result, so none depends on its neighbours.
Value unless_huge(Value x, Value reduced, LibraryFunction function) {
  Builder& k = *x.builder;
  const Value is_huge = abs(x) > largest_reduced;
  const Variable result = k.variable(reduced);
  k.branch(k.any(is_huge), [&] { result.set(select(is_huge, call(function, x), reduced)); });
  return result.get();
}

}  // namespace

Value sin(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::sin, x);
  return unless_huge(x, sine_with_phase(x, 0), LibraryFunction::sin);
}

Value cos(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::cos, x);
  return unless_huge(x, sine_with_phase(x, 0.5), LibraryFunction::cos);
}

Value tan(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::tan, x);
  return unless_huge(x, tangent(x), LibraryFunction::tan);
}

}  // namespace sinter::kernel
