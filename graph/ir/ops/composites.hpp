// Named ops that carry their decomposition, which is their reference semantics and their default lowering.
// All take floats, and compute 16-bit ones in f32.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

struct Softmax {
  int axis = 0;

  static std::string_view name() { return "softmax"; }
  Attributes attributes() { return {{"axis", &axis}}; }
  TensorType infer(Inference& in) const;
  Value decompose(Builder& build, std::span<const Value> operands) const;
  static Dim flops(const Workload& work) { return 5 * element_count(work.result.shape); }
  bool operator==(const Softmax&) const = default;
};

// log(softmax(x)), which stays finite where the softmax is 0.
struct LogSoftmax {
  int axis = 0;

  static std::string_view name() { return "log_softmax"; }
  Attributes attributes() { return {{"axis", &axis}}; }
  TensorType infer(Inference& in) const;
  Value decompose(Builder& build, std::span<const Value> operands) const;
  static Dim flops(const Workload& work) { return 5 * element_count(work.result.shape); }
  bool operator==(const LogSoftmax&) const = default;
};

// (x - mean) / sqrt(variance + epsilon) over the axes from `axis` on. A weight and a bias are ordinary nodes
// after it.
struct LayerNorm {
  int axis = 0;
  double epsilon = 0;

  static std::string_view name() { return "layer_norm"; }
  Attributes attributes() { return {{"axis", &axis}, {"epsilon", &epsilon}}; }
  TensorType infer(Inference& in) const;
  Value decompose(Builder& build, std::span<const Value> operands) const;
  static Dim flops(const Workload& work) { return 5 * element_count(work.result.shape); }
  bool operator==(const LayerNorm&) const = default;
};

// x / sqrt(mean(x * x) + epsilon) over the axes from `axis` on.
struct RmsNorm {
  int axis = 0;
  double epsilon = 0;

  static std::string_view name() { return "rms_norm"; }
  Attributes attributes() { return {{"axis", &axis}, {"epsilon", &epsilon}}; }
  TensorType infer(Inference& in) const;
  Value decompose(Builder& build, std::span<const Value> operands) const;
  static Dim flops(const Workload& work) { return 3 * element_count(work.result.shape); }
  bool operator==(const RmsNorm&) const = default;
};

// x * (1 + erf(x / sqrt(2))) / 2, or its usual approximation by tanh.
struct Gelu {
  static constexpr double cubic = 0.044715;  // the approximation's coefficient of x^3

  bool approximate = false;

  static std::string_view name() { return "gelu"; }
  Attributes attributes() { return {{"approximate", &approximate}}; }
  static TensorType infer(Inference& in);
  Value decompose(Builder& build, std::span<const Value> operands) const;
  static Dim flops(const Workload& work) { return 5 * element_count(work.result.shape); }
  bool operator==(const Gelu&) const = default;
};

// softmax(q k^T * scale + bias) v, for q [..., queries, depth], k [..., keys, depth], v [..., keys, width]
// and an optional bias that stretches to [..., queries, keys]. The leading axes broadcast.
struct Attention {
  double scale = 1;

  static std::string_view name() { return "attention"; }
  Attributes attributes() { return {{"scale", &scale}}; }
  static TensorType infer(Inference& in);
  Value decompose(Builder& build, std::span<const Value> operands) const;
  static Dim flops(const Workload& work);
  bool operator==(const Attention&) const = default;
};

}  // namespace sinter::ir
