// Bounds on scans, sorts and scatters.
#include <numeric>

#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/tests/support/bounds/analysis.hpp"

namespace sinter::test {
namespace {

// A value that takes one term or factor after another. Compiled code may group these steps in any way, in the
// arithmetic dtype or a wider one.
class Chain {
 public:
  explicit Chain(const Bound& start) : total_(start) {
    note(start);
    weigh(finite_magnitude(start));
  }

  void add(const Bound& term) {
    note(term);
    total_.low += term.low;
    total_.high += term.high;
    weigh(mass_ + finite_magnitude(term));
  }

  void multiply(const Bound& factor) {
    note(factor);
    multiplied_ = true;
    const auto [low, high] = std::minmax({total_.low * factor.low, total_.low * factor.high,
                                          total_.high * factor.low, total_.high * factor.high});
    total_.low = low;
    total_.high = high;
    weigh(mass_ * finite_magnitude(factor));
    gain_ = std::max(gain_ * finite_magnitude(factor), 1.0);
    greatest_gain_ = std::max(greatest_gain_, gain_);
  }

  Bound result(DType dtype) const {
    if (!known_) return Bound::unknown();
    if (!is_float(dtype)) return {};
    if (has_nan_) return Bound::exactly(NAN);
    if (operands_ == 1) return held_in(total_, dtype);
    const Precision precision(arithmetic_dtype(dtype));
    const double relative =
        std::expm1((operands_ + 1) * (precision.roundoff + Precision(DType::f64).roundoff));
    const bool may_overflow = std::max(greatest_mass_, greatest_gain_) * (1 + relative) > precision.greatest;
    // Where an infinity meets a factor, or may or may not appear, the grouping decides what comes out.
    if (may_overflow || (!all_finite_ && (multiplied_ || !infinities_certain_))) return Bound::unknown();
    const double underflow =
        multiplied_ ? operands_ * precision.least * greatest_gain_ * std::max(greatest_mass_, 1.0) : 0;
    const double margin = relative * mass_ + underflow;
    return held_in(widened({total_.low, total_.high, true, all_finite_}, margin, margin), dtype);
  }

 private:
  static double finite_magnitude(const Bound& bound) { return bound.is_finite() ? bound.magnitude() : 0; }

  void note(const Bound& operand) {
    ++operands_;
    known_ = known_ && operand.known;
    has_nan_ = has_nan_ || operand.is_nan();
    all_finite_ = all_finite_ && operand.is_finite();
    infinities_certain_ = infinities_certain_ && (operand.is_finite() || operand.is_point());
  }

  void weigh(double mass) {
    mass_ = mass;
    greatest_mass_ = std::max(greatest_mass_, mass);
  }

  Bound total_;      // without rounding
  double mass_ = 0;  // the same chain on magnitudes
  double greatest_mass_ = 0;
  double gain_ = 1;  // the greatest product of the latest factors
  double greatest_gain_ = 1;
  double operands_ = 0;
  bool multiplied_ = false;
  bool known_ = true;
  bool has_nan_ = false;
  bool all_finite_ = true;
  bool infinities_certain_ = true;
};

// The row-major positions of one line's elements.
using Line = std::vector<std::int64_t>;

std::vector<Line> lines_along(const Extents& extents, int axis) {
  if (element_count(extents) == 0) return {};
  Extents others = extents;
  others[axis] = 1;
  std::vector<Line> lines(element_count(others));
  ir::for_each_offset(extents, ir::broadcast_strides(others, static_cast<int>(extents.size())),
                      [&](std::int64_t position, std::int64_t line) { lines[line].push_back(position); });
  return lines;
}

// The position in the result on which each update lands.
Tensor scatter_targets(const Step& step) {
  const ir::Scatter& op = *step.node.as<ir::Scatter>();
  Tensor positions(DType::i64, step.result.extents());
  const std::span<std::int64_t> numbers = positions.mutable_data<std::int64_t>();
  std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
  const std::array operands{positions, step[1].value};
  const ir::Op gather = op.elements ? ir::Op(ir::GatherElements{op.axis}) : ir::Op(ir::Gather{op.axis});
  return evaluate_primitive(gather, {operands, DType::i64, step[2].value.extents(), step.bindings});
}

// For the ways of combining that do not round.
Bound chosen(ir::Combine combine, const Bound& old, const Bound& update) {
  if (combine == ir::Combine::replace) return update;
  const auto choose = combine == ir::Combine::max ? ir::scalar::maximum<double> : ir::scalar::minimum<double>;
  return {choose(old.low, update.low), choose(old.high, update.high), old.known && update.known,
          old.regroupable || update.regroupable};
}

}  // namespace

std::vector<Bound> bound_scan(const Step& step) {
  const ir::Scan& op = *step.node.as<ir::Scan>();
  const std::vector<Bound>& terms = step.operands.back()->bounds;
  std::vector<Bound> bounds(terms.size());
  for (Line& line : lines_along(step.result.extents(), op.axis)) {
    if (op.reverse) std::ranges::reverse(line);
    Chain chain(terms[line.front()]);
    for (const std::int64_t at : line) {
      if (at != line.front() && op.kind != ir::ScanKind::sum) chain.multiply(step[0].bounds[at]);
      if (at != line.front() && op.kind != ir::ScanKind::prod) chain.add(terms[at]);
      bounds[at] = chain.result(step.result.dtype());
    }
  }
  return bounds;
}

// An element's rank is certain unless it could change places with another.
std::vector<Bound> bound_argsort(const Step& step) {
  const std::vector<Bound>& keys = step[0].bounds;
  std::vector<Bound> bounds(keys.size());
  for (const Line& line : lines_along(step.result.extents(), step.node.as<ir::ArgSort>()->axis)) {
    const bool known = std::ranges::all_of(line, [&](std::int64_t at) { return keys[at].known; });
    const auto is_loose = [&](std::int64_t at) {
      return is_float(step[0].value.dtype()) && !keys[at].is_point();
    };
    Line loose;
    std::ranges::copy_if(line, std::back_inserter(loose), is_loose);
    for (const std::int64_t at : line) {
      const std::int64_t own = line[step.result.as_integer(at)];
      bounds[at].known =
          known && std::ranges::none_of(is_loose(own) ? line : loose, [&](std::int64_t other) {
            return other != own && keys[other].low <= keys[own].high && keys[own].low <= keys[other].high;
          });
    }
  }
  return bounds;
}

std::vector<Bound> bound_scatter(const Step& step) {
  std::vector<Bound> bounds = step[0].bounds;
  if (!std::ranges::all_of(step[1].bounds, &Bound::known)) {
    std::ranges::fill(bounds, Bound::unknown());
    return bounds;
  }
  const ir::Combine combine = step.node.as<ir::Scatter>()->combine;
  const Tensor targets = scatter_targets(step);
  std::vector<std::optional<Chain>> chains(bounds.size());
  auto update = step[2].bounds.begin();
  for (const std::int64_t target : targets.data<std::int64_t>()) {
    if (combine != ir::Combine::add && combine != ir::Combine::mul) {
      bounds[target] = chosen(combine, bounds[target], *update++);
      continue;
    }
    std::optional<Chain>& chain = chains[target];
    if (!chain) chain.emplace(bounds[target]);
    if (combine == ir::Combine::add) {
      chain->add(*update++);
    } else {
      chain->multiply(*update++);
    }
  }
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (const std::optional<Chain>& chain = chains[i]) bounds[i] = chain->result(step.result.dtype());
  }
  return bounds;
}

}  // namespace sinter::test
