#include "sinter/graph/ir/ops/requests.hpp"

namespace sinter::ir {
namespace {

void expect_differentiable(const Inference& in, std::size_t slot) {
  if (!is_float(in[slot].dtype)) in.fail(ErrorCode::type_mismatch, "only floats have gradients");
}

// That the operand after `slot` can be its gradient.
void expect_gradient_after(Inference& in, std::size_t slot) {
  expect_differentiable(in, slot);
  if (in[slot].dtype != in[slot + 1].dtype)
    in.fail(ErrorCode::type_mismatch, "a gradient must have its tensor's dtype");
  in.expect_shape(in[slot + 1].shape, in[slot].shape, "a gradient must have its tensor's shape");
}

}  // namespace

TensorType Detach::infer(Inference& in) {
  in.expect_operands(1);
  return in[0];
}

TensorType Backward::infer(Inference& in) {
  in.expect_operands(2);
  expect_gradient_after(in, 0);
  return {DType::boolean, {}};
}

TensorType Gradient::infer(Inference& in) {
  in.expect_operands(2);
  expect_differentiable(in, 1);
  return in[1];
}

TensorType ReplaceGradient::infer(Inference& in) {
  in.expect_operands(3);
  expect_gradient_after(in, 1);
  return in[0];
}

TensorType Upstream::infer(Inference& in) {
  in.expect_operands(1);
  expect_differentiable(in, 0);
  return in[0];
}

TensorType CustomGradient::infer(Inference& in) {
  if (in.operands().size() % 2 == 0)
    in.fail(ErrorCode::invalid_argument, "takes an upstream, then pairs of a tensor and its gradient");
  for (std::size_t slot = 1; slot < in.operands().size(); slot += 2) expect_gradient_after(in, slot);
  return in[0];
}

}  // namespace sinter::ir
