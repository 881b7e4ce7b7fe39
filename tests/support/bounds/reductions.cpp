// Bounds on reductions and matmul, which may combine their terms in any order.
#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/tests/support/bounds/analysis.hpp"

namespace sinter::test {
namespace {

using ir::Reduction;
using Row = std::vector<Bound>;

// The worst relative error of `roundings` roundings in a row, and of as many in this analysis's own f64.
double growth(const Precision& precision, double roundings) {
  return std::expm1(roundings * (precision.roundoff + Precision(DType::f64).roundoff));
}

// Each addition is monotonic, so the sums of the low and the high ends enclose every order's result. A term
// may also be a product that an FMA leaves unrounded.
Bound bound_sum(const Row& row, const Precision& precision) {
  if (row.empty()) return Bound::exactly(0);
  Bound total{-0.0, 0.0, true, true};
  double low_mass = 0;
  double high_mass = 0;
  double roundings = static_cast<double>(row.size() - 1);
  double underflow = 0;
  for (const Bound& term : row) {
    if (term.is_nan()) return term;
    total.low += term.low;
    total.high += term.high;
    if (std::isfinite(term.low)) low_mass += std::abs(term.low);
    if (std::isfinite(term.high)) high_mass += std::abs(term.high);
    if (term.is_exact()) continue;
    roundings = static_cast<double>(row.size() + 1);
    if (term.magnitude() < precision.least_normal) underflow += precision.least;
  }
  const double relative = growth(precision, roundings);
  const bool may_overflow = std::max(low_mass, high_mass) * (1 + relative) > precision.greatest;
  if (may_overflow || std::isnan(total.low) != std::isnan(total.high)) return Bound::unknown();
  if (total.low == -HUGE_VAL && total.high == HUGE_VAL) return Bound::unknown();
  const bool positive = total.low == low_mass;
  total.regroupable = total.is_finite();
  total = widened(total, relative * low_mass + underflow, relative * high_mass + underflow);
  if (positive && total.low < 0) total.low = -0.0;
  return total;
}

Bound bound_product(const Row& row, const Precision& precision) {
  Bound total = Bound::exactly(1);
  double greatest = 1;  // of any partial product of finite factors
  double least = 1;     // likewise, of nonzero ones
  for (const Bound& factor : row) {
    if (factor.is_nan()) return factor;
    if (!factor.is_finite() && !factor.is_point()) return Bound::unknown();
    const auto times = [&](double end) {
      return hull(Bound::exactly(end * factor.low), Bound::exactly(end * factor.high));
    };
    total = hull(times(total.low), times(total.high));
    if (!total.known) return total;
    if (!factor.is_finite() || factor.magnitude() == 0) continue;
    greatest *= std::max(factor.magnitude(), 1.0);
    least *= std::min(factor.magnitude(), 1.0);
  }
  const auto count = static_cast<double>(row.size());
  const double relative = growth(precision, count);
  const bool may_underflow = least < 2 * precision.least_normal;
  if (greatest * (1 + relative) > precision.greatest) return Bound::unknown();
  if (!total.is_finite()) return total.is_point() && !may_underflow ? total : Bound::unknown();
  const double margin =
      relative * total.magnitude() + (may_underflow ? count * precision.least * greatest : 0);
  return widened(total, margin, margin);
}

Bound bound_extreme(const Row& row, Reduction reduction) {
  const bool greatest = reduction == Reduction::max;
  const auto choose = greatest ? ir::scalar::maximum<double> : ir::scalar::minimum<double>;
  Bound best = Bound::exactly(greatest ? -HUGE_VAL : HUGE_VAL);
  for (const Bound& each : row) {
    best = {choose(best.low, each.low), choose(best.high, each.high), true,
            best.regroupable || each.regroupable};
  }
  return best;
}

// Whether no admitted values could take the lead from `winner`.
bool wins_clearly(const Row& row, std::int64_t winner, Reduction reduction) {
  const Bound& best = row[winner];
  if (best.is_nan()) return true;
  for (std::int64_t i = 0; i < std::ssize(row); ++i) {
    const double behind = reduction == Reduction::argmax ? row[i].high : -row[i].low;
    const double ahead = reduction == Reduction::argmax ? best.low : -best.high;
    if (i != winner && (i < winner ? behind >= ahead : behind > ahead)) return false;
  }
  return true;
}

// `measure` of each element's bound, as an f64 tensor.
template <typename Measure>
Tensor measured(const Bounded& operand, Measure measure) {
  Tensor result(DType::f64, operand.value.extents());
  std::ranges::transform(operand.bounds, result.mutable_data<double>().begin(), measure);
  return result;
}

// NaN, which a product spreads to the sums that the element is in, unless the bound is finite.
double centre_of(const Bound& bound) {
  if (!bound.is_finite()) return NAN;
  return bound.is_point() ? bound.low : bound.low / 2 + bound.high / 2;
}

double radius_of(const Bound& bound) { return (bound.high - bound.low) / 2; }

double magnitude_of(const Bound& bound) { return bound.magnitude(); }

Tensor multiply(const Step& step, Tensor a, Tensor b) {
  return step.apply(std::array{std::move(a), std::move(b)}, DType::f64);
}

std::vector<Bound> bound_integer_matmul(const Step& step) {
  const auto doubt = [](const Bound& bound) { return bound.known ? 0 : NAN; };
  const Tensor doubts = multiply(step, measured(step[0], doubt), measured(step[1], doubt));
  std::vector<Bound> bounds(doubts.size());
  for (std::size_t i = 0; i < bounds.size(); ++i) bounds[i].known = doubts.data<double>()[i] == 0;
  return bounds;
}

// Attention may skip a value whose weight is 0, but a NaN on the left always reaches its whole row.
void require_nan_rows(const Step& step, std::vector<Bound>& bounds) {
  const auto is_nan = [](const Bound& bound) { return bound.known && bound.is_nan(); };
  if (std::ranges::none_of(step[0].bounds, is_nan)) return;
  const Tensor counts =
      multiply(step, measured(step[0], is_nan), measured(step[1], [](const Bound&) { return 1; }));
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (counts.data<double>()[i] > 0) bounds[i] = Bound::exactly(NAN);
  }
}

}  // namespace

std::vector<Bound> bound_reduction(const Step& step) {
  const Reduction reduction = step.node.as<ir::Reduce>()->reduction;
  const Tensor& operand = step[0].value;
  std::vector<Row> rows(step.result.size());
  ir::for_each_offset(
      operand.extents(), ir::broadcast_strides(step.result.extents(), operand.rank()),
      [&](std::int64_t position, std::int64_t row) { rows[row].push_back(step[0].bounds[position]); });

  const Precision precision(arithmetic_dtype(operand.dtype()));
  std::vector<Bound> bounds(rows.size());
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    bounds[i].known = std::ranges::all_of(rows[i], &Bound::known);
    if (!bounds[i].known || !is_float(operand.dtype())) continue;
    switch (reduction) {
      case Reduction::sum: bounds[i] = held_in(bound_sum(rows[i], precision), operand.dtype()); break;
      case Reduction::prod: bounds[i] = held_in(bound_product(rows[i], precision), operand.dtype()); break;
      case Reduction::max:
      case Reduction::min: bounds[i] = bound_extreme(rows[i], reduction); break;
      default: bounds[i].known = wins_clearly(rows[i], step.result.as_integer(i), reduction);
    }
  }
  return bounds;
}

// With each operand as a centre and a radius, the sums lie within (ra + relative * |a|) |b| + |a| rb of the
// centres' product.
std::vector<Bound> bound_matmul(const Step& step, std::int64_t terms) {
  const DType dtype = step.result.dtype();
  if (!is_float(dtype)) return bound_integer_matmul(step);
  const Precision precision(arithmetic_dtype(dtype));
  const auto depth = static_cast<double>(terms);
  // Beside the sum's own roundings, a scale from either side may be rounded into the stored weights.
  const double relative = growth(precision, depth) + growth(Precision(dtype), 2);
  // Online softmax flushes the weights that are subnormal in f32.
  const double flushed = Precision(DType::f32).least_normal;
  const auto left_radius = [&](const Bound& a) {
    const bool tiny = std::min(std::abs(a.low), std::abs(a.high)) < flushed && dtype != DType::f64;
    return radius_of(a) + relative * a.magnitude() + (tiny ? std::min(a.magnitude(), flushed) : 0);
  };
  const Tensor centres = multiply(step, measured(step[0], centre_of), measured(step[1], centre_of));
  const Tensor from_left = multiply(step, measured(step[0], left_radius), measured(step[1], magnitude_of));
  const Tensor from_right =
      std::ranges::all_of(step[1].bounds, &Bound::is_point)
          ? Tensor(DType::f64, centres.extents())
          : multiply(step, measured(step[0], magnitude_of), measured(step[1], radius_of));

  std::vector<Bound> bounds(centres.size(), Bound::unknown());
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const double centre = centres.data<double>()[i];
    double radius = from_left.data<double>()[i] + from_right.data<double>()[i];
    // The terms' magnitudes sum to at most radius / relative, so below this no order overflows.
    if (!std::isfinite(centre) || !(radius < relative * precision.greatest)) continue;
    radius += depth * precision.least;
    const Bound sums = radius == 0 ? Bound{-0.0, 0.0} : Bound{centre - radius, centre + radius};
    bounds[i] = held_in(sums, dtype);
  }
  require_nan_rows(step, bounds);
  return bounds;
}

}  // namespace sinter::test
