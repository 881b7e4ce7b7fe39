// The polynomial form of a Dim: construction, sums, products, comparison and evaluation.
#include "sinter/graph/types/dim.hpp"

#include <algorithm>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter {
namespace {

using Kind = Dim::Atom::Kind;
using Term = Dim::Term;

std::strong_ordering compare_factors(const Term& a, const Term& b) {
  // Higher degrees first, so that a polynomial's first term is its leading one.
  if (const auto order = b.factors.size() <=> a.factors.size(); order != 0) return order;
  for (std::size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto order = compare(a.factors[i], b.factors[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

// Unlike a braced list, this does not copy the term.
Dim only_term(Term term) {
  std::vector<Term> terms;
  terms.push_back(std::move(term));
  return Dim::from_terms(std::move(terms), 0);
}

Dim make_symbol(std::string name, std::optional<Dim> limit, Interval bounds) {
  const std::size_t hash = std::hash<std::string>{}(name);
  return as_dim(std::make_shared<const Dim::Atom>(Dim::Atom{.kind = Kind::symbol,
                                                            .name = std::move(name),
                                                            .limit = std::move(limit),
                                                            .bounds = bounds,
                                                            .hash = hash}));
}

Dim combine(Kind kind, const Dim& left, const Dim& right) {
  switch (kind) {
    case Kind::quotient: return left / right;
    case Kind::remainder: return left % right;
    case Kind::minimum: return min(left, right);
    default: return max(left, right);
  }
}

std::int64_t evaluate_atom(const Dim::Atom& atom, const Bindings& bindings) {
  if (atom.kind != Kind::symbol) {
    return combine(atom.kind, atom.left.evaluate(bindings), atom.right.evaluate(bindings)).constant();
  }
  const std::optional<std::int64_t> value = bindings.find(atom.name);
  if (!value) fail(ErrorCode::invalid_argument, "no input gives the size '{}' a value", atom.name);
  return *value;
}

Dim substitute_atom(const AtomRef& atom,
                    const std::function<std::optional<Dim>(std::string_view)>& replacement) {
  if (atom->kind != Kind::symbol) {
    return combine(atom->kind, atom->left.substitute(replacement), atom->right.substitute(replacement));
  }
  if (std::optional<Dim> value = replacement(atom->name)) return *std::move(value);
  if (!atom->limit) return as_dim(atom);
  // A counter that kept its old extent would go on proving things about the symbols that were replaced.
  const Dim limit = atom->limit->substitute(replacement);
  return limit == *atom->limit ? as_dim(atom) : counter(atom->name, limit);
}

void collect_symbols(const Dim& dim, std::vector<Dim>& found) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind != Kind::symbol) {
        collect_symbols(atom->left, found);
        collect_symbols(atom->right, found);
      } else if (Dim symbol = as_dim(atom); std::ranges::find(found, symbol) == found.end()) {
        found.push_back(std::move(symbol));
      }
    }
  }
}

bool atom_mentions(const AtomRef& atom, std::string_view name) {
  return atom->kind == Kind::symbol ? atom->name == name
                                    : mentions(atom->left, name) || mentions(atom->right, name);
}

std::string operand_text(const Dim& dim) {
  const bool bare = dim.is_static() ? dim.constant() >= 0 : dim.symbol_name().has_value();
  return bare ? to_string(dim) : "(" + to_string(dim) + ")";
}

std::string atom_text(const Dim::Atom& atom, bool alone) {
  if (atom.kind == Kind::symbol) return quote_unless_identifier(atom.name);
  if (atom.kind == Kind::minimum) return fmt::format("min({},{})", atom.left, atom.right);
  if (atom.kind == Kind::maximum) return fmt::format("max({},{})", atom.left, atom.right);
  const std::string text =
      operand_text(atom.left) + (atom.kind == Kind::quotient ? "/" : "%") + operand_text(atom.right);
  return alone ? text : "(" + text + ")";
}

}  // namespace

void Bindings::set(std::string_view name, std::int64_t value) {
  const auto found = std::ranges::find_if(values_, [&](const auto& entry) { return entry.first == name; });
  if (found == values_.end()) {
    values_.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

std::optional<std::int64_t> Bindings::find(std::string_view name) const {
  for (const auto& [key, value] : values_) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    fail(ErrorCode::shape_mismatch, "size {} + {} overflows 64 bits", a, b);
  return sum;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::shape_mismatch, "size {} * {} overflows 64 bits", a, b);
  }
  return product;
}

Dim Dim::symbol(std::string name, Interval bounds) {
  if (name.empty()) fail(ErrorCode::invalid_argument, "a symbolic size needs a name");
  // That byte marks the compiler's own counters.
  if (name.front() == '\0')
    fail(ErrorCode::invalid_argument, "a size's name cannot begin with NUL: {}", quote(name));
  if (bounds.low < 0 || bounds.low > bounds.high) {
    fail(ErrorCode::invalid_argument, "size '{}': {}..{} is not a range of sizes", name, bounds.low,
         bounds.high);
  }
  return make_symbol(std::move(name), std::nullopt, bounds);
}

Dim counter(std::string name, const Dim& extent) {
  if (extent == 1) return 0;
  const std::int64_t most = extent.bounds().high;
  return make_symbol(std::move(name), extent,
                     {0, most == Interval::unbounded ? most : std::max<std::int64_t>(most, 1) - 1});
}

Dim make_atom(Kind kind, Dim left, Dim right, Interval bounds) {
  const std::size_t hash = mix_hash(mix_hash(static_cast<std::size_t>(kind), left.hash()), right.hash());
  return as_dim(std::make_shared<const Dim::Atom>(Dim::Atom{
      .kind = kind, .left = std::move(left), .right = std::move(right), .bounds = bounds, .hash = hash}));
}

Dim as_dim(const AtomRef& atom) { return only_term({1, {atom}}); }

Dim as_dim(const Term& term) { return only_term(term); }

const Dim::Atom* as_atom(const Dim& dim) {
  if (dim.constant() != 0 || dim.terms().size() != 1) return nullptr;
  const Term& term = dim.terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

Dim Dim::from_terms(std::vector<Term> terms, std::int64_t constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  Term* first_alike = nullptr;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = checked_add(constant, std::exchange(term.coefficient, 0));
    } else if (first_alike != nullptr && compare_factors(*first_alike, term) == 0) {
      first_alike->coefficient = checked_add(first_alike->coefficient, std::exchange(term.coefficient, 0));
    } else {
      first_alike = &term;
    }
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  Dim result = constant;
  if (!terms.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  return result;
}

std::span<const Term> Dim::terms() const {
  return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
}

std::int64_t Dim::value() const {
  if (!is_static()) fail(ErrorCode::invalid_argument, "the size {} is not known until a run", *this);
  return constant_;
}

std::optional<std::string_view> Dim::symbol_name() const {
  const Atom* atom = as_atom(*this);
  if (atom == nullptr || atom->kind != Kind::symbol) return std::nullopt;
  return atom->name;
}

std::vector<Dim> Dim::symbols() const {
  std::vector<Dim> found;
  collect_symbols(*this, found);
  return found;
}

std::int64_t Dim::evaluate(const Bindings& bindings) const {
  std::int64_t sum = constant_;
  for (const Term& term : terms()) {
    std::int64_t product = term.coefficient;
    for (const AtomRef& atom : term.factors)
      product = checked_multiply(product, evaluate_atom(*atom, bindings));
    sum = checked_add(sum, product);
  }
  return sum;
}

Dim Dim::substitute(const std::function<std::optional<Dim>(std::string_view)>& replacement) const {
  Dim sum = constant_;
  for (const Term& term : terms()) {
    Dim product = term.coefficient;
    for (const AtomRef& atom : term.factors) product = product * substitute_atom(atom, replacement);
    sum = sum + product;
  }
  return sum;
}

std::size_t Dim::hash() const {
  auto hash = static_cast<std::size_t>(constant_);
  for (const Term& term : terms()) {
    hash = mix_hash(hash, term.coefficient);
    for (const AtomRef& atom : term.factors) hash = mix_hash(hash, atom->hash);
  }
  return hash;
}

Dim operator+(const Dim& a, const Dim& b) {
  const std::int64_t constant = checked_add(a.constant_, b.constant_);
  if (a.is_static() || b.is_static()) {
    Dim sum = a.is_static() ? b : a;
    sum.constant_ = constant;
    return sum;
  }
  std::vector<Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return Dim::from_terms(std::move(terms), constant);
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  std::vector<Term> terms;
  for (const Term& x : a.terms()) {
    if (b.constant_ != 0) terms.push_back({checked_multiply(x.coefficient, b.constant_), x.factors});
    for (const Term& y : b.terms()) {
      Term& product = terms.emplace_back(Term{checked_multiply(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors),
                         [](const AtomRef& p, const AtomRef& q) { return compare(p, q) < 0; });
    }
  }
  for (const Term& y : b.terms()) {
    if (a.constant_ != 0) terms.push_back({checked_multiply(y.coefficient, a.constant_), y.factors});
  }
  return Dim::from_terms(std::move(terms), checked_multiply(a.constant_, b.constant_));
}

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || compare(a, b) == 0);
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  const std::span<const Term> x = a.terms();
  const std::span<const Term> y = b.terms();
  if (const auto order = x.size() <=> y.size(); order != 0) return order;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (const auto order = x[i].coefficient <=> y[i].coefficient; order != 0) return order;
    if (const auto order = compare_factors(x[i], y[i]); order != 0) return order;
  }
  return a.constant() <=> b.constant();
}

std::strong_ordering compare(const AtomRef& a, const AtomRef& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == Kind::symbol) return a->name <=> b->name;
  const auto order = compare(a->left, b->left);
  return order != 0 ? order : compare(a->right, b->right);
}

bool mentions(const Dim& dim, std::string_view name) {
  return std::ranges::any_of(dim.terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const AtomRef& atom) { return atom_mentions(atom, name); });
  });
}

std::optional<Dim> stride_of(const Dim& dim, std::string_view name) {
  std::vector<Term> stride;
  for (const Term& term : dim.terms()) {
    Term rest{term.coefficient, {}};
    for (const AtomRef& atom : term.factors) {
      if (!atom_mentions(atom, name)) {
        rest.factors.push_back(atom);
      } else if (atom->kind != Kind::symbol) {
        return std::nullopt;
      }
    }
    const std::size_t power = term.factors.size() - rest.factors.size();
    if (power > 1) return std::nullopt;
    if (power == 1) stride.push_back(std::move(rest));
  }
  return Dim::from_terms(std::move(stride), 0);
}

std::string to_string(const Dim& dim) {
  std::string text;
  for (const Term& term : dim.terms()) {
    if (term.coefficient > 0 && !text.empty()) text += '+';
    if (term.coefficient == -1) text += '-';
    if (term.coefficient != 1 && term.coefficient != -1) text += fmt::format("{}*", term.coefficient);
    const bool alone = term.coefficient == 1 && term.factors.size() == 1;
    for (std::size_t i = 0; i < term.factors.size(); ++i) {
      text += (i == 0 ? "" : "*") + atom_text(*term.factors[i], alone);
    }
  }
  if (text.empty()) return std::to_string(dim.constant());
  return dim.constant() == 0 ? text : fmt::format("{}{:+}", text, dim.constant());
}

}  // namespace sinter
