#include "sinter/graph/ir/ops/composites.hpp"

#include <numbers>
#include <numeric>

#include "sinter/graph/ir/builder.hpp"

namespace sinter::ir {
namespace {

TensorType same_float_type(Inference& in) {
  in.expect_operands(1);
  in.expect_float();
  return in[0];
}

TensorType infer_along(Inference& in, int axis) {
  TensorType type = same_float_type(in);
  in.expect_axis(axis);
  return type;
}

Value widen(Builder& build, Value x) { return build.cast(x, arithmetic_dtype(build.type(x).dtype)); }

Value narrow_like(Builder& build, Value x, Value model) { return build.cast(x, build.type(model).dtype); }

std::vector<int> axes_from(int first, int rank) {
  std::vector<int> axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// One division a row, not one an element.
Value divide_rows(Builder& build, Value x, Value divisor) {
  return build.mul(x, build.div(build.scalar_like(x, 1), divisor));
}

Value divide_by_rms(Builder& build, Value x, int axis, double epsilon) {
  const Value power = build.mean(build.mul(x, x), axes_from(axis, build.type(x).rank()));
  return divide_rows(build, x,
                     build.apply(Function::sqrt, {build.add(power, build.scalar_like(x, epsilon))}));
}

Value softmax_along(Builder& build, Value x, int axis) {
  const Value weights = build.apply(Function::exp, {build.sub(x, build.reduce(Reduction::max, x, {axis}))});
  return divide_rows(build, weights, build.reduce(Reduction::sum, weights, {axis}));
}

}  // namespace

TensorType Softmax::infer(Inference& in) const { return infer_along(in, axis); }

Value Softmax::decompose(Builder& build, std::span<const Value> operands) const {
  return narrow_like(build, softmax_along(build, widen(build, operands[0]), axis), operands[0]);
}

TensorType LogSoftmax::infer(Inference& in) const { return infer_along(in, axis); }

Value LogSoftmax::decompose(Builder& build, std::span<const Value> operands) const {
  const Value x = widen(build, operands[0]);
  const Value shifted = build.sub(x, build.reduce(Reduction::max, x, {axis}));
  const Value total = build.reduce(Reduction::sum, build.apply(Function::exp, {shifted}), {axis});
  return narrow_like(build, build.sub(shifted, build.apply(Function::log, {total})), operands[0]);
}

TensorType LayerNorm::infer(Inference& in) const { return infer_along(in, axis); }

// The variance comes from the centred values: mean(x*x) - mean(x)^2 cancels to noise when the mean is large.
Value LayerNorm::decompose(Builder& build, std::span<const Value> operands) const {
  const Value x = widen(build, operands[0]);
  const Value centred = build.sub(x, build.mean(x, axes_from(axis, build.type(x).rank())));
  return narrow_like(build, divide_by_rms(build, centred, axis, epsilon), operands[0]);
}

TensorType RmsNorm::infer(Inference& in) const { return infer_along(in, axis); }

Value RmsNorm::decompose(Builder& build, std::span<const Value> operands) const {
  return narrow_like(build, divide_by_rms(build, widen(build, operands[0]), axis, epsilon), operands[0]);
}

TensorType Gelu::infer(Inference& in) { return same_float_type(in); }

Value Gelu::decompose(Builder& build, std::span<const Value> operands) const {
  const Value x = widen(build, operands[0]);
  const auto times = [&](Value value, double factor) {
    return build.mul(value, build.scalar_like(x, factor));
  };
  const auto plus = [&](Value value, double term) { return build.add(value, build.scalar_like(x, term)); };
  Value step{};
  if (approximate) {
    constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

    step = build.apply(Function::tanh, {build.mul(x, plus(times(build.mul(x, x), slope * cubic), slope))});
  } else {
    step = build.apply(Function::erf, {times(x, 1 / std::numbers::sqrt2)});
  }
  return narrow_like(build, build.mul(x, plus(times(step, 0.5), 0.5)), operands[0]);
}

TensorType Attention::infer(Inference& in) {
  in.expect_operands(3, 4);
  in.expect_float();
  if (std::min({in[0].rank(), in[1].rank(), in[2].rank()}) < 2) {
    in.fail(ErrorCode::shape_mismatch, "queries, keys and values need at least two axes");
  }
  const Shape& q = in[0].shape;
  const Shape& k = in[1].shape;
  const Shape& v = in[2].shape;
  in.unify(q.back(), k.back(), "queries and keys differ in depth");
  in.unify(k.end()[-2], v.end()[-2], "keys and values differ in number");
  Shape shape = in.broadcast(in.broadcast(batch_of(q), batch_of(k)), batch_of(v));
  if (in.operands().size() == 4) {
    Shape bias = in[3].shape;
    if (bias.size() < 2) bias.insert(bias.begin(), 2 - bias.size(), 1);
    if (bias.end()[-2] != 1) in.unify(bias.end()[-2], q.end()[-2], "the bias does not match the queries");
    if (bias.back() != 1) in.unify(bias.back(), k.end()[-2], "the bias does not match the keys");
    shape = in.broadcast(shape, batch_of(bias));
  }
  shape.insert(shape.end(), {q.end()[-2], v.back()});
  return {in[0].dtype, std::move(shape)};
}

Value Attention::decompose(Builder& build, std::span<const Value> operands) const {
  const Value q = widen(build, operands[0]);
  const Value keys = build.transpose(widen(build, operands[1]));
  const Value products = build.matmul(q, keys);
  Value scores = build.mul(products, build.scalar_like(q, scale));
  if (operands.size() == 4) scores = build.add(scores, widen(build, operands[3]));
  const Value weights = softmax_along(build, scores, build.type(scores).rank() - 1);
  return narrow_like(build, build.matmul(weights, widen(build, operands[2])), operands[0]);
}

Dim Attention::flops(const Workload& work) {
  const Shape& result = work.result.shape;
  const Dim scores =
      element_count(std::span(result).first(result.size() - 1)) * work.operands[1].shape.end()[-2];
  return scores * (2 * work.operands[0].shape.back() + 2 * result.back() + 6);
}

}  // namespace sinter::ir
