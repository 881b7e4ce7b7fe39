// Ops that combine many elements into one.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

enum class Reduction { sum, prod, max, min, argmax, argmin };

inline constexpr int reduction_count = static_cast<int>(Reduction::argmin) + 1;

constexpr bool gives_index(Reduction reduction) { return reduction >= Reduction::argmax; }

// What a reduction over no elements gives, as a scalar of `dtype`.
Tensor identity_of(Reduction reduction, DType dtype);

// Reduces over `axes` (ascending), which stay with size 1. argmax and argmin give the i64 row-major position
// among those axes of the first NaN, or else of the first extreme.
struct Reduce {
  Reduction reduction = Reduction::sum;
  std::vector<int> axes;

  std::string_view name() const;
  Attributes attributes() { return {{"", &axes}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  static Dim flops(const Workload& work) { return element_count(work.operands[0].shape); }
  bool operator==(const Reduce&) const = default;
};

// [..., m, k] times [..., k, n], with the leading axes broadcast.
struct MatMul {
  // f32 or i32. The operands may then have any dtypes whose values it holds, and count as cast to it.
  std::optional<DType> to;

  static std::string_view name() { return "matmul"; }
  Attributes attributes() { return {{"to", &to}}; }
  TensorType infer(Inference& in) const;
  static Tensor evaluate(const Evaluation& in);
  static Dim flops(const Workload& work) {
    return 2 * element_count(work.result.shape) * work.operands[0].shape.back();
  }
  bool operator==(const MatMul&) const = default;
};

// The axes before a matrix's two.
inline std::span<const Dim> batch_of(const Shape& shape) { return std::span(shape).first(shape.size() - 2); }

}  // namespace sinter::ir
