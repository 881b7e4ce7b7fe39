// GELU. Its two polynomials are expanded and compared by their coefficients, so any spelling of them matches.
#include <cmath>
#include <numbers>

#include "sinter/passes/recognize/product.hpp"
#include "sinter/passes/recognize/rules.hpp"

namespace sinter::passes {
namespace {

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

// The deepest spelling is c * (x + k * (x * (x * x))), with each constant in two parts.
constexpr int max_depth = 7;

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size() || product[i + j] != 0) return std::nullopt;
      product[i + j] = a[i] * b[j];
    }
  }
  return product;
}

// Like terms are refused, here and in `multiply`: they might cancel on paper but not in floating point.
std::optional<Cubic> add(Cubic a, const Cubic& b) {
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] != 0 && b[i] != 0) return std::nullopt;
    a[i] += b[i];
  }
  return a;
}

// `value` as a polynomial in `x`.
std::optional<Cubic> expand(const Rewriter& rewrite, Value value, Value x, int depth = 0) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> constant = rewrite.scalar(value)) {
    return std::isnormal(*constant) ? std::optional(Cubic{*constant}) : std::nullopt;
  }
  const Node& node = rewrite[value];
  const bool arithmetic =
      node.is(Function::add) || node.is(Function::mul) || node.is(Function::div) || node.is(Function::pow);
  if (!arithmetic || depth == max_depth) return std::nullopt;
  const std::optional<Cubic> a = expand(rewrite, node.input(0), x, depth + 1);
  const std::optional<Cubic> b = a ? expand(rewrite, node.input(1), x, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node.is(Function::add)) return add(*a, *b);
  if (node.is(Function::mul)) return multiply(*a, *b);
  const std::optional<double> constant = rewrite.scalar(node.input(1));
  if (!constant) return std::nullopt;
  if (node.is(Function::div)) return multiply(*a, {1 / *constant});
  const std::optional<Cubic> square = multiply(*a, *a);
  if (*constant == 2) return square;
  return square && *constant == 3 ? multiply(*square, *a) : std::nullopt;
}

// The largest relative error of rounding to `dtype`.
double unit_roundoff(DType dtype) {
  switch (dtype) {
    case DType::bf16: return 0x1p-8;
    case DType::f16: return 0x1p-11;
    case DType::f32: return 0x1p-24;
    default: return 0x1p-53;
  }
}

// Whether the argument of the `erf` or `tanh` node is GELU's, for `x`.
bool has_gelu_argument(const Rewriter& rewrite, const Node& curve, Value x) {
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr Cubic of_erf{0, 1 / std::numbers::sqrt2};
  constexpr Cubic of_tanh{0, slope, 0, slope * 0.044715};
  // A coefficient is a product of up to two rounded constants, and the expected one has been rounded too.
  const double tolerance = 4 * unit_roundoff(curve.type.dtype);
  const std::optional<Cubic> argument = expand(rewrite, curve.input(0), x);
  return argument && std::ranges::equal(*argument, curve.is(Function::erf) ? of_erf : of_tanh,
                                        [&](double a, double b) { return std::abs(a - b) <= tolerance * b; });
}

// height * (1 + curve), where `curve` is an `erf` or a `tanh`.
struct Step {
  Value curve;
  double height;
};

std::optional<Step> match_step(const Rewriter& rewrite, Value value) {
  const Node* sum = rewrite.producer(value, Function::add);
  if (sum == nullptr) return std::nullopt;
  for (const auto& [term, constant] : both_orders(*sum)) {
    const std::optional<double> height = rewrite.scalar(constant);
    if (!height) continue;
    const bool scaled = rewrite[term].is(Function::mul) || rewrite[term].is(Function::div);
    const Product product = scaled ? flatten_product(rewrite, rewrite[term]) : Product{.factors = {term}};
    if (product.coefficient != *height || product.factors.size() != 1 || !product.divisors.empty()) continue;
    const Value curve = product.factors.front();
    if (rewrite[curve].is(Function::erf) || rewrite[curve].is(Function::tanh)) return Step{curve, *height};
  }
  return std::nullopt;
}

}  // namespace

Value find_gelu(Rewriter& rewrite, const Node& node) {
  const Product product = flatten_product(rewrite, node);
  for (const Value factor : product.factors) {
    const std::optional<Step> step = match_step(rewrite, factor);
    if (!step || product.coefficient * step->height != 0.5) continue;
    const Node& curve = rewrite[step->curve];
    for (const Value x : product.factors) {
      if (!has_gelu_argument(rewrite, curve, x)) continue;
      if (!rewrite.used_once(factor) || !rewrite.used_once(step->curve)) {
        return rewrite.decline("an intermediate has another use");
      }
      Product rest = product;
      take(rest.factors, factor);
      take(rest.factors, x);
      return multiply_out(rewrite, rewrite.make(ir::Gelu{curve.is(Function::tanh)}, {x}), rest);
    }
  }
  return no_match;
}

}  // namespace sinter::passes
