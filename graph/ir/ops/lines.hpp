// Ops that work along one axis, where an element depends on many others of its line.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

enum class ScanKind {
  sum,
  prod,
  linear,  // (a, b) of one shape: h[i] = a[i] * h[i-1] + b[i], where the first h is the first b
};

inline constexpr int scan_kind_count = static_cast<int>(ScanKind::linear) + 1;

// Each element combines those up to and including its own, or from its own on if `reverse`.
struct Scan {
  ScanKind kind = ScanKind::sum;
  int axis = 0;
  bool reverse = false;

  std::string_view name() const;
  Attributes attributes() { return {{"axis", &axis}, {"reverse", &reverse}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  static Dim flops(const Workload& work) { return element_count(work.result.shape) * work.operands.size(); }
  bool operator==(const Scan&) const = default;
};

// The i64 positions that put each line in order. Equal elements, such as 0 and -0, keep their order, and NaN
// counts as the greatest.
struct ArgSort {
  int axis = 0;
  bool descending = false;

  static std::string_view name() { return "argsort"; }
  Attributes attributes() { return {{"axis", &axis}, {"descending", &descending}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const ArgSort&) const = default;
};

// How a scattered update joins the element that it lands on.
enum class Combine { replace, add, mul, max, min };

inline constexpr int combine_count = static_cast<int>(Combine::min) + 1;

// (data, indices, updates): the data, with each update combined into the element that a gather at its index
// would read. Updates apply in row-major order, so the last of two replacements stays. An index out of range
// fails the run.
struct Scatter {
  Combine combine = Combine::replace;
  int axis = 0;
  bool elements = false;  // whether that gather is a GatherElements

  std::string_view name() const;
  Attributes attributes() { return {{"axis", &axis}, {"elements", &elements}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  static Dim flops(const Workload& work) { return element_count(work.operands[2].shape); }
  bool operator==(const Scatter&) const = default;
};

}  // namespace sinter::ir
