// The op table: every op that a node can be.
#pragma once

#include "sinter/graph/ir/ops/composites.hpp"
#include "sinter/graph/ir/ops/elementwise.hpp"
#include "sinter/graph/ir/ops/movement.hpp"
#include "sinter/graph/ir/ops/reductions.hpp"
#include "sinter/graph/ir/ops/sources.hpp"

namespace sinter::ir {

using Op = std::variant<Input, Constant, Iota, DimValue, Elementwise, Cast, Reshape, Permute, Broadcast,
                        Slice, Concat, Gather, GatherElements, Reduce, MatMul, Softmax, LayerNorm, RmsNorm,
                        Gelu, Attention>;

// One op of each name, with default attributes.
std::vector<Op> all_ops();

std::string_view name_of(const Op& op);
// Pointers into `op`.
Attributes attributes_of(Op& op);
// Equal ops hash alike. Only a sample of a large constant is read.
std::size_t hash_of(const Op& op);

bool is_composite(const Op& op);
// Reshape, permute, broadcast or slice: each element is one of the only operand's, at a computed index.
bool is_view(const Op& op);

// These apply the op's own definition.
TensorType infer(const Op& op, Inference& in);
// For an op that is not a composite.
Tensor evaluate_primitive(const Op& op, const Evaluation& in);
// For a composite. What it builds holds no composite.
Value decompose(const Op& op, Builder& build, std::span<const Value> operands);
Dim flops(const Op& op, const Workload& work);

}  // namespace sinter::ir
