// Ops that ask for gradients, or say how they flow. None is ever run: `differentiate`, in
// graph/gradient/differentiate.hpp, replaces them all by ordinary nodes.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

// What marks the ops of this file.
struct Request {
  static Attributes attributes() { return {}; }
  bool operator==(const Request&) const = default;
};

// Its operand, with no gradient flowing back.
struct Detach : Request {
  static std::string_view name() { return "detach"; }
  static TensorType infer(Inference& in);
  bool operator==(const Detach&) const = default;
};

// (y, seed): a sweep that takes `seed`, as the gradient of y, back through the graph. The result is no
// tensor, only a name for that sweep.
struct Backward : Request {
  static std::string_view name() { return "backward"; }
  static TensorType infer(Inference& in);
  bool operator==(const Backward&) const = default;
};

// (sweep, x): the gradient that reaches x.
struct Gradient : Request {
  static std::string_view name() { return "gradient"; }
  static TensorType infer(Inference& in);
  bool operator==(const Gradient&) const = default;
};

// (sweep, x, gradient): the same sweep, going on from x with this gradient instead of its own.
struct ReplaceGradient : Request {
  static std::string_view name() { return "replace_gradient"; }
  static TensorType infer(Inference& in);
  bool operator==(const ReplaceGradient&) const = default;
};

// (y): stands for the gradient that reaches the CustomGradient of y.
struct Upstream : Request {
  static std::string_view name() { return "upstream"; }
  static TensorType infer(Inference& in);
  bool operator==(const Upstream&) const = default;
};

// (upstream, x0, gradient0, x1, gradient1, ...): the value y of `upstream y`. A sweep that reaches it copies
// the nodes between the upstream and each gradient, with its own gradient in the upstream's place, and sends
// the results to the xs. Nothing flows into y.
struct CustomGradient : Request {
  static std::string_view name() { return "custom_gradient"; }
  static TensorType infer(Inference& in);
  bool operator==(const CustomGradient&) const = default;
};

}  // namespace sinter::ir
