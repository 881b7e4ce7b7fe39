// Convolution. Channels come last in the IR, whatever layout the user's tensors have.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

// (x, weight): the cross-correlation of x [batch, space..., channels] with the weight
// [kernel..., channels / groups, features], which gives [batch, space..., features]. Each list has one entry
// for each spatial axis. `before` and `after` count the zeros around x.
struct Conv {
  std::vector<int> strides;
  std::vector<int> dilations;
  Shape before;
  Shape after;
  int groups = 1;

  static std::string_view name() { return "conv"; }
  Attributes attributes() {
    return {{"strides", &strides},
            {"dilations", &dilations},
            {"before", &before},
            {"after", &after},
            {"groups", &groups}};
  }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  static Dim flops(const Workload& work);
  bool operator==(const Conv&) const = default;
};

}  // namespace sinter::ir
