// What can be proved about a Dim's value, and the minima and maxima that depend on it.
#include <algorithm>

#include "sinter/graph/types/dim_ranges.hpp"
#include "sinter/graph/types/error.hpp"

namespace sinter {
namespace {

using Kind = Dim::Atom::Kind;

constexpr std::int64_t infinity = Interval::unbounded;

// Rounds of substituting bounds that a proof may take. Each removes one atom, and real indices have few.
constexpr int proof_depth = 8;

bool is_infinite(std::int64_t value) { return value >= infinity || value <= -infinity; }

std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  std::int64_t product = 0;
  const bool overflows = is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &product);
  if (!overflows) return product;
  return (a < 0) == (b < 0) ? infinity : -infinity;
}

// `loose` is the infinity that makes this end of an interval claim nothing.
std::int64_t add_ends(std::int64_t a, std::int64_t b, std::int64_t loose) {
  std::int64_t sum = 0;
  return is_infinite(a) || is_infinite(b) || __builtin_add_overflow(a, b, &sum) ? loose : sum;
}

constexpr auto declared_bounds = [](const Dim::Atom& atom) { return atom.bounds; };

template <typename OfAtom>
Interval bounds_of(const Dim::Term& term, const OfAtom& of_atom) {
  Interval product{term.coefficient, term.coefficient};
  for (const AtomRef& atom : term.factors) {
    const Interval factor = of_atom(*atom);
    const auto [low, high] = std::minmax(
        {saturating_multiply(product.low, factor.low), saturating_multiply(product.low, factor.high),
         saturating_multiply(product.high, factor.low), saturating_multiply(product.high, factor.high)});
    product = {low, high};
  }
  return product;
}

template <typename OfAtom>
Interval bounds_of(const Dim& dim, const OfAtom& of_atom) {
  Interval sum{dim.constant(), dim.constant()};
  for (const Dim::Term& term : dim.terms()) {
    const Interval part = bounds_of(term, of_atom);
    sum = {add_ends(sum.low, part.low, -infinity), add_ends(sum.high, part.high, infinity)};
  }
  return sum;
}

// Of an atom that is no symbol, whose operands lie in `x` and `y`.
Interval operation_bounds(const Dim::Atom& atom, Interval x, Interval y) {
  if (atom.kind == Kind::minimum) return {std::min(x.low, y.low), std::min(x.high, y.high)};
  if (atom.kind == Kind::maximum) return {std::max(x.low, y.low), std::max(x.high, y.high)};
  if (is_infinite(x.low) || is_infinite(x.high)) return atom.bounds;
  if (x.low == x.high && y.low == y.high) {
    const std::int64_t value =
        (atom.kind == Kind::quotient ? Dim(x.low) / y.low : Dim(x.low) % y.low).value();
    return {value, value};
  }
  if (y.low < 0) return atom.bounds;
  if (atom.kind == Kind::remainder) {
    const std::int64_t most = is_infinite(y.high) ? infinity : std::max<std::int64_t>(y.high - 1, 0);
    return {0, x.low < 0 ? most : std::min(most, x.high)};
  }
  // The extremes lie at the corners. Dividing by 0 gives 0, so 1 is a corner too.
  const std::int64_t least = std::max<std::int64_t>(y.low, 1);
  const auto [low, high] =
      std::minmax({floor_divide(x.low, y.low), floor_divide(x.low, least), floor_divide(x.low, y.high),
                   floor_divide(x.high, least), floor_divide(x.high, y.high)});
  return {low, high};
}

// Expressions that `atom` is known not to exceed (`above`) or not to fall below.
std::vector<Dim> symbolic_bounds(const Dim::Atom& atom, bool above) {
  if (atom.kind == (above ? Kind::minimum : Kind::maximum)) return {atom.left, atom.right};
  if (!above) return {};
  if (atom.limit) return {*atom.limit - 1};
  if (atom.right.bounds().low < 0) return {};
  if (atom.kind == Kind::remainder) return {atom.right - 1};
  if (atom.kind == Kind::quotient && atom.left.bounds().low >= 0) return {atom.left};
  return {};
}

// Replaces one atom at a time by a bound that can only lower the sum, until the intervals settle it.
bool provably_non_negative(const Dim& dim, int depth) {
  if (dim.bounds().low >= 0) return true;
  if (depth == 0) return false;
  for (const Dim::Term& term : dim.terms()) {
    for (std::size_t i = 0; i < term.factors.size(); ++i) {
      Dim::Term rest = term;
      rest.factors.erase(rest.factors.begin() + i);
      const Interval weight = bounds_of(rest, declared_bounds);
      if (weight.low < 0 && weight.high > 0) continue;
      const std::vector<Dim> bounds = symbolic_bounds(*term.factors[i], weight.high <= 0);
      if (bounds.empty()) continue;
      return std::ranges::any_of(bounds, [&](const Dim& bound) {
        return provably_non_negative(dim - as_dim(term) + as_dim(rest) * bound, depth - 1);
      });
    }
  }
  return false;
}

Dim extremum(Kind kind, Dim a, Dim b) {
  const bool least = kind == Kind::minimum;
  if (provably_at_most(a, b)) return least ? a : b;
  if (provably_at_most(b, a)) return least ? b : a;
  const Interval x = a.bounds();
  const Interval y = b.bounds();
  const Interval bounds = least ? Interval{std::min(x.low, y.low), std::min(x.high, y.high)}
                                : Interval{std::max(x.low, y.low), std::max(x.high, y.high)};
  if (compare(a, b) < 0) std::swap(a, b);
  return make_atom(kind, std::move(a), std::move(b), bounds);
}

}  // namespace

Interval Dim::bounds() const { return bounds_of(*this, declared_bounds); }

Interval bounds_within(const Dim& dim, const std::function<Interval(const Dim::Atom&)>& of_symbol) {
  return bounds_of(dim, [&](const Dim::Atom& atom) {
    if (atom.kind == Kind::symbol) return of_symbol(atom);
    return operation_bounds(atom, bounds_within(atom.left, of_symbol), bounds_within(atom.right, of_symbol));
  });
}

bool provably_at_most(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return a.constant() <= b.constant();
  if (a.bounds().high <= b.bounds().low) return true;
  try {
    return provably_non_negative(b - a, proof_depth);
  } catch (const Error&) {
    return false;  // the difference overflows, which proves nothing
  }
}

Dim min(const Dim& a, const Dim& b) { return extremum(Kind::minimum, a, b); }

Dim max(const Dim& a, const Dim& b) { return extremum(Kind::maximum, a, b); }

}  // namespace sinter
