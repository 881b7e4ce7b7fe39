// Gradients, as ordinary tensors of the same graph. `backward`, `detach` and hooks are members of
// GraphTensor.
#pragma once

#include "sinter/graph/ops.hpp"

namespace sinter {

// The gradients of `y` with respect to `xs`, which may be any float tensors. `gradient` is y's own, by
// default all ones, which gives those of its sum. An x that y does not depend on gets zeros.
std::vector<GraphTensor> grad(const GraphTensor& y, const std::vector<GraphTensor>& xs,
                              const std::optional<GraphTensor>& gradient = {},
                              Location location = Location::current());
// The same for one x. A braced list, even of one, means the other form.
template <std::same_as<GraphTensor> X>
GraphTensor grad(const GraphTensor& y, const X& x, const std::optional<GraphTensor>& gradient = {},
                 Location location = Location::current()) {
  return grad(y, std::vector{x}, gradient, location).front();
}

// While one exists, no gradient flows through the ops that are built in the graph, and in-place ops may
// change leaves.
class NoGrad {
 public:
  explicit NoGrad(const Graph& graph);
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  std::shared_ptr<GraphState> state_;
};

// One use of a function, as its backward sees it.
struct BackwardCall {
  std::vector<GraphTensor> inputs;
  GraphTensor output;
  GraphTensor gradient;  // of the output
};

// The gradient of each input, in their order. It is empty for one that gets none.
using InputGradients = std::vector<std::optional<GraphTensor>>;

// A function whose gradient is given instead of derived. Both parts are called at once, each time that it is
// applied, and build graph ops; `host_call` lets either run C++.
struct CustomFunction {
  std::function<GraphTensor(const std::vector<GraphTensor>& inputs)> forward;
  std::function<InputGradients(const BackwardCall& call)> backward;

  GraphTensor operator()(const std::vector<GraphTensor>& inputs,
                         Location location = Location::current()) const;
};

}  // namespace sinter
