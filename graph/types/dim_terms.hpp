// The parts of a Dim, for code that takes one apart or does index arithmetic with it.
#pragma once

#include "sinter/graph/types/dim.hpp"

namespace sinter {

// A variable of the polynomial.
struct Dim::Atom {
  enum class Kind { symbol, quotient, remainder, minimum, maximum };

  Kind kind;
  std::string name;          // of a symbol
  std::optional<Dim> limit;  // of a symbol that counts from 0 to below this
  Dim left;                  // the operands of the other kinds
  Dim right;
  Interval bounds;
  std::size_t hash = 0;
};

using AtomRef = std::shared_ptr<const Dim::Atom>;

struct Dim::Term {
  std::int64_t coefficient = 1;
  std::vector<AtomRef> factors;  // sorted, with repeats for powers
};

Dim as_dim(const AtomRef& atom);
Dim as_dim(const Dim::Term& term);
// The atom that `dim` consists of, or null.
const Dim::Atom* as_atom(const Dim& dim);

// The atom `kind(left, right)`, with no attempt to simplify it.
Dim make_atom(Dim::Atom::Kind kind, Dim left, Dim right, Interval bounds);

// A total order on forms. It says nothing about values.
std::strong_ordering compare(const Dim& a, const Dim& b);
std::strong_ordering compare(const AtomRef& a, const AtomRef& b);

// A symbol that runs over `0 <= i < extent`, such as a loop's counter. Knowing the extent lets
// `(row*n + i) / n` become `row`. An extent of 1 gives the constant 0.
Dim counter(std::string name, const Dim& extent);

// Whether the symbol `name` occurs anywhere in `dim`.
bool mentions(const Dim& dim, std::string_view name);

// The `s` for which `dim` is `s*name + rest`, with neither part mentioning `name`.
std::optional<Dim> stride_of(const Dim& dim, std::string_view name);

// Rewrites each `(x/d)*d + x%d` as `x`.
Dim merge_remainders(Dim dim);

// 64-bit arithmetic that throws on overflow.
std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_multiply(std::int64_t a, std::int64_t b);
// Rounds towards minus infinity, and gives 0 where `b` is 0.
std::int64_t floor_divide(std::int64_t a, std::int64_t b);

constexpr std::size_t mix_hash(std::size_t seed, std::size_t value) {
  return (seed ^ (value + (seed >> 29))) * 0x9E3779B97F4A7C15;
}

}  // namespace sinter
