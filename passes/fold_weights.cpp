// Weight folding: moves work on the result of a matmul or a convolution into its constant operands.
#include <cmath>

#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/passes/pass.hpp"
#include "sinter/passes/precision/byte_products.hpp"

namespace sinter::passes {
namespace {

// product + bias, or `product` alone
struct Affine {
  Value product = no_match;  // a matmul or a convolution
  Value bias = no_match;     // a constant
};

// Both give a column of their result for each column of their weight.
bool is_product(const Node& node) { return node.is_plain_matmul() || node.is<ir::Conv>(); }

std::optional<Affine> match_affine(const Rewriter& rewrite, Value value) {
  const Node& node = rewrite[value];
  if (is_product(node)) return Affine{value};
  if (!node.is(Function::add)) return std::nullopt;
  for (const auto& [product, bias] : both_orders(node)) {
    if (is_product(rewrite[product]) && rewrite.used_once(product) && rewrite.tensor(bias) != nullptr) {
      return Affine{product, bias};
    }
  }
  return std::nullopt;
}

// Whether `value` is a constant with one element, or with one for each column of `matrix`.
bool is_per_column(const Rewriter& rewrite, Value value, Value matrix) {
  const Tensor* tensor = rewrite.tensor(value);
  if (tensor == nullptr) return false;
  return tensor->size() == 1 ||
         (tensor->size() == tensor->extents().back() && rewrite.shape(matrix).back() == tensor->size());
}

// Multiplies or divides each column of `values` by its factor. False if a result leaves the normal range.
template <typename T>
bool scale_columns(std::span<T> values, std::span<const T> factors, bool divide) {
  for (std::size_t start = 0; start < values.size(); start += factors.size()) {
    for (std::size_t column = 0; column < factors.size(); ++column) {
      T& value = values[start + column];
      const T scaled = divide ? value / factors[column] : value * factors[column];
      const bool lost = std::isinf(scaled) ? !std::isinf(value)
                                           : !std::isnormal(scaled) && std::abs(scaled) < std::abs(value);
      if (lost) return false;
      value = scaled;
    }
  }
  return true;
}

// A scaled copy, stretched along its last axis if `factors` needs that.
std::optional<Tensor> scaled(const Tensor& tensor, const Tensor& factors, bool divide) {
  Extents extents = tensor.rank() == 0 ? Extents{1} : tensor.extents();
  if (extents.back() == 1) extents.back() = factors.size();
  Tensor result = ir::broadcast_to(tensor, extents);
  const bool in_range = tensor.dtype() == DType::f32
                            ? scale_columns(result.mutable_data<float>(), factors.data<float>(), divide)
                            : scale_columns(result.mutable_data<double>(), factors.data<double>(), divide);
  return in_range ? std::optional(result) : std::nullopt;
}

Value fold_scale_into(Rewriter& rewrite, const Affine& affine, const Tensor& factors, bool divide) {
  const Node& product = rewrite[affine.product];
  if (is_half(factors.dtype())) return rewrite.decline("a 16-bit weight would lose precision");
  if (!rewrite.used_once(product.input(1))) return rewrite.decline("the weight is shared");
  for (std::int64_t i = 0; i < factors.size(); ++i) {
    const double factor = factors.as_double(i);
    if (factor == 0 || !std::isfinite(factor)) return rewrite.decline("a factor is zero or not finite");
  }
  const bool biased = affine.bias != no_match;
  const std::optional<Tensor> weight = scaled(*rewrite.tensor(product.input(1)), factors, divide);
  const std::optional<Tensor> bias =
      biased ? scaled(*rewrite.tensor(affine.bias), factors, divide) : std::nullopt;
  if (!weight || (biased && !bias)) return rewrite.decline("a product would overflow or go subnormal");
  const Value result = rewrite.make(product.op, {product.input(0), rewrite.constant(*weight)});
  return biased ? rewrite.add(result, rewrite.constant(*bias)) : result;
}

// (matmul(x, W) + b) * s -> matmul(x, W * s) + b * s, and the same for a division
Value fold_scale(Rewriter& rewrite, const Node& node) {
  if (!is_float(node.type.dtype)) return no_match;
  const bool divide = node.is(Function::div);
  for (const auto& [value, factors] : both_orders(node)) {
    const std::optional<Affine> affine = match_affine(rewrite, value);
    if (!affine || (divide && value != node.input(0))) continue;
    const Value weight = rewrite[affine->product].input(1);
    if (rewrite.tensor(weight) == nullptr || !is_per_column(rewrite, factors, weight)) continue;
    if (!rewrite.used_once(value)) return rewrite.decline("the unscaled result has another use");
    return fold_scale_into(rewrite, *affine, *rewrite.tensor(factors), divide);
  }
  return no_match;
}

bool is_finite(const Tensor& tensor) {
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (!std::isfinite(tensor.as_double(i))) return false;
  }
  return true;
}

// matmul(x, w) - b -> matmul(x, w) + -b, which is exact and which the other rules take
Value negate_bias(Rewriter& rewrite, const Node& node) {
  const Value product = node.input(0);
  if (!is_float(node.type.dtype) || !is_product(rewrite[product]) || !rewrite.used_once(product) ||
      !is_per_column(rewrite, node.input(1), product)) {
    return no_match;
  }
  return rewrite.add(product, rewrite.fold(ir::Elementwise{Function::neg}, {node.input(1)}));
}

// (matmul(x, w) + a) ± b -> matmul(x, w) + (a ± b)
Value merge_biases(Rewriter& rewrite, const Node& node) {
  for (const auto& [value, second] : both_orders(node)) {
    const std::optional<Affine> affine = match_affine(rewrite, value);
    if (!affine || affine->bias == no_match || (node.is(Function::sub) && value != node.input(0))) continue;
    if (!rewrite.used_once(value) || !is_per_column(rewrite, second, value)) continue;
    if (!is_per_column(rewrite, affine->bias, value)) continue;
    if (is_half(node.type.dtype)) return rewrite.decline("a 16-bit bias would lose precision");
    const Value bias = rewrite.fold(node.op, {affine->bias, second});
    if (!is_finite(*rewrite.tensor(bias))) return rewrite.decline("the sum is not finite");
    return rewrite.add(affine->product, bias);
  }
  return no_match;
}

// A matmul by a constant matrix, with its bias if that is per column.
struct Projection {
  Value weight;
  Value bias;
  Value result;
};

std::optional<Projection> match_projection(const Rewriter& rewrite, Value product) {
  if (product == Use::output || !rewrite[product].is_plain_matmul()) return std::nullopt;
  const Node* matmul = &rewrite[product];
  const Tensor* weight = rewrite.tensor(matmul->input(1));
  if (weight == nullptr || weight->rank() != 2 || matmul->input(0) == matmul->input(1)) return std::nullopt;
  const Value user = rewrite.uses(product).front().user;
  const std::optional<Affine> affine = user == Use::output ? std::nullopt : match_affine(rewrite, user);
  if (affine && affine->product == product && is_per_column(rewrite, affine->bias, product)) {
    return Projection{matmul->input(1), affine->bias, user};
  }
  return Projection{matmul->input(1), no_match, product};
}

// Elementwise work joins its own matmul's kernel, but not through a slice; and a slice that is an output is a
// copy. These users read through a slice at no cost.
bool suits_a_slice(const Rewriter& rewrite, Value result) {
  return std::ranges::all_of(rewrite.uses(result), [&](const Use& use) {
    if (use.user == Use::output) return false;
    const Node& user = rewrite[use.user];
    return is_view(user.op) || user.is<ir::Attention>() || user.is<ir::MatMul>();
  });
}

// One element for each column. Adding -0 changes nothing, so that stands for a missing bias.
Value bias_row(Rewriter& rewrite, const Projection& projection) {
  const Tensor& weight = *rewrite.tensor(projection.weight);
  const Tensor bias =
      projection.bias == no_match ? Tensor::scalar(weight.dtype(), -0.0) : *rewrite.tensor(projection.bias);
  return rewrite.constant(ir::broadcast_to(bias.reshape({bias.size()}), {weight.extents().back()}));
}

// matmul(x, [A B ...]) + [a b ...]
Value project_together(Rewriter& rewrite, Value x, const std::vector<Projection>& siblings) {
  std::vector<Value> weights;
  std::vector<Value> biases;
  for (const Projection& sibling : siblings) {
    weights.push_back(sibling.weight);
    biases.push_back(bias_row(rewrite, sibling));
  }
  const Value product = rewrite.make(ir::MatMul{}, {x, rewrite.fold(ir::Concat{1}, weights)});
  const bool biased =
      std::ranges::any_of(siblings, [](const Projection& each) { return each.bias != no_match; });
  return biased ? rewrite.add(product, rewrite.fold(ir::Concat{0}, biases)) : product;
}

// matmul(x, A) + a, matmul(x, B) + b -> slices of matmul(x, [A B]) + [a b]
Value merge_siblings(Rewriter& rewrite, const Node&) {
  const std::optional<Affine> affine = match_affine(rewrite, rewrite.root());
  const std::optional<Projection> own = affine ? match_projection(rewrite, affine->product) : std::nullopt;
  if (!own || own->result != rewrite.root() || !suits_a_slice(rewrite, own->result)) return no_match;
  const Value x = rewrite[affine->product].input(0);
  std::vector<Projection> siblings;
  for (const Use& use : rewrite.uses(x)) {
    const std::optional<Projection> sibling =
        use.index == 0 ? match_projection(rewrite, use.user) : std::nullopt;
    if (sibling && suits_a_slice(rewrite, sibling->result)) siblings.push_back(*sibling);
  }
  if (siblings.size() < 2) return no_match;
  std::ranges::sort(siblings, {}, &Projection::result);

  const Value merged = project_together(rewrite, x, siblings);
  Value replacement = no_match;
  Dim start = 0;
  for (const Projection& sibling : siblings) {
    const Dim& columns = rewrite.shape(sibling.weight).back();
    const Value part = rewrite.make(ir::Slice{rewrite.type(merged).rank() - 1, start, columns}, {merged});
    start = start + columns;
    if (sibling.result == rewrite.root()) {
      replacement = part;
    } else {
      rewrite.also_replace(sibling.result, part);
    }
  }
  return replacement;
}

}  // namespace

Pass fold_weights() {
  const std::vector<Rule> each_matmul = {
      {"fold-scale", "mul div", fold_scale},
      {"negate-bias", "sub", negate_bias},
      {"merge-biases", "add sub", merge_biases},
  };
  // Afterwards, since a scale that is still there rules its matmul out.
  const std::vector<Rule> across_matmuls = {{"merge-siblings", "matmul add", merge_siblings}};
  // Last, since the other rules leave its matmuls alone.
  const std::vector<Rule> of_integers = {{"multiply-bytes", "matmul", multiply_bytes}};
  return {"fold-weights",
          "folds scales and biases into weights, and merges sibling matmuls",
          {each_matmul, across_matmuls, of_integers}};
}

}  // namespace sinter::passes
