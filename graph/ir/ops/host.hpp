// Ops for which a run stops to let the host do something.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

// Calls a user's function on its operands. It is never folded. Graph text keeps the type but not the
// function.
struct HostCall {
  TensorType type;
  std::shared_ptr<const HostFunction> function;

  static std::string_view name() { return "host_call"; }
  Attributes attributes() { return {{"", &type}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const HostCall&) const = default;
};

// (data, count): the first `count` entries along axis 0. This defines the symbol `size`, whose value in a run
// is that of the i64 scalar `count`, and at most the axis's. A count beyond that fails the run.
struct Truncate {
  Dim size;

  static std::string_view name() { return "truncate"; }
  Attributes attributes() { return {{"size", &size}}; }
  TensorType infer(Inference& in) const;
  // With `size` already bound.
  static Tensor evaluate(const Evaluation& in);
  bool operator==(const Truncate&) const = default;
};

}  // namespace sinter::ir
