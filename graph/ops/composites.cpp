// Softmax, the norms, GELU and attention.
#include <cmath>

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

template <typename Norm>
GraphTensor normalize(const GraphTensor& x, const NormOptions& options, Location location) {
  const int axis = resolve_axis(Norm::name(), x, options.axis, x.rank(), location);
  GraphTensor result = make_op(Norm{axis, options.epsilon}, {x}, location);
  if (options.weight) result = Operand(result, location) * *options.weight;
  if (options.bias) result = Operand(result, location) + *options.bias;
  return result;
}

// `bias` (or 0) where `visible` holds, and minus infinity elsewhere.
GraphTensor hide_unless(const GraphTensor& visible, const std::optional<GraphTensor>& bias, DType dtype,
                        Location location) {
  const GraphTensor kept =
      bias ? *bias : GraphState::of(visible).make(ir::Constant{Tensor::scalar(dtype, 0)}, {}, location);
  return where(visible, Operand(kept, location), -HUGE_VAL);
}

}  // namespace

GraphTensor softmax(const GraphTensor& x, int axis, Location location) {
  return make_op(ir::Softmax{resolve_axis("softmax", x, axis, x.rank(), location)}, {x}, location);
}

GraphTensor log_softmax(const GraphTensor& x, int axis, Location location) {
  return make_op(ir::LogSoftmax{resolve_axis("log_softmax", x, axis, x.rank(), location)}, {x}, location);
}

GraphTensor layer_norm(const GraphTensor& x, const NormOptions& options, Location location) {
  return normalize<ir::LayerNorm>(x, options, location);
}

GraphTensor rms_norm(const GraphTensor& x, const NormOptions& options, Location location) {
  return normalize<ir::RmsNorm>(x, options, location);
}

GraphTensor gelu(const GraphTensor& x, const GeluOptions& options, Location location) {
  return make_op(ir::Gelu{options.approximate}, {x}, location);
}

GraphTensor attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                      const AttentionOptions& options, Location location) {
  GraphState& state = GraphState::of(q);
  const Dim depth = q.dim(-1, location);
  if (!options.scale && !depth.is_static()) {
    fail(ErrorCode::invalid_argument, "attention: the depth of {} is symbolic ({}). Give a scale", q.type(),
         state.place(location));
  }
  std::optional<GraphTensor> bias = options.mask;
  if (bias && bias->dtype() == DType::boolean) bias = hide_unless(*bias, std::nullopt, q.dtype(), location);
  if (options.causal) {
    const GraphTensor query = unsqueeze(state.make(ir::Iota{q.dim(-2, location)}, {}, location), 1, location);
    const GraphTensor key = state.make(ir::Iota{k.dim(-2, location)}, {}, location);
    bias = hide_unless(Operand(key, location) <= query, bias, q.dtype(), location);
  }
  std::vector<GraphTensor> operands{q, k, v};
  if (bias) operands.push_back(*bias);
  const double scale = options.scale ? *options.scale : 1 / std::sqrt(std::max<double>(depth.value(), 1));
  return make_op(ir::Attention{scale}, operands, location);
}

}  // namespace sinter
