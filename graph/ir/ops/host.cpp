#include "sinter/graph/ir/ops/host.hpp"

#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {

TensorType HostCall::infer(Inference& in) const {
  in.expect_sizes(type.shape);
  return type;
}

Tensor HostCall::evaluate(const Evaluation& in) const {
  Tensor result = in.zeros();
  if (!function && result.size() == 0) return result;  // a tap that has been through graph text
  if (!function) fail(ErrorCode::unsupported, "graph text does not hold the function to call");
  std::vector<TensorView> operands;
  operands.reserve(in.operands.size());
  for (const Tensor& operand : in.operands) operands.push_back(operand.view());
  (*function)(operands, result.mutable_view());
  return result;
}

TensorType Truncate::infer(Inference& in) const {
  in.expect_operands(2);
  in.expect_axis(0);
  if (in[1] != TensorType{DType::i64, {}})
    in.fail(ErrorCode::type_mismatch, "the count must be an i64 scalar");
  if (!size.symbol_name()) in.fail(ErrorCode::invalid_argument, "the size must be a symbol");
  TensorType result = in[0];
  result.shape[0] = size;
  return result;
}

Tensor Truncate::evaluate(const Evaluation& in) {
  if (in.extents[0] > in[0].extents()[0])
    fail(ErrorCode::index_out_of_range, "cannot keep {} of {} entries", in.extents[0], in[0].extents()[0]);
  return copy_strided(in[0], in.extents, dense_strides(in[0].extents()));
}

}  // namespace sinter::ir
