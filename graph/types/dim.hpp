// Sizes that may be unknown until a run: integer expressions over named symbols.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sinter {

// The integers from `low` to `high`, both included. The extremes of int64 stand for "no bound".
struct Interval {
  static constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

  std::int64_t low = 0;
  std::int64_t high = unbounded;

  bool operator==(const Interval&) const = default;
};

// The value of each symbol in one run.
class Bindings {
 public:
  Bindings() = default;
  Bindings(std::initializer_list<std::pair<std::string, std::int64_t>> values) : values_(values) {}

  void set(std::string_view name, std::int64_t value);
  std::optional<std::int64_t> find(std::string_view name) const;

 private:
  std::vector<std::pair<std::string, std::int64_t>> values_;
};

// A polynomial with integer coefficients, in a canonical form, whose variables are symbols and the quotients,
// remainders, minima and maxima of other Dims. Equal forms have equal values; unequal forms may have too.
// Arithmetic that overflows 64 bits throws.
class Dim {
 public:
  struct Atom;  // defined in dim_terms.hpp, for code that takes a Dim apart
  struct Term;

  Dim() = default;
  Dim(std::int64_t value) : constant_(value) {}

  // A symbol is identified by its name.
  static Dim symbol(std::string name, Interval bounds = {});

  bool is_static() const { return terms_ == nullptr; }
  // The value of a static Dim. Throws for a symbolic one.
  std::int64_t value() const;
  // The name, if this is exactly one symbol.
  std::optional<std::string_view> symbol_name() const;
  // Every value that the symbols' bounds allow lies in here.
  Interval bounds() const;
  // Each symbol that occurs, once.
  std::vector<Dim> symbols() const;

  // Throws if a symbol has no value. Allocates nothing.
  std::int64_t evaluate(const Bindings& bindings) const;
  // Replaces each symbol for which `replacement` returns a value.
  Dim substitute(const std::function<std::optional<Dim>(std::string_view)>& replacement) const;

  // The value is `constant()` plus the sum of `terms()`.
  std::int64_t constant() const { return constant_; }
  std::span<const Term> terms() const;
  static Dim from_terms(std::vector<Term> terms, std::int64_t constant);
  std::size_t hash() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  // Floor division and its remainder. The result is unspecified where `b` is 0, so `(n*k)/n` is `k`.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim operator%(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  std::int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// For a positive `b`.
Dim ceil_div(const Dim& a, const Dim& b);

// True only if `a <= b` for every allowed value of the symbols. False means "not known".
bool provably_at_most(const Dim& a, const Dim& b);

// As graph text spells it, such as `2*batch*seq+min(seq,512)/4`. A name that is no identifier is quoted.
std::string to_string(const Dim& dim);

}  // namespace sinter
