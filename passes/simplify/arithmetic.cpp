// Identities of elementwise ops, casts and reductions. Without `fast_math`, each holds for NaN, the
// infinities and both zeros.
#include <cmath>

#include "sinter/passes/simplify/rules.hpp"

namespace sinter::passes {
namespace {

bool on_floats(const Node& node) { return is_float(node.type.dtype); }

// For an identity that holds for integers, but for floats only away from NaN, infinity or -0.
bool may_ignore_special_values(const Rewriter& rewrite, const Node& node) {
  return !on_floats(node) || rewrite.fast_math();
}

Value needs_fast_math(Rewriter& rewrite) { return rewrite.decline("it needs fast_math"); }

// The `x` of a commutative f(x, constant).
Value operand_beside(const Rewriter& rewrite, const Node& node, double constant) {
  for (const auto& [x, other] : both_orders(node)) {
    if (rewrite.scalar(other) == constant) return x;
  }
  return no_match;
}

// x + -0 -> x and x - 0 -> x. The other zero turns -0 into 0.
Value add_zero(Rewriter& rewrite, const Node& node) {
  const bool adds = node.is(Function::add);
  for (const auto& [x, other] : both_orders(node)) {
    if (const std::optional<double> zero = rewrite.scalar(other); zero == 0.0) {
      return std::signbit(*zero) == adds || may_ignore_special_values(rewrite, node)
                 ? x
                 : needs_fast_math(rewrite);
    }
    if (!adds) break;
  }
  return no_match;
}

// x * 1 -> x
Value multiply_by_one(Rewriter& rewrite, const Node& node) { return operand_beside(rewrite, node, 1); }

// x * 0 -> 0
Value multiply_by_zero(Rewriter& rewrite, const Node& node) {
  const Value x = operand_beside(rewrite, node, 0);
  if (x == no_match) return no_match;
  return may_ignore_special_values(rewrite, node) ? rewrite.scalar_like(x, 0) : needs_fast_math(rewrite);
}

// x / 1 -> x
Value divide_by_one(Rewriter& rewrite, const Node& node) {
  return rewrite.scalar(node.input(1)) == 1.0 ? node.input(0) : no_match;
}

// x / c -> x * (1 / c), which is exact where c is a power of two
Value divide_by_constant(Rewriter& rewrite, const Node& node) {
  const std::optional<double> divisor = rewrite.scalar(node.input(1));
  if (!divisor || !on_floats(node)) return no_match;
  int exponent = 0;
  if (std::abs(std::frexp(*divisor, &exponent)) != 0.5 && !rewrite.fast_math())
    return needs_fast_math(rewrite);
  const Tensor inverse = Tensor::scalar(node.type.dtype, 1 / *divisor);
  // A subnormal has lost bits, or may be flushed to zero.
  const double smallest_normal = node.type.dtype == DType::f16   ? 0x1p-14
                                 : node.type.dtype == DType::f64 ? 0x1p-1022
                                                                 : 0x1p-126;
  const double rounded = std::abs(inverse.as_double(0));
  if (!std::isfinite(rounded) || rounded < smallest_normal)
    return rewrite.decline("the inverse is out of range");
  return rewrite.mul(node.input(0), rewrite.constant(inverse));
}

// x % 1 -> 0, for integers
Value remainder_by_one(Rewriter& rewrite, const Node& node) {
  if (on_floats(node) || rewrite.scalar(node.input(1)) != 1.0) return no_match;
  return rewrite.scalar_like(node.input(0), 0);
}

// x - x -> 0 and x ^ x -> 0
Value cancel_self(Rewriter& rewrite, const Node& node) {
  if (node.input(0) != node.input(1)) return no_match;
  return may_ignore_special_values(rewrite, node) ? rewrite.scalar_like(node.input(0), 0)
                                                  : needs_fast_math(rewrite);
}

// min(x, x) -> x, and the same for max, & and |
Value combine_with_self(Rewriter&, const Node& node) {
  return node.input(0) == node.input(1) ? node.input(0) : no_match;
}

// max(x, -inf) -> x and min(x, inf) -> x
Value unbounded_clamp(Rewriter& rewrite, const Node& node) {
  return operand_beside(rewrite, node, node.is(Function::maximum) ? -HUGE_VAL : HUGE_VAL);
}

// x & 0 -> 0; x | 0 -> x; x ^ 0 -> x; and with every bit set, x & 1s -> x; x | 1s -> 1s; x ^ 1s -> ~x
Value constant_bits(Rewriter& rewrite, const Node& node) {
  const double ones = node.type.dtype == DType::boolean ? 1 : -1;
  for (const auto& [x, bits] : both_orders(node)) {
    if (rewrite.scalar(bits) == 0.0) return node.is(Function::bit_and) ? bits : x;
    if (rewrite.scalar(bits) != ones) continue;
    if (node.is(Function::bit_xor)) return rewrite.apply(Function::bit_not, {x});
    return node.is(Function::bit_and) ? x : bits;
  }
  return no_match;
}

// -(-x) -> x and ~(~x) -> x
Value double_negation(Rewriter& rewrite, const Node& outer) {
  const Node* inner = rewrite.producer(outer.input(0), outer.as<ir::Elementwise>()->function);
  return inner == nullptr ? no_match : inner->input(0);
}

// log(exp(x)) -> x and exp(log(x)) -> x
Value cancel_log_and_exp(Rewriter& rewrite, const Node& outer) {
  const Node* inner =
      rewrite.producer(outer.input(0), outer.is(Function::log) ? Function::exp : Function::log);
  if (inner == nullptr) return no_match;
  return rewrite.fast_math() ? inner->input(0) : needs_fast_math(rewrite);
}

// pow(x, n) -> 1, x, x * x or x * x * x, for n up to 3
Value small_power(Rewriter& rewrite, const Node& node) {
  const Value x = node.input(0);
  const std::optional<double> exponent = rewrite.scalar(node.input(1));
  if (exponent == 0.0) return rewrite.scalar_like(x, 1);
  if (exponent == 1.0) return x;
  if (exponent == 2.0) return rewrite.mul(x, x);
  if (exponent != 3.0) return no_match;
  if (is_half(node.type.dtype)) return rewrite.decline("a 16-bit cube would round twice");
  return rewrite.mul(rewrite.mul(x, x), x);
}

// True only if every element is NaN, +0 or above. It looks `depth` nodes deep.
bool is_never_negative(const Rewriter& rewrite, Value value, int depth) {
  if (const std::optional<double> constant = rewrite.scalar(value)) return !std::signbit(*constant);
  const Node& node = rewrite[value];
  if (!on_floats(node) || depth == 0) return false;
  if (node.is(Function::abs) || node.is(Function::exp) || node.is(Function::sigmoid)) return true;
  if (node.is(Function::mul) && node.input(0) == node.input(1)) return true;
  const bool keeps_sign = node.is(Function::add) || node.is(Function::mul) || node.is(Function::div) ||
                          node.is(ir::Reduction::sum) || node.is<ir::Cast>() || is_view(node.op);
  return keeps_sign && std::ranges::all_of(node.operands, [&](Value operand) {
           return is_never_negative(rewrite, operand, depth - 1);
         });
}

// pow(x, 0.5) -> sqrt(x), which differ at -0 and -inf
Value half_power(Rewriter& rewrite, const Node& node) {
  constexpr int variance_depth = 6;  // enough for cast(sum(cast(x * x)) / n) + epsilon
  if (rewrite.scalar(node.input(1)) != 0.5) return no_match;
  if (!rewrite.fast_math() && !is_never_negative(rewrite, node.input(0), variance_depth)) {
    return needs_fast_math(rewrite);
  }
  return rewrite.apply(Function::sqrt, {node.input(0)});
}

// where(true, a, b) -> a; where(false, a, b) -> b; where(c, a, a) -> a
Value known_choice(Rewriter& rewrite, const Node& node) {
  if (node.input(1) == node.input(2)) return node.input(1);
  const std::optional<double> condition = rewrite.scalar(node.input(0));
  return condition ? node.input(*condition != 0 ? 1 : 2) : no_match;
}

// where(~c, a, b) -> where(c, b, a)
Value negated_choice(Rewriter& rewrite, const Node& node) {
  const Node* negation = rewrite.producer(node.input(0), Function::bit_not);
  if (negation == nullptr) return no_match;
  return rewrite.apply(Function::where, {negation->input(0), node.input(2), node.input(1)});
}

// The bits of magnitude that `dtype` holds exactly.
int precision(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::bf16: return 8;
    case DType::f16: return 11;
    case DType::f32: return 24;
    case DType::f64: return 53;
    default: return 8 * size_of(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  }
}

bool holds_every_value(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (is_float(narrow)) return is_float(wide) && size_of(wide) > size_of(narrow);
  if (is_signed_integer(narrow) && is_unsigned_integer(wide)) return false;
  return precision(wide) >= precision(narrow);
}

// cast(x, the dtype of x) -> x
Value identity_cast(Rewriter& rewrite, const Node& node) {
  return rewrite.type(node.input(0)) == node.type ? node.input(0) : no_match;
}

// cast(cast(x, a), b) -> cast(x, b), where the first cast loses nothing
Value merge_casts(Rewriter& rewrite, const Node& outer) {
  const Node* inner = rewrite.producer<ir::Cast>(outer.input(0));
  if (inner == nullptr) return no_match;
  const DType from = rewrite.type(inner->input(0)).dtype;
  const DType to = outer.type.dtype;
  if (!holds_every_value(inner->type.dtype, from)) return rewrite.decline("the first cast loses values");
  if (!is_float(from) && on_floats(*inner) && is_integer(to) && !holds_every_value(to, from)) {
    return rewrite.decline("a float saturates where an integer wraps");
  }
  return rewrite.cast(inner->input(0), to);
}

// reduce(x) over axes of size 1 -> x, or the index 0. A sum starts from +0, which turns -0 into 0.
Value reduce_one_element(Rewriter& rewrite, const Node& node) {
  const Value x = node.input(0);
  if (rewrite.shape(x) != node.type.shape) return no_match;
  if (gives_index(node.as<ir::Reduce>()->reduction)) return rewrite.scalar_like(rewrite.root(), 0);
  return node.is(ir::Reduction::sum) ? rewrite.add(x, rewrite.scalar_like(x, 0)) : x;
}

}  // namespace

std::vector<Rule> arithmetic_rules() {
  return {
      {"add-zero", "add sub", add_zero},
      {"multiply-by-one", "mul", multiply_by_one},
      {"multiply-by-zero", "mul", multiply_by_zero},
      {"divide-by-one", "div", divide_by_one},
      {"divide-by-constant", "div", divide_by_constant},
      {"remainder-by-one", "mod rem", remainder_by_one},
      {"cancel-self", "sub xor", cancel_self},
      {"combine-with-self", "minimum maximum and or", combine_with_self},
      {"unbounded-clamp", "minimum maximum", unbounded_clamp},
      {"constant-bits", "and or xor", constant_bits},
      {"double-negation", "neg not", double_negation},
      {"cancel-log-and-exp", "log exp", cancel_log_and_exp},
      {"small-power", "pow", small_power},
      {"half-power", "pow", half_power},
      {"known-choice", "where", known_choice},
      {"negated-choice", "where", negated_choice},
      {"identity-cast", "cast", identity_cast},
      {"merge-casts", "cast", merge_casts},
      {"reduce-one-element", "sum prod max min argmax argmin", reduce_one_element},
  };
}

}  // namespace sinter::passes
