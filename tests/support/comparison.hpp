// The one comparison of computed tensors with what the numerics admit.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/types/state.hpp"
#include "sinter/tests/support/bounds/bound.hpp"

namespace sinter::test {

struct Comparison {
  std::int64_t elements = 0;
  // Elements that prove little or nothing. Either they are not compared, because a comparison, rounding, cast
  // or index that they depend on falls inside a bound, or their own bound has grown too wide to tell much.
  std::int64_t skipped = 0;
  // Empty if all agree; otherwise a line for each of the first few faults.
  std::string faults;

  bool agrees() const { return faults.empty(); }
  double skipped_share() const;
  Comparison& operator+=(const Comparison& other);
};

// The results of a run, followed by what it has left in the state that the graph updates.
std::vector<Tensor> with_updates(std::vector<Tensor> results, const ir::Graph& graph, const State& state);

// The outputs that one run of a graph may give from its initial state: its results, then its updates.
class Expectation {
 public:
  // The reference evaluator's outputs, with the bound that an error analysis of the graph gives each element.
  // Exact ops on exact inputs get no slack: infinities, NaN and the sign of zero must all match.
  // Gradients get some, and need not be infinite or NaN where the reference evaluator's are.
  Expectation(const ir::Graph& graph, std::span<const Tensor> inputs);
  // Values worked out by hand. Finite floats may be off by `tolerance`.
  explicit Expectation(std::span<const Tensor> values, double tolerance = 0);

  Comparison compare(std::span<const Tensor> outputs) const;

 private:
  std::vector<std::string> names_;
  std::vector<Bounded> outputs_;
};

}  // namespace sinter::test
