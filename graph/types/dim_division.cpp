// Floor division of Dims. Its rules are what turns a chain of reshapes back into plain strides.
#include <algorithm>
#include <numeric>

#include "sinter/graph/types/dim_terms.hpp"

namespace sinter {
namespace {

using Kind = Dim::Atom::Kind;
using Term = Dim::Term;

struct Division {
  Dim quotient;
  Dim remainder;
};

std::optional<Term> divide_term(const Term& term, const Term& divisor) {
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  Term quotient{term.coefficient / divisor.coefficient, {}};
  std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(quotient.factors),
                              [](const AtomRef& a, const AtomRef& b) { return compare(a, b) < 0; });
  if (quotient.factors.size() + divisor.factors.size() != term.factors.size()) return std::nullopt;
  return quotient;
}

// Writes `a` as `quotient*b + remainder`, taking out whole multiples of `b` while that leaves fewer terms.
Division take_multiples(const Dim& a, const Dim& b) {
  const Term leading = b.is_static() ? Term{b.constant(), {}} : b.terms().front();
  Division parts{0, a};
  for (std::size_t i = 0; i < parts.remainder.terms().size();) {
    const std::optional<Term> multiple = divide_term(parts.remainder.terms()[i++], leading);
    if (!multiple) continue;
    const Dim rest = parts.remainder - as_dim(*multiple) * b;
    if (rest.terms().size() >= parts.remainder.terms().size()) continue;
    parts = {parts.quotient + as_dim(*multiple), rest};
    i = 0;  // the other terms have changed, and a remainder that could shrink again would not be canonical
  }
  if (b.is_static()) {
    const std::int64_t whole = floor_divide(parts.remainder.constant(), b.constant());
    parts = {parts.quotient + whole, parts.remainder - b * whole};
  }
  return parts;
}

bool lies_below(const Dim& a, const Dim& limit) {
  return provably_at_most(0, a) && provably_at_most(a + 1, limit);
}

// The largest monomial that divides both `term` and all of `dim`.
Term common_factor(Term term, const Dim& dim) {
  term.coefficient = std::gcd(term.coefficient, dim.constant());
  if (dim.constant() != 0) term.factors.clear();
  for (const Term& other : dim.terms()) {
    Term common{std::gcd(term.coefficient, other.coefficient), {}};
    std::ranges::set_intersection(term.factors, other.factors, std::back_inserter(common.factors),
                                  [](const AtomRef& a, const AtomRef& b) { return compare(a, b) < 0; });
    term = std::move(common);
  }
  return term;
}

Division opaque_division(const Dim& a, const Dim& b) {
  const Interval x = a.bounds();
  const Interval y = b.bounds();
  Interval quotient{-Interval::unbounded, Interval::unbounded};
  Interval remainder = quotient;
  if (y.low >= 0) {
    const std::int64_t least = std::max<std::int64_t>(y.low, 1);
    if (x.low > -Interval::unbounded)
      quotient.low = x.low < 0 ? floor_divide(x.low, least) : floor_divide(x.low, y.high);
    if (x.high < Interval::unbounded) quotient.high = std::max<std::int64_t>(floor_divide(x.high, least), 0);
    remainder = {0, y.high == Interval::unbounded ? y.high : y.high - 1};
  }
  if (quotient.low == quotient.high) return {quotient.low, a - b * quotient.low};
  return {make_atom(Kind::quotient, a, b, quotient), make_atom(Kind::remainder, a, b, remainder)};
}

Division divide(const Dim& a, const Dim& b) {
  if (b == 0) return {0, 0};
  if (a.is_static() && b.is_static()) {
    const std::int64_t quotient = floor_divide(a.constant(), b.constant());
    const std::int64_t rest = a.constant() % b.constant();
    return {quotient, rest != 0 && (rest < 0) != (b.constant() < 0) ? rest + b.constant() : rest};
  }
  const auto [whole, rest] = take_multiples(a, b);
  if (rest == 0 || lies_below(rest, b)) return {whole, rest};

  // (g*x + s) / (g*d) = x / d, and (g*x + s) % (g*d) = g*(x % d) + s, where s is 0, or 0 <= s < g and d > 0.
  for (const Term& term : rest.terms()) {
    const Dim g = as_dim(common_factor(term, b));
    if (g == 1) continue;
    const auto [x, s] = take_multiples(rest, g);
    const auto [d, left_over] = take_multiples(b, g);
    if (left_over != 0 || !(s == 0 || (lies_below(s, g) && provably_at_most(0, d)))) continue;
    const Division inner = divide(x, d);
    return {whole + inner.quotient, g * inner.remainder + s};
  }
  const Division parts = opaque_division(rest, b);
  return {whole + parts.quotient, parts.remainder};
}

// How many atoms other than symbols `dim` holds, at any depth.
int count_operations(const Dim& dim) {
  int count = 0;
  for (const Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind != Kind::symbol)
        count += 1 + count_operations(atom->left) + count_operations(atom->right);
    }
  }
  return count;
}

std::optional<Dim> merge_one_remainder(const Dim& dim) {
  for (const Term& term : dim.terms()) {
    for (std::size_t i = 0; i < term.factors.size(); ++i) {
      const Dim::Atom& atom = *term.factors[i];
      if (atom.kind != Kind::remainder) continue;
      Term rest = term;
      rest.factors.erase(rest.factors.begin() + i);
      Dim expanded = dim - as_dim(term) + as_dim(rest) * (atom.left - atom.right * (atom.left / atom.right));
      if (count_operations(expanded) < count_operations(dim)) return expanded;
    }
  }
  return std::nullopt;
}

}  // namespace

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Dim operator/(const Dim& a, const Dim& b) { return divide(a, b).quotient; }

Dim operator%(const Dim& a, const Dim& b) { return divide(a, b).remainder; }

Dim ceil_div(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

Dim merge_remainders(Dim dim) {
  while (std::optional<Dim> merged = merge_one_remainder(dim)) dim = *std::move(merged);
  return dim;
}

}  // namespace sinter
