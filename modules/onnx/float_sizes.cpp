#include "sinter/modules/onnx/float_sizes.hpp"

#include <bit>
#include <cmath>

namespace sinter::onnx {
namespace {

using ir::Function;

// Exporters' formulas have a handful of steps.
constexpr int most_steps = 6;
// A factor such as 1.5 or 0.125 has few bits, which leaves the rest of an f32's 24 to the size.
constexpr std::int64_t finest_fraction = 64;
constexpr double largest_constant = 1 << 20;

struct Fraction {
  Dim numerator;
  Dim denominator = 1;  // never negative

  // Otherwise the float has been rounded, though never as far as the next whole number.
  bool is_exact() const {
    return denominator.is_static() && denominator.value() <= finest_fraction &&
           std::has_single_bit(static_cast<std::uint64_t>(denominator.value()));
  }
};

std::optional<Fraction> to_fraction(const Known& known) {
  if (const auto* dims = std::get_if<std::vector<Dim>>(&known)) return Fraction{dims->front()};
  const double number = std::get<Tensor>(known).as_double(0);
  for (std::int64_t denominator = 1; denominator <= finest_fraction; denominator *= 2) {
    const double scaled = number * static_cast<double>(denominator);
    if (std::abs(scaled) <= largest_constant && scaled == std::trunc(scaled))
      return Fraction{static_cast<std::int64_t>(scaled), denominator};
  }
  return std::nullopt;
}

std::optional<Fraction> combine(Function function, const Fraction& a, const Fraction& b) {
  if (!a.is_exact() || !b.is_exact()) return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const Dim common = a.denominator * b.denominator;
  switch (function) {
    case Function::add: return Fraction{left + right, common};
    case Function::sub: return Fraction{left - right, common};
    case Function::mul: return Fraction{a.numerator * b.numerator, common};
    case Function::div:
      return right != 0 && provably_at_most(0, right) ? std::optional(Fraction{left, right}) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Fraction> fraction_of(const ir::Graph& graph, ir::Value value, const KnownLookup& lookup,
                                    int steps) {
  const ir::Node& node = graph[value];
  const bool wide_float = is_float(node.type.dtype) && !is_half(node.type.dtype);
  if (!wide_float || element_count(node.type.shape) != 1) return std::nullopt;
  if (const Known* known = lookup(value)) return to_fraction(*known);
  if (node.is<ir::Reshape>() || node.is<ir::Cast>())
    return steps == 0 ? std::nullopt : fraction_of(graph, node.input(0), lookup, steps - 1);
  const auto* elementwise = node.as<ir::Elementwise>();
  if (steps == 0 || elementwise == nullptr || node.operands.size() != 2) return std::nullopt;
  const std::optional<Fraction> a = fraction_of(graph, node.input(0), lookup, steps - 1);
  const std::optional<Fraction> b = a ? fraction_of(graph, node.input(1), lookup, steps - 1) : std::nullopt;
  if (!b) return std::nullopt;
  std::optional<Fraction> result = combine(elementwise->function, *a, *b);
  return result && is_manageable(result->numerator) ? result : std::nullopt;
}

}  // namespace

std::optional<Dim> round_float_size(const ir::Graph& graph, const ir::Node& node, const KnownLookup& lookup) {
  const auto* elementwise = node.as<ir::Elementwise>();
  const bool down = elementwise != nullptr && elementwise->function == Function::floor;
  const bool up = elementwise != nullptr && elementwise->function == Function::ceil;
  if (!down && !up && !(node.is<ir::Cast>() && is_integer(node.type.dtype))) return std::nullopt;
  if (std::get_if<Tensor>(lookup(node.input(0))) != nullptr) return std::nullopt;
  try {
    const std::optional<Fraction> x = fraction_of(graph, node.input(0), lookup, most_steps);
    if (!x) return std::nullopt;
    if (down) return x->numerator / x->denominator;
    if (up) return ceil_div(x->numerator, x->denominator);
    return max(x->numerator, 0) / x->denominator - max(-x->numerator, 0) / x->denominator;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::shape_mismatch) throw;
    return std::nullopt;  // a Dim overflowed
  }
}

}  // namespace sinter::onnx
