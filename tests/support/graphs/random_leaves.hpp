// The sizes, inputs, state and constants that a random graph is built on.
#pragma once

#include "sinter/graph/graph.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {

class RandomLeaves {
 public:
  RandomLeaves(Graph& graph, Random& random);

  // Mostly small; sometimes 0, 1, near the edge of a vector or a tile, or symbolic.
  Dim dim();
  Shape shape(int rank);
  // Whether a tensor of this shape is small enough, in every run, for the error analysis to be quick.
  bool fits(const Shape& shape) const;

  // From now on no value is special.
  void keep_finite() { special_ = false; }

  // An input or state.
  GraphTensor variable(const Shape& shape, DType dtype);
  // One of those, or a constant.
  GraphTensor any(const Shape& shape, DType dtype);
  // Valid indices, some of them negative, into an axis of `extent`, which is never 0.
  GraphTensor indices(const Shape& shape, const Dim& extent);

  const std::vector<GraphTensor>& state() const { return state_; }
  // The inputs of each run.
  std::vector<std::vector<Tensor>> runs() const;

 private:
  using Filler = std::function<Tensor(const Extents& extents, const Bindings& bindings)>;

  struct Run {
    Bindings bindings;
    std::vector<Tensor> inputs;
  };

  GraphTensor input(const Shape& shape, DType dtype);
  GraphTensor make_input(const Shape& shape, DType dtype, const Filler& fill);
  Tensor values(DType dtype, const Extents& extents);
  std::int64_t size();
  Dim symbol();

  Graph& graph_;
  Random& random_;
  bool symbolic_;
  bool special_;  // whether values include NaN, infinities, zeros, subnormals and extremes
  bool stateful_;
  std::vector<Run> runs_;
  std::vector<GraphTensor> state_;
};

}  // namespace sinter::test
