// The values that the numerics admit for one element, and the arithmetic of rounding them.
#pragma once

#include <cmath>

#include "sinter/graph/types/tensor.hpp"

namespace sinter::test {

// A float may be anything from `low` to `high`, where -0 is below +0; if it must be NaN, both ends are. An
// integer or a bool must be the reference evaluator's value, so only `known` matters.
struct Bound {
  double low = 0;
  double high = 0;
  // False where the numerics promise nothing.
  bool known = true;
  // Arithmetic on this value may be regrouped even if both ends agree: it is a rounded product, which an FMA
  // would not round, or it comes from a sum.
  bool regroupable = false;

  static Bound exactly(double value) { return {value, value}; }
  static Bound unknown() { return {.known = false}; }

  bool is_nan() const { return std::isnan(low); }
  bool is_point() const { return low == high || is_nan(); }
  bool is_exact() const { return is_point() && !regroupable; }
  bool is_finite() const { return known && std::isfinite(low) && std::isfinite(high); }
  bool has_both_signs() const { return std::signbit(low) != std::signbit(high); }
  double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  bool admits(double value) const;
};

// The reference evaluator's value of a node, and a bound for each element.
struct Bounded {
  Tensor value;
  std::vector<Bound> bounds;

  static Bounded exactly(Tensor value);
};

// The least bound that admits all that both do. NaN beside a number gives an unknown.
Bound hull(const Bound& a, const Bound& b);

// The limits of a floating-point dtype.
struct Precision {
  explicit Precision(DType dtype);

  // The distance between neighbouring values at `value`.
  double ulp(double value) const;

  double roundoff;  // the largest relative error of one rounding
  double least_normal;
  double least;  // subnormal
  double greatest;
};

// Both ends as `dtype` stores them.
Bound rounded(Bound bound, DType dtype);
// An op's result: a 16-bit float may be rounded, or may stay in f32.
Bound held_in(const Bound& bound, DType dtype);
// Moves each finite end outwards by its own margin.
Bound widened(Bound bound, double below, double above);

// One end of each bound, as an f64 tensor.
Tensor ends_of(std::span<const Bound> bounds, double Bound::* end, const Extents& extents);

}  // namespace sinter::test
