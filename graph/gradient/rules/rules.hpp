// Each op's gradient rule: one overload of `rule`, written with the ordinary ops.
#pragma once

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"

namespace sinter::gradient {

// A node whose gradient is known, and the operand to pass it to.
struct Step {
  const ir::Node& node;
  std::span<const GraphTensor> operands;
  GraphTensor y;  // the node's value
  GraphTensor g;  // its gradient
  std::size_t slot;

  const GraphTensor& x() const { return operands[slot]; }
  const GraphTensor& operator[](std::size_t index) const { return operands[index]; }
};

// Empty where the gradient is zero.
using Contribution = std::optional<GraphTensor>;

// A composite without one is differentiated through its decomposition.
bool has_rule(const ir::Op& op);
// Throws for an op that has none.
Contribution apply_rule(const Step& step);

Contribution rule(const ir::Elementwise& op, const Step& step);
Contribution rule(const ir::Cast& op, const Step& step);
Contribution rule(const ir::Gelu& op, const Step& step);

Contribution rule(const ir::Reshape& op, const Step& step);
Contribution rule(const ir::Permute& op, const Step& step);
Contribution rule(const ir::Broadcast& op, const Step& step);
Contribution rule(const ir::Slice& op, const Step& step);
Contribution rule(const ir::Pad& op, const Step& step);
Contribution rule(const ir::Concat& op, const Step& step);
Contribution rule(const ir::Truncate& op, const Step& step);
Contribution rule(const ir::Gather& op, const Step& step);
Contribution rule(const ir::GatherElements& op, const Step& step);
Contribution rule(const ir::Scatter& op, const Step& step);

Contribution rule(const ir::Reduce& op, const Step& step);
Contribution rule(const ir::Scan& op, const Step& step);
Contribution rule(const ir::MatMul& op, const Step& step);
Contribution rule(const ir::Softmax& op, const Step& step);
Contribution rule(const ir::LogSoftmax& op, const Step& step);

Contribution rule(const ir::Windows& op, const Step& step);
Contribution rule(const ir::Conv& op, const Step& step);

// For rules, whose nodes cite the forward node and not a line.
inline GraphTensor make(ir::Op op, const std::vector<GraphTensor>& operands) {
  return make_op(std::move(op), operands, {});
}

// The gradient of `a` or `b`, by `slot`, where `g` is that of their matrix product.
GraphTensor matmul_gradient(const GraphTensor& a, const GraphTensor& b, const GraphTensor& g,
                            std::size_t slot);

}  // namespace sinter::gradient
