// Softmax and the norms: a tensor divided by a statistic of its rows.
#include "sinter/passes/recognize/product.hpp"
#include "sinter/passes/recognize/rules.hpp"

namespace sinter::passes {
namespace {

constexpr std::string_view shared_intermediate = "an intermediate has another use";

bool all_used_once(const Rewriter& rewrite, std::span<const Value> values) {
  return std::ranges::all_of(values, [&](Value value) { return rewrite.used_once(value); });
}

// The mean of `of` over the axes from `axis` on.
struct Mean {
  Value of = no_match;
  int axis = 0;
  std::vector<Value> steps;  // the nodes that compute it
};

// Whether `value` is `count`, exactly as its dtype rounds it.
bool is_count(const Rewriter& rewrite, Value value, const Dim& count) {
  if (count.is_static()) {
    return rewrite.scalar(value) == Tensor::scalar(rewrite.type(value).dtype, count.value()).as_double(0);
  }
  const Node* cast = rewrite.producer<ir::Cast>(value);
  const auto* size = cast == nullptr ? nullptr : rewrite[cast->input(0)].as<ir::DimValue>();
  return size != nullptr && size->dim == count;
}

bool is_inverse_count(const Rewriter& rewrite, Value value, const Dim& count) {
  return count.is_static() &&
         rewrite.scalar(value) == Tensor::scalar(rewrite.type(value).dtype, 1.0 / count.value()).as_double(0);
}

// sum(x) / n or sum(x) * (1 / n), over trailing axes. A 16-bit mean that is cast back from f32 is no match:
// that cast must round, and a composite would skip it.
std::optional<Mean> match_mean(const Rewriter& rewrite, Value value) {
  const Node& node = rewrite[value];
  const bool divides = node.is(Function::div);
  if (!divides && !node.is(Function::mul)) return std::nullopt;
  for (const auto& [total, scale] : both_orders(node)) {
    const Node* sum = rewrite.producer(total, ir::Reduction::sum);
    if (sum == nullptr || sum->type != node.type || (divides && total != node.input(0))) continue;
    const std::vector<int>& axes = sum->as<ir::Reduce>()->axes;
    if (axes.empty() || axes.front() + std::ssize(axes) != sum->type.rank()) continue;
    const Dim count = element_count(std::span(rewrite.shape(sum->input(0))).subspan(axes.front()));
    if (divides ? is_count(rewrite, scale, count) : is_inverse_count(rewrite, scale, count)) {
      return Mean{sum->input(0), axes.front(), {value, total}};
    }
  }
  return std::nullopt;
}

// The `x` of pow(x, exponent).
Value base_of_power(const Rewriter& rewrite, Value value, double exponent) {
  const Node* power = rewrite.producer(value, Function::pow);
  const bool matches = power != nullptr && rewrite.scalar(power->input(1)) == exponent &&
                       rewrite.type(power->input(0)) == power->type;
  return matches ? power->input(0) : no_match;
}

Value base_of_square(const Rewriter& rewrite, Value value) {
  const Node* product = rewrite.producer(value, Function::mul);
  if (product != nullptr && product->input(0) == product->input(1)) return product->input(0);
  return base_of_power(rewrite, value, 2);
}

// rms_norm(x) times `rest`, if `root`, which `rest` was divided by, is the square root of `power`, and that
// is mean(x * x) + epsilon for a factor `x` of `rest`.
Value replace_rms(Rewriter& rewrite, Product rest, Value root, Value power) {
  std::vector<Value> steps{root, power};
  double epsilon = 0;
  if (const Node* sum = rewrite.producer(power, Function::add)) {
    for (const auto& [term, constant] : both_orders(*sum)) {
      if (!rewrite.scalar(constant)) continue;
      epsilon = *rewrite.scalar(constant);
      power = term;
    }
  }
  const std::optional<Mean> mean = match_mean(rewrite, power);
  const Value x = mean ? base_of_square(rewrite, mean->of) : no_match;
  if (x == no_match || !take(rest.factors, x)) return no_match;
  if (!all_used_once(rewrite, steps) || !all_used_once(rewrite, mean->steps)) {
    return rewrite.decline(shared_intermediate);
  }
  return multiply_out(rewrite, rewrite.make(ir::RmsNorm{mean->axis, epsilon}, {x}), rest);
}

// The `x` of x - max(x).
Value before_shift(const Rewriter& rewrite, Value value, const std::vector<int>& axes) {
  const Node* shift = rewrite.producer(value, Function::sub);
  const Node* peak = shift == nullptr ? nullptr : rewrite.producer(shift->input(1), ir::Reduction::max);
  const bool matches =
      peak != nullptr && peak->input(0) == shift->input(0) && peak->as<ir::Reduce>()->axes == axes;
  return matches ? shift->input(0) : no_match;
}

}  // namespace

Value find_softmax(Rewriter& rewrite, const Node& node) {
  const Product product = flatten_product(rewrite, node);
  if (product.coefficient != 1) return no_match;
  for (const Value total : product.divisors) {
    const Node* sum = rewrite.producer(total, ir::Reduction::sum);
    const Node* weights = sum == nullptr ? nullptr : rewrite.producer(sum->input(0), Function::exp);
    Product rest = product;
    if (weights == nullptr || !take(rest.factors, sum->input(0))) continue;
    take(rest.divisors, total);
    const std::vector<int>& axes = sum->as<ir::Reduce>()->axes;
    if (axes.size() != 1) continue;
    Value x = before_shift(rewrite, weights->input(0), axes);
    if (x == no_match) {
      if (!rewrite.fast_math()) return rewrite.decline("without the maximum taken off, it needs fast_math");
      x = weights->input(0);
    }
    if (!rewrite.used_once(total) || rewrite.uses(sum->input(0)).size() != 2) {
      return rewrite.decline(shared_intermediate);
    }
    return multiply_out(rewrite, rewrite.make(ir::Softmax{axes.front()}, {x}), rest);
  }
  return no_match;
}

Value find_rms_norm(Rewriter& rewrite, const Node& node) {
  if (!is_float(node.type.dtype)) return no_match;
  const Product product = flatten_product(rewrite, node);
  if (product.coefficient != 1) return no_match;
  for (const bool divides : {true, false}) {
    for (const Value root : divides ? product.divisors : product.factors) {
      const bool square_root = divides && rewrite[root].is(Function::sqrt);
      const Value power =
          square_root ? rewrite[root].input(0) : base_of_power(rewrite, root, divides ? 0.5 : -0.5);
      if (power == no_match) continue;
      Product rest = product;
      take(divides ? rest.divisors : rest.factors, root);
      if (const Value result = replace_rms(rewrite, rest, root, power); result != no_match) return result;
    }
  }
  return no_match;
}

Value find_layer_norm(Rewriter& rewrite, const Node& node) {
  const ir::RmsNorm& norm = *node.as<ir::RmsNorm>();
  const Node* centred = rewrite.producer(node.input(0), Function::sub);
  if (centred == nullptr) return no_match;
  const Value x = centred->input(0);
  const std::optional<Mean> mean = match_mean(rewrite, centred->input(1));
  if (!mean || mean->of != x || mean->axis != norm.axis) return no_match;
  if (!rewrite.used_once(node.input(0)) || !all_used_once(rewrite, mean->steps)) {
    return rewrite.decline(shared_intermediate);
  }
  return rewrite.make(ir::LayerNorm{norm.axis, norm.epsilon}, {x});
}

}  // namespace sinter::passes
