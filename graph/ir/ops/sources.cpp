#include "sinter/graph/ir/ops/sources.hpp"

#include <numeric>

namespace sinter::ir {

TensorType Input::infer(Inference& in) const {
  in.expect_operands(0);
  in.expect_sizes(type.shape);
  if (pinned && pinned->type() != type)
    in.fail(ErrorCode::type_mismatch, "the pinned value has another type");
  return type;
}

Tensor Input::evaluate(const Evaluation&) {
  throw Error(ErrorCode::internal, "an input is bound by the run, not evaluated");
}

TensorType Constant::infer(Inference& in) const {
  in.expect_operands(0);
  return value.type();
}

TensorType Iota::infer(Inference& in) const {
  in.expect_operands(0);
  in.expect_sizes({length});
  return {DType::i64, {length}};
}

Tensor Iota::evaluate(const Evaluation& in) {
  Tensor result = in.zeros();
  const std::span<std::int64_t> values = result.mutable_data<std::int64_t>();
  std::iota(values.begin(), values.end(), std::int64_t{0});
  return result;
}

TensorType DimValue::infer(Inference& in) {
  in.expect_operands(0);
  return {DType::i64, {}};
}

Tensor DimValue::evaluate(const Evaluation& in) const {
  return Tensor::of<std::int64_t>({}, {dim.evaluate(in.bindings)});
}

}  // namespace sinter::ir
