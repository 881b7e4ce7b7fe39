#include "sinter/tests/support/bounds/bound.hpp"

#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/types/convert.hpp"

namespace sinter::test {
namespace {

bool in_order(double a, double b) { return a < b || (a == b && (std::signbit(a) || !std::signbit(b))); }

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::f16: return convert<double>(convert<Float16>(value));
    case DType::bf16: return convert<double>(convert<BFloat16>(value));
    case DType::f32: return convert<float>(value);
    default: return value;
  }
}

struct Layout {
  int digits;
  int greatest_exponent;
};

Layout layout_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {11, 15};
    case DType::bf16: return {8, 127};
    case DType::f32: return {24, 127};
    default: return {53, 1023};
  }
}

}  // namespace

bool Bound::admits(double value) const {
  if (!known) return true;
  return is_nan() ? std::isnan(value) : in_order(low, value) && in_order(value, high);
}

Bounded Bounded::exactly(Tensor value) {
  const Tensor wide = value.cast(DType::f64);
  std::vector<Bound> bounds(wide.size());
  std::ranges::transform(wide.data<double>(), bounds.begin(), Bound::exactly);
  return {std::move(value), std::move(bounds)};
}

Bound hull(const Bound& a, const Bound& b) {
  if (!a.known || !b.known || a.is_nan() != b.is_nan()) return Bound::unknown();
  return {ir::scalar::minimum(a.low, b.low), ir::scalar::maximum(a.high, b.high), true,
          a.regroupable || b.regroupable};
}

Precision::Precision(DType dtype)
    : roundoff(std::ldexp(1.0, -layout_of(dtype).digits)),
      least_normal(std::ldexp(1.0, 1 - layout_of(dtype).greatest_exponent)),
      least(std::ldexp(least_normal, 1 - layout_of(dtype).digits)),
      greatest(std::ldexp(2 - 2 * roundoff, layout_of(dtype).greatest_exponent)) {}

double Precision::ulp(double value) const {
  return std::abs(value) >= least_normal ? std::ldexp(2 * roundoff, std::ilogb(value)) : least;
}

Bound rounded(Bound bound, DType dtype) {
  bound.low = round_to(dtype, bound.low);
  bound.high = round_to(dtype, bound.high);
  return bound;
}

Bound held_in(const Bound& bound, DType dtype) {
  const Bound wide = rounded(bound, arithmetic_dtype(dtype));
  return is_half(dtype) ? hull(wide, rounded(wide, dtype)) : wide;
}

Bound widened(Bound bound, double below, double above) {
  if (std::isfinite(bound.low) && below > 0) bound.low -= below;
  if (std::isfinite(bound.high) && above > 0) bound.high += above;
  return bound;
}

Tensor ends_of(std::span<const Bound> bounds, double Bound::* end, const Extents& extents) {
  Tensor ends(DType::f64, extents);
  std::ranges::transform(bounds, ends.mutable_data<double>().begin(), end);
  return ends;
}

}  // namespace sinter::test
