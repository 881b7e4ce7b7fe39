// A running error analysis: interval arithmetic through a graph, widened by just what the numerics allow.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/tests/support/bounds/bound.hpp"

namespace sinter::test {

// The graph's results for `inputs`, and then its updates, from its initial state.
std::vector<Bounded> analyse(const ir::Graph& graph, std::span<const Tensor> inputs);

// One primitive node in one run.
struct Step {
  const ir::Node& node;
  std::vector<const Bounded*> operands;
  const Tensor& result;  // the reference evaluator's
  const Bindings& bindings;
  bool after_matmul = false;      // whether a matmul leads to the node
  bool after_nan_matmul = false;  // and whether one that has a NaN in its result does

  const Bounded& operator[](std::size_t index) const { return *operands[index]; }
  // The node's op on other operands, giving `dtype`.
  Tensor apply(std::span<const Tensor> others, DType dtype) const {
    return evaluate_primitive(node.op, {others, dtype, result.extents(), bindings});
  }
};

// The rules: each gives a bound for every element of the step's result.
std::vector<Bound> bound_elementwise(const Step& step);
std::vector<Bound> bound_cast(const Step& step);
std::vector<Bound> bound_reduction(const Step& step);
std::vector<Bound> bound_scan(const Step& step);
std::vector<Bound> bound_argsort(const Step& step);
std::vector<Bound> bound_scatter(const Step& step);
// For any op that sums `terms` products of its two operands' elements.
std::vector<Bound> bound_matmul(const Step& step, std::int64_t terms);
std::vector<Bound> bound_convolution(const Step& step);

// The operand's bounds, stretched to `extents`.
std::vector<Bound> broadcast_bounds(const Bounded& operand, const Extents& extents);

}  // namespace sinter::test
