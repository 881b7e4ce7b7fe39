// Matrix products, determinants and softmax.
#include <cmath>

#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Each row of a determinant adds a step of elimination to the graph.
constexpr std::int64_t largest_determinant = 32;

Results import_matmul(Call& call) { return stretching_matmul(call.input(0), call.input(1)); }

GraphTensor scaled(const GraphTensor& x, double factor) {
  if (!is_float(x.dtype()) && factor != std::trunc(factor)) refuse("a fractional factor on integers");
  return factor == 1 ? x : x * factor;
}

// Whether broadcasting against `c` is certain to make `product` larger.
bool enlarges(const Shape& c, const Shape& product) {
  const auto fits = [](const Dim& own, const Dim& size) { return size != 1 || own == 1 || !own.is_static(); };
  return c.size() > product.size() || !std::equal(c.rbegin(), c.rend(), product.rbegin(), fits);
}

Results import_gemm(Call& call) {
  GraphTensor a = call.input(0);
  GraphTensor b = call.input(1);
  if (b.rank() != 2 || (call.opset() < 29 && a.rank() != 2))
    reject("{} and {} are not both matrices", a.type(), b.type());
  if (call.flag("transA")) a = transpose(a);
  if (call.flag("transB")) b = transpose(b);
  const DType dtype = a.dtype();
  const double alpha = call.real("alpha").value_or(1);
  // A 16-bit product may overflow where its multiple does not.
  const auto operand = [&](const GraphTensor& x) {
    if (x.dtype() != dtype) reject("the inputs are {} and {}", dtype, x.dtype());
    return alpha == 1 ? x : widened(x);
  };
  const GraphTensor product = scaled(matmul(operand(a), operand(b)), alpha);
  const double beta = call.real("beta").value_or(1);
  const std::optional<GraphTensor> c = call.optional_input(2);
  if (!c || beta == 0) return cast(product, dtype);
  if (enlarges(c->shape(), product.shape())) reject("{} does not stretch to {}", c->type(), product.type());
  return cast(product + scaled(operand(ready_to_stretch(*c, product.shape())), beta), dtype);
}

Results import_einsum(Call& call) {
  const std::optional<std::string_view> equation = call.string("equation");
  if (!equation) reject("the attribute equation is missing");
  std::string packed(*equation);
  std::erase(packed, ' ');  // which may even split an arrow
  return einsum(packed, call.inputs());
}

// Gaussian elimination. Each step swaps the row that starts with the largest number to the top.
Results import_determinant(Call& call) {
  GraphTensor rest = widened(call.input(0));
  if (rest.rank() < 2) reject("{} is not a matrix", rest.type());
  const Dim size = rest.dim(-1).is_static() ? rest.dim(-1) : rest.dim(-2);
  if (!size.is_static() || size.value() > largest_determinant)
    refuse("matrices that may have more than {} rows", largest_determinant);
  const Shape batch(rest.shape().begin(), rest.shape().end() - 2);
  const auto batch_of = [&](const Dim& rows, const Dim& columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  rest = reshape(rest, batch_of(size, size));
  GraphTensor product = ones(call.graph(), batch_of(1, 1), rest.dtype());
  for (std::int64_t rows = size.value(); rows > 0; --rows) {
    const GraphTensor best = argmax(abs(slice(rest, -1, {0, 1})), -2, true);
    const GraphTensor top = gather_elements(rest, broadcast_to(best, batch_of(1, rows)), -2);
    const GraphTensor pivot = slice(top, -1, {0, 1});
    product = product * where(equal(best, 0), pivot, -pivot);
    const GraphTensor is_best = equal(unsqueeze(call.graph().iota(rows), 1), best);
    const GraphTensor below = slice(where(is_best, slice(rest, -2, {0, 1}), rest), -2, {1});
    const GraphTensor factors = slice(below, -1, {0, 1}) / where(equal(pivot, 0), 1, pivot);
    rest = slice(below - factors * top, -1, {1});
  }
  return cast(reshape(product, batch), call.input(0).dtype());
}

GraphTensor hardmax(const GraphTensor& x, int axis, Location location) {
  if (x.dim(axis) == 0) return x;
  Shape along(x.rank() - axis, 1);
  along.front() = x.dim(axis);
  return cast(equal(reshape(x.graph().iota(x.dim(axis)), along), argmax(x, axis, true, location)), x.dtype());
}

// Before opset 13, all the axes from `axis` on count as one.
template <GraphTensor (*function)(const GraphTensor&, int, Location)>
Results import_softmax(Call& call) {
  const GraphTensor x = call.input(0);
  const int axis = to_axis(call.integer("axis").value_or(call.opset() < 13 ? 1 : -1), x.rank());
  if (call.opset() >= 13) return function(x, axis, Location::current());
  Shape merged(x.shape().begin(), x.shape().begin() + axis);
  merged.push_back(element_count(std::span(x.shape()).subspan(axis)));
  return reshape(function(reshape(x, merged), axis, Location::current()), x.shape());
}

constexpr auto table = std::to_array<Operator>({
    {"MatMul", 1, import_matmul},
    {"Gemm", 7, import_gemm, "On integers, alpha and beta must be whole."},
    {"Einsum", 12, import_einsum},
    {"Det", 11, import_determinant, "At most 32 rows."},
    {"Softmax", 1, import_softmax<softmax>},
    {"LogSoftmax", 1, import_softmax<log_softmax>},
    {"Hardmax", 1, import_softmax<hardmax>},
});

}  // namespace

std::span<const Operator> layer_operators() { return table; }

}  // namespace sinter::onnx
