// Bounds on elementwise ops and casts. A function that is monotonic in each operand takes its extremes at the
// corners of the operands' bounds, so each rule starts from the op's own f64 values there.
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/tests/support/bounds/analysis.hpp"

namespace sinter::test {
namespace {

using ir::Function;

// What the numerics allow a transcendental function.
constexpr double function_ulps = 4;
// Regrouping moves at most this many roundings past an op: a / b for a * (1 / b), or a scale past a bias.
constexpr double regrouped_roundings = 2;
// A score that is replaced by this or less is hidden from a softmax.
constexpr double greatest_mask = -1e30;

// One element of an op on floats. A unary op has `b` equal to `a`.
struct Element {
  Bound a;
  Bound b;
  Bound corners;  // the hull of the op's values at the corners
  bool rises;     // the value at the low ends is at most that at the high ends
};

Bound only_if(bool holds, const Bound& bound) { return holds ? bound : Bound::unknown(); }

class FloatRule {
 public:
  FloatRule(Function function, DType dtype, bool same_operands)
      : function_(function),
        same_operands_(same_operands),
        arithmetic_(arithmetic_dtype(dtype)),
        stored_(dtype),
        computed_(arithmetic_),
        // In f64 the C library, which gives the corners, errs as much as the code under test.
        ulps_(dtype == DType::f64 ? 2 * function_ulps : function_ulps) {}

  Bound operator()(const Element& x) const {
    if (!x.a.known || !x.b.known || !x.corners.known) return Bound::unknown();
    const bool points = x.a.is_point() && x.b.is_point();
    switch (function_) {
      case Function::neg:
      case Function::minimum:
      case Function::maximum: return inherit(x, x.corners);
      case Function::abs: return x.a.has_both_signs() ? hull(x.corners, Bound::exactly(0)) : x.corners;
      case Function::equal:
      case Function::not_equal: return only_if(points || !overlap(x.a, x.b), x.corners);
      case Function::less:
      case Function::less_equal:
      case Function::sign:
      case Function::floor:
      case Function::ceil:
      case Function::round: return only_if(x.corners.is_point(), x.corners);
      case Function::floor_div: return only_if(x.corners.is_point() && !x.b.has_both_signs(), x.corners);
      case Function::mod:
      case Function::rem: return only_if(points || within_one_period(x), x.corners);
      case Function::add:
      case Function::sub: return sum(x);
      case Function::mul: return product(x);
      case Function::div: return only_if(x.b.is_nan() || !x.b.has_both_signs(), scaled(x, x.corners));
      case Function::sqrt: return scaled(x, x.corners);
      case Function::sin:
      case Function::cos: return wave(x);
      case Function::pow: return points ? approximated(x.corners) : power(x);
      // A pole between the ends makes the function fall.
      case Function::tan:
        return only_if(points || (x.rises && x.a.high - x.a.low < 1), approximated(x.corners));
      // The angle jumps where y changes sign to the left of the origin.
      case Function::atan2: return only_if(!x.a.has_both_signs() || x.b.low > 0, approximated(x.corners));
      case Function::cosh:
        return approximated(x.a.has_both_signs() ? hull(x.corners, Bound::exactly(1)) : x.corners);
      // Both ends may lie outside the domain, with all of it between them.
      case Function::asin:
      case Function::acos:
      case Function::atanh: return x.a.low < -1 && x.a.high > 1 ? Bound::unknown() : approximated(x.corners);
      case Function::exp:
      case Function::exp2:
      case Function::expm1:
      case Function::log:
      case Function::log2:
      case Function::log1p:
      case Function::atan:
      case Function::sinh:
      case Function::asinh:
      case Function::acosh:
      case Function::tanh:
      case Function::sigmoid:
      case Function::erf: return approximated(x.corners);
      default: throw Error(ErrorCode::internal, "the error analysis has no rule for this function");
    }
  }

 private:
  static bool overlap(const Bound& a, const Bound& b) { return a.low <= b.high && b.low <= a.high; }

  static bool within_one_period(const Element& x) {
    return x.b.is_point() && !x.a.has_both_signs() && x.a.high - x.a.low < x.b.magnitude() / 2 && x.rises;
  }

  static Bound inherit(const Element& x, Bound bound) {
    bound.regroupable = x.a.regroupable || x.b.regroupable;
    return bound;
  }

  // An FMA sees the product before it is rounded, even to zero or to infinity.
  Bound sum(const Element& x) const {
    if (x.a.is_exact() && x.b.is_exact()) return x.corners;
    const auto overflowed = [](const Bound& term) {
      return term.regroupable && std::isinf(term.magnitude());
    };
    if (overflowed(x.a) || overflowed(x.b)) return Bound::unknown();
    const Bound b = function_ == Function::sub ? Bound{-x.b.high, -x.b.low} : x.b;
    const double relative = regrouped_roundings * stored_.roundoff;
    const auto margin = [&](double p, double q) { return relative * std::abs(p) + relative * std::abs(q); };
    Bound bound = widened(x.corners, margin(x.a.low, b.low), margin(x.a.high, b.high));
    if (underflowed(x.a) || underflowed(x.b)) bound = widened(bound, computed_.least, computed_.least);
    return bound;
  }

  bool underflowed(const Bound& term) const {
    return term.regroupable && term.magnitude() < computed_.least_normal;
  }

  Bound product(const Element& x) const {
    Bound bound = x.corners;
    if (same_operands_ && x.a.has_both_signs()) bound.low = 0;
    bound = scaled(x, bound);
    if (x.a.is_point() && x.b.is_point() && x.a.is_finite() && x.b.is_finite()) {
      const double stored = rounded(bound, arithmetic_).low;
      const bool vanished = stored == 0 && x.a.low != 0 && x.b.low != 0;
      bound.regroupable |= vanished || std::fma(x.a.low, x.b.low, -stored) != 0;
    }
    return bound;
  }

  // A correctly rounded op whose error, if it is regrouped, is relative to its result.
  Bound scaled(const Element& x, const Bound& bound) const {
    // A bound that reaches both infinities has 0 * inf or 0 / 0 inside it.
    if (bound.low == -HUGE_VAL && bound.high == HUGE_VAL) return Bound::unknown();
    if (x.a.is_exact() && x.b.is_exact()) return bound;
    const double relative = regrouped_roundings * stored_.roundoff;
    Bound result = widened(bound, relative * std::abs(bound.low), relative * std::abs(bound.high));
    result.regroupable = x.a.is_finite() && x.b.is_finite() && bound.magnitude() != 0;
    return result;
  }

  // Zeros and infinities are exact, and no error changes a sign.
  Bound approximated(const Bound& exact) const {
    const auto margin = [&](double end) { return end == 0 ? 0 : ulps_ * computed_.ulp(end); };
    Bound bound = widened(exact, margin(exact.low), margin(exact.high));
    if (exact.low > 0 && bound.low <= 0) bound.low = 0;
    if (exact.high < 0 && bound.high >= 0) bound.high = -0.0;
    return bound;
  }

  // A curve whose second derivative is at most 1 strays from its chord by at most width^2 / 8.
  Bound wave(const Element& x) const {
    if (x.a.is_point()) return approximated(x.corners);
    const double width = x.a.high - x.a.low;
    return only_if(width < 1, approximated(widened(x.corners, width * width / 8, width * width / 8)));
  }

  Bound power(const Element& x) const {
    if (x.a.low > 0 || (x.b.is_point() && !x.a.has_both_signs() && x.a.is_finite())) {
      return approximated(x.corners);
    }
    return only_if(x.b.is_point() && x.b.low > 0, approximated(hull(x.corners, Bound::exactly(0))));
  }

  Function function_;
  bool same_operands_;
  DType arithmetic_;
  Precision stored_;
  Precision computed_;
  double ulps_;
};

std::vector<Bound> bound_on_floats(const Step& step, Function function) {
  const Extents& extents = step.result.extents();
  const std::vector<Bound> a = broadcast_bounds(*step.operands.front(), extents);
  const std::vector<Bound> b = broadcast_bounds(*step.operands.back(), extents);
  const auto corner = [&](double Bound::* first, double Bound::* second) {
    return step.apply(std::array{ends_of(a, first, extents), ends_of(b, second, extents)}, DType::f64);
  };
  std::vector<Tensor> corners = {corner(&Bound::low, &Bound::low), corner(&Bound::high, &Bound::high)};
  if (arity(function) == 2) {
    corners.push_back(corner(&Bound::low, &Bound::high));
    corners.push_back(corner(&Bound::high, &Bound::low));
  }

  const DType dtype = step[0].value.dtype();
  const FloatRule rule(function, dtype, step.operands.front() == step.operands.back());
  std::vector<Bound> bounds(a.size());
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const auto at = [&](const Tensor& values) { return values.data<double>()[i]; };
    Element element{a[i], b[i], Bound::exactly(at(corners[0])), at(corners[0]) <= at(corners[1])};
    for (const Tensor& values : corners) element.corners = hull(element.corners, Bound::exactly(at(values)));
    bounds[i] = held_in(rule(element), dtype);
  }
  return bounds;
}

std::vector<Bound> bound_where(const Step& step) {
  const Extents& extents = step.result.extents();
  const Tensor condition = ir::broadcast_to(step[0].value, extents);
  const std::vector<Bound> chosen = broadcast_bounds(step[1], extents);
  const std::vector<Bound> other = broadcast_bounds(step[2], extents);
  std::vector<Bound> bounds = broadcast_bounds(step[0], extents);
  for (std::int64_t i = 0; i < condition.size(); ++i) {
    if (!bounds[i].known) continue;
    const bool first = condition.as_integer(i) != 0;
    bounds[i] = first ? chosen[i] : other[i];
    // Attention may add a mask to its scores instead, and then a non-finite score spreads through it.
    const bool masks = step.after_matmul && is_float(step.result.dtype()) && bounds[i].high <= greatest_mask;
    if (masks && !(first ? other[i] : chosen[i]).is_finite()) bounds[i] = Bound::unknown();
  }
  return bounds;
}

}  // namespace

std::vector<Bound> bound_elementwise(const Step& step) {
  const Function function = step.node.as<ir::Elementwise>()->function;
  if (function == Function::where) return bound_where(step);
  if (is_float(step[0].value.dtype())) return bound_on_floats(step, function);
  std::vector<Bound> bounds = broadcast_bounds(*step.operands.front(), step.result.extents());
  const std::vector<Bound> second = broadcast_bounds(*step.operands.back(), step.result.extents());
  for (std::size_t i = 0; i < bounds.size(); ++i) bounds[i].known &= second[i].known;
  return bounds;
}

std::vector<Bound> bound_cast(const Step& step) {
  const Bounded& operand = step[0];
  const DType to = step.result.dtype();
  std::vector<Bound> bounds = Bounded::exactly(step.result).bounds;
  for (std::size_t i = 0; i < bounds.size(); ++i) bounds[i].known = operand.bounds[i].known;
  if (!is_float(operand.value.dtype())) return bounds;

  const Tensor lows = ends_of(operand.bounds, &Bound::low, step.result.extents()).cast(to);
  const Tensor highs = ends_of(operand.bounds, &Bound::high, step.result.extents()).cast(to);
  for (std::int64_t i = 0; i < lows.size(); ++i) {
    const Bound& from = operand.bounds[i];
    if (is_float(to)) {
      bounds[i] = rounded(from, to);
      bounds[i].regroupable &= !is_half(to);
    } else {
      const bool around_zero = to == DType::boolean && from.low < 0 && from.high > 0;
      bounds[i].known &= lows.as_integer(i) == highs.as_integer(i) && !around_zero;
    }
  }
  return bounds;
}

}  // namespace sinter::test
