// Attention: two matmuls round a softmax, with any scales, biases and masks on the scores between them.
#include <cmath>
#include <numeric>

#include "sinter/passes/recognize/rules.hpp"

namespace sinter::passes {
namespace {

// A fill this low swallows any score that is added to it, so filling and adding agree.
constexpr double highest_fill = -1e30;
// Steps between the first matmul and the softmax. Exporters use up to six.
constexpr int max_steps = 8;

// One node on the way from q kT to the softmax.
struct Step {
  Value value;
  int scores;  // which operand continues towards q kT
};

// x * c or x / c, for a scalar c
struct Scaled {
  Value x;
  double factor;
};

std::optional<Scaled> match_scaled(const Rewriter& rewrite, Value value) {
  const Node& node = rewrite[value];
  if (node.is(Function::div)) {
    if (const std::optional<double> c = rewrite.scalar(node.input(1))) return Scaled{node.input(0), 1 / *c};
  } else if (node.is(Function::mul)) {
    for (const auto& [x, constant] : both_orders(node)) {
      if (const std::optional<double> c = rewrite.scalar(constant)) return Scaled{x, *c};
    }
  }
  return std::nullopt;
}

// `value` without its scalar factors, which go into `scale`.
Value unscaled(const Rewriter& rewrite, Value value, double& scale) {
  for (int i = 0; i < max_steps; ++i) {
    const std::optional<Scaled> scaled = match_scaled(rewrite, value);
    if (!scaled || !rewrite.used_once(value) || rewrite.type(scaled->x) != rewrite.type(value)) break;
    scale *= scaled->factor;
    value = scaled->x;
  }
  return value;
}

bool same_matrix(const Shape& a, const Shape& b) {
  return a.size() >= 2 && b.size() >= 2 && std::equal(a.end() - 2, a.end(), b.end() - 2);
}

// A reshape of the leading axes alone, such as [batch,heads,m,n] to [batch*heads,m,n].
bool is_regrouping(const Rewriter& rewrite, const Node& node) {
  return node.is<ir::Reshape>() && same_matrix(node.type.shape, rewrite.shape(node.input(0)));
}

// The operands of `value` that may be the scores.
std::vector<int> score_operands(const Rewriter& rewrite, Value value) {
  const Node& node = rewrite[value];
  if (node.is(Function::add)) return {0, 1};
  if (node.is(Function::sub) || is_regrouping(rewrite, node)) return {0};
  if (const std::optional<Scaled> scaled = match_scaled(rewrite, value))
    return {scaled->x == node.input(0) ? 0 : 1};
  if (node.is(Function::where)) {
    for (const int kept : {1, 2}) {
      if (rewrite.scalar(node.input(3 - kept)).value_or(0) <= highest_fill) return {kept};
    }
  }
  return {};
}

// The matmul that the scores `value` come from. `steps` gains the nodes on the way, innermost first.
Value find_product(const Rewriter& rewrite, Value value, std::vector<Step>& steps, int depth = 0) {
  if (rewrite[value].is_plain_matmul()) return value;
  if (depth == max_steps) return no_match;
  for (const int scores : score_operands(rewrite, value)) {
    const Value operand = rewrite[value].input(scores);
    // A bias may add leading axes, but attention cannot stretch one query or key into many.
    if (!same_matrix(rewrite.shape(operand), rewrite.shape(value))) continue;
    const Value product = find_product(rewrite, operand, steps, depth + 1);
    if (product == no_match) continue;
    steps.push_back({value, scores});
    return product;
  }
  return no_match;
}

// The scores as q kT * scale + bias.
struct Scores {
  double scale = 1;
  Value bias = no_match;
};

std::optional<Scores> combine(Rewriter& rewrite, const std::vector<Step>& steps) {
  Scores scores;
  Value& bias = scores.bias;
  bool filled = false;
  for (const Step& step : steps) {
    const Node& node = rewrite[step.value];
    if (node.is<ir::Reshape>()) continue;
    std::vector<Value> operands = node.operands;
    if (const std::optional<Scaled> scaled = match_scaled(rewrite, step.value)) {
      if (filled) return std::nullopt;
      scores.scale *= scaled->factor;
      if (bias == no_match) continue;
    } else if (bias == no_match && node.is(Function::add)) {
      bias = node.input(1 - step.scores);
      continue;
    }
    // The step does to the bias what it did to the scores.
    filled = filled || node.is(Function::where);
    operands[step.scores] = bias == no_match ? rewrite.scalar_like(step.value, 0) : bias;
    bias = rewrite.make(node.op, operands);
  }
  return scores;
}

// Where leading axes are regrouped on the way, attention must run in the one grouping that the biases use.
// Gives the shape of the scores in that grouping.
std::optional<Shape> common_grouping(const Rewriter& rewrite, const std::vector<Step>& steps) {
  std::optional<Shape> grouping;
  for (const Step& step : steps) {
    const Node& node = rewrite[step.value];
    if (node.is<ir::Reshape>()) continue;
    if (rewrite.type(node.input(step.scores)) != node.type) return std::nullopt;
    if (!grouping && match_scaled(rewrite, step.value)) continue;
    if (grouping && *grouping != node.type.shape) return std::nullopt;
    grouping = node.type.shape;
  }
  return grouping ? grouping : Shape{};
}

// The matrices `x`, stretched to the leading axes of `from` and then given those of `to`.
Value regroup(Rewriter& rewrite, Value x, Shape from, Shape to) {
  for (Shape* shape : {&from, &to}) std::copy_n(rewrite.shape(x).end() - 2, 2, shape->end() - 2);
  return rewrite.reshape(rewrite.broadcast(x, from), to);
}

// k from kT, as one permute at most.
Value keys_of(Rewriter& rewrite, Value transposed, double& scale) {
  Value source = unscaled(rewrite, transposed, scale);
  std::vector<int> axes(rewrite.type(source).rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (const auto* permute = rewrite[source].as<ir::Permute>();
      permute != nullptr && rewrite.used_once(source)) {
    axes = permute->axes;
    source = unscaled(rewrite, rewrite[source].input(0), scale);
  }
  std::swap(axes.end()[-1], axes.end()[-2]);
  return rewrite.permute(source, axes);
}

// The `x` of where(x != x, 0, x), which PyTorch's exporters put after the softmax for the sake of a query
// that may see no key. Nothing else may use `x` or the comparison.
Value unguarded(const Rewriter& rewrite, Value value) {
  const Node* choice = rewrite.producer(value, Function::where);
  if (choice == nullptr || rewrite.scalar(choice->input(1)) != 0.0) return no_match;
  const Value x = choice->input(2);
  const Node* test = rewrite.producer(choice->input(0), Function::not_equal);
  const bool matches = test != nullptr && test->input(0) == x && test->input(1) == x &&
                       rewrite.type(x) == choice->type && rewrite.used_once(choice->input(0)) &&
                       rewrite.uses(x).size() == 3;
  return matches ? x : no_match;
}

// The way back from the weights of the values to their softmax.
struct Weights {
  const Node* softmax = nullptr;
  bool regrouped = false;
  bool guarded = false;
  bool shared = false;
};

Weights trace_weights(const Rewriter& rewrite, Value value) {
  Weights weights{.shared = !rewrite.used_once(value)};
  for (int i = 0; i < max_steps; ++i) {
    if (const Value x = unguarded(rewrite, value); x != no_match) {
      weights.guarded = true;
      value = x;
    } else if (is_regrouping(rewrite, rewrite[value])) {
      weights.regrouped = true;
      value = rewrite[value].input(0);
      weights.shared = weights.shared || !rewrite.used_once(value);
    } else {
      break;
    }
  }
  weights.softmax = rewrite.producer<ir::Softmax>(value);
  return weights;
}

// Whether `value` is a choice between finite constants, as a mask that is filled with the lowest number is.
bool is_finite_mask(const Rewriter& rewrite, Value value) {
  const Node* choice = rewrite.producer(value, Function::where);
  return choice != nullptr && std::ranges::all_of(std::span(choice->operands).subspan(1), [&](Value fill) {
           return std::isfinite(rewrite.scalar(fill).value_or(HUGE_VAL));
         });
}

// With finite queries and keys, a softmax is NaN only along a row of the bias whose maximum is not finite.
Value zero_blind_queries(Rewriter& rewrite, Value attention, Value bias) {
  if (bias == no_match || is_finite_mask(rewrite, bias)) return attention;
  const int rank = rewrite.type(bias).rank();
  const Value peak = rank == 0 ? bias : rewrite.make(ir::Reduce{ir::Reduction::max, {rank - 1}}, {bias});
  const Value size = rewrite.apply(Function::abs, {peak});
  const Value sees = rewrite.apply(Function::less, {size, rewrite.scalar_like(bias, HUGE_VAL)});
  return rewrite.apply(Function::where, {sees, attention, rewrite.scalar_like(bias, 0)});
}

}  // namespace

Value find_attention(Rewriter& rewrite, const Node& node) {
  if (!node.is_plain_matmul()) return no_match;
  const Value weights = node.input(0);
  auto [softmax, regrouped, guarded, shared] = trace_weights(rewrite, weights);
  if (softmax == nullptr || softmax->as<ir::Softmax>()->axis != softmax->type.rank() - 1) return no_match;
  std::vector<Step> steps;
  const Value product = find_product(rewrite, softmax->input(0), steps);
  if (product == no_match) return no_match;

  shared = shared || !rewrite.used_once(product);
  for (const Step& step : steps) {
    shared = shared || !rewrite.used_once(step.value);
    regrouped = regrouped || rewrite[step.value].is<ir::Reshape>();
  }
  if (shared) return rewrite.decline("the scores have another use");
  std::optional<Scores> scores = combine(rewrite, steps);
  if (!scores) return rewrite.decline("the mask's fill is scaled");

  Value q = unscaled(rewrite, rewrite[product].input(0), scores->scale);
  Value k = keys_of(rewrite, rewrite[product].input(1), scores->scale);
  Value v = node.input(1);
  if (!std::isnormal(static_cast<float>(scores->scale))) return rewrite.decline("the scale is out of range");
  if (regrouped) {
    std::optional<Shape> grouping = common_grouping(rewrite, steps);
    if (!grouping ||
        !std::ranges::equal(ir::batch_of(node.type.shape), ir::batch_of(rewrite.shape(weights)))) {
      return rewrite.decline("no one grouping of the leading axes suits every operand");
    }
    if (grouping->empty()) grouping = node.type.shape;
    q = regroup(rewrite, q, rewrite.shape(product), *grouping);
    k = regroup(rewrite, k, rewrite.shape(product), *grouping);
    v = regroup(rewrite, v, node.type.shape, *grouping);
  }
  std::vector<Value> operands{q, k, v};
  if (scores->bias != no_match) operands.push_back(scores->bias);
  Value result = rewrite.make(ir::Attention{scores->scale}, operands);
  if (guarded) result = zero_blind_queries(rewrite, result, scores->bias);
  return regrouped ? rewrite.reshape(result, node.type.shape) : result;
}

}  // namespace sinter::passes
