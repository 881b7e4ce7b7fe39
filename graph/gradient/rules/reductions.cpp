// Gradients of reductions, scans, softmax and the matrix product. None divides by an operand, so zeros are
// safe.
#include "sinter/graph/gradient/rules/rules.hpp"

namespace sinter::gradient {
namespace {

using ir::Reduction;
using ir::ScanKind;

// Each element takes the place of the next one in a scan's direction, and `fill` that of the first.
GraphTensor delay(const GraphTensor& x, int axis, bool reverse, double fill) {
  const Dim& length = x.shape()[axis];
  const GraphTensor padded =
      make(ir::Pad{axis, reverse ? 0 : 1, length + 1}, {x, x.graph().scalar(fill, x.dtype())});
  return make(ir::Slice{axis, reverse ? 1 : 0, length}, {padded});
}

// For each element, the product of the others of its line: those before it times those after.
GraphTensor product_of_others(const GraphTensor& x, int axis) {
  const auto one_side = [&](bool reverse) {
    return delay(make(ir::Scan{ScanKind::prod, axis, reverse}, {x}), axis, reverse, 1);
  };
  const GraphTensor before = one_side(false);
  return before * one_side(true);
}

// A product over several axes is one over each in turn.
GraphTensor product_gradient(const ir::Reduce& op, const Step& step) {
  GraphTensor gradient = step.g;
  GraphTensor partial = step.x();
  for (const int axis : op.axes) {
    gradient = gradient * product_of_others(partial, axis);
    partial = prod(partial, axis, true);
  }
  return gradient;
}

bool is_transposed(const GraphTensor& x) {
  const GraphState& state = GraphState::of(x);
  const auto* permute = state.graph[state.value_of(x, {})].as<ir::Permute>();
  return permute != nullptr && permute->axes.end()[-2] == x.rank() - 1;
}

GraphTensor as_matrix(const GraphTensor& x) {
  return reshape(x, {element_count(std::span(x.shape()).first(x.rank() - 1)), x.shape().back()});
}

}  // namespace

Contribution rule(const ir::Reduce& op, const Step& step) {
  if (op.reduction == Reduction::sum) return broadcast_to(step.g, step.x().shape());
  if (op.reduction == Reduction::prod) return product_gradient(op, step);
  // Ties share the gradient evenly. A NaN result came from the NaNs.
  const GraphTensor wins = equal(step.x(), step.y) | not_equal(step.x(), step.x());
  const GraphTensor count = sum(cast(wins, arithmetic_dtype(step.y.dtype())), op.axes, true);
  return where(wins, cast(cast(step.g, count.dtype()) / count, step.g.dtype()), 0);
}

// All three are h[i] = a[i] * h[i-1] + b[i]. The gradient that reaches h obeys the same recurrence backwards.
Contribution rule(const ir::Scan& op, const Step& step) {
  if (op.kind == ScanKind::sum) return make(ir::Scan{ScanKind::sum, op.axis, !op.reverse}, {step.g});
  GraphTensor total = make(ir::Scan{ScanKind::linear, op.axis, !op.reverse},
                           {delay(step[0], op.axis, !op.reverse, 0), step.g});
  if (step.slot == 1) return total;
  return total * delay(step.y, op.axis, op.reverse, op.kind == ScanKind::prod ? 1 : 0);
}

// A transposed operand's gradient is built transposed, so that the two permutes cancel.
GraphTensor matmul_gradient(const GraphTensor& a, const GraphTensor& b, const GraphTensor& g,
                            std::size_t slot) {
  if (slot == 0)
    return sum_to(is_transposed(a) ? transpose(matmul(b, transpose(g))) : matmul(g, transpose(b)), a.shape());
  // A matrix that serves a whole batch gets one deep product, not a product for each entry and their sum.
  const GraphTensor left = b.rank() == 2 ? as_matrix(a) : a;
  const GraphTensor right = b.rank() == 2 ? as_matrix(g) : g;
  return sum_to(is_transposed(b) ? transpose(matmul(transpose(right), left)) : matmul(transpose(left), right),
                b.shape());
}

Contribution rule(const ir::MatMul& op, const Step& step) {
  if (!op.to) return matmul_gradient(step[0], step[1], step.g, step.slot);
  return cast(matmul_gradient(cast(step[0], *op.to), cast(step[1], *op.to), step.g, step.slot),
              step[step.slot].dtype());
}

Contribution rule(const ir::Softmax& op, const Step& step) {
  return step.y * (step.g - sum(step.g * step.y, op.axis, true));
}

Contribution rule(const ir::LogSoftmax& op, const Step& step) {
  const GraphTensor total = sum(step.g, op.axis, true);
  return step.g - exp(step.y) * total;
}

}  // namespace sinter::gradient
