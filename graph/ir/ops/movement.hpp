// Ops that only move elements. In a kernel they become index arithmetic.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

struct Reshape {
  Shape shape;

  static std::string_view name() { return "reshape"; }
  Attributes attributes() { return {{"", &shape}}; }
  TensorType infer(Inference& in) const;
  static Tensor evaluate(const Evaluation& in) { return in[0].reshape(in.extents); }
  bool operator==(const Reshape&) const = default;
};

// The result's axis `i` is the operand's axis `axes[i]`.
struct Permute {
  std::vector<int> axes;

  static std::string_view name() { return "permute"; }
  Attributes attributes() { return {{"", &axes}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const Permute&) const = default;
};

// Adds leading axes and stretches those of size 1.
struct Broadcast {
  Shape shape;

  static std::string_view name() { return "broadcast"; }
  Attributes attributes() { return {{"", &shape}}; }
  TensorType infer(Inference& in) const;
  static Tensor evaluate(const Evaluation& in);
  bool operator==(const Broadcast&) const = default;
};

// The `size` elements at `start`, `start + step`, ... along `axis`. All must exist; `step` may be negative.
struct Slice {
  int axis = 0;
  Dim start;
  Dim size;
  std::int64_t step = 1;

  static std::string_view name() { return "slice"; }
  Attributes attributes() { return {{"axis", &axis}, {"start", &start}, {"size", &size}, {"step", &step}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const Slice&) const = default;
};

// (x, fill): the inverse of a slice. The result has `size` elements along `axis`, of which those at `start`,
// `start + step`, ... are x's, and the rest are the scalar `fill`. All of x must fit; `step` is positive.
struct Pad {
  int axis = 0;
  Dim start;
  Dim size;
  std::int64_t step = 1;

  static std::string_view name() { return "pad"; }
  Attributes attributes() { return {{"axis", &axis}, {"start", &start}, {"size", &size}, {"step", &step}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const Pad&) const = default;
};

// Sliding windows: `axis` becomes two, and element [i, j] there is the operand's `i * stride + j * dilation`.
// There are as many windows of `size` elements as fit, which must be at least one.
struct Windows {
  int axis = 0;
  Dim size;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  static std::string_view name() { return "windows"; }
  Attributes attributes() {
    return {{"axis", &axis}, {"size", &size}, {"stride", &stride}, {"dilation", &dilation}};
  }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const Windows&) const = default;
};

struct Concat {
  int axis = 0;

  static std::string_view name() { return "concat"; }
  Attributes attributes() { return {{"axis", &axis}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const Concat&) const = default;
};

// (data, indices): NumPy's `take`. The indices' axes replace `axis`. A negative index counts from the end,
// and one out of range fails the run.
struct Gather {
  int axis = 0;

  static std::string_view name() { return "gather"; }
  Attributes attributes() { return {{"axis", &axis}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const Gather&) const = default;
};

// (data, indices) of one rank: each element comes from its own index, with the entry for `axis` replaced by
// that of `indices`. The result has the indices' shape, which is no larger than the data's on other axes.
struct GatherElements {
  int axis = 0;

  static std::string_view name() { return "gather_elements"; }
  Attributes attributes() { return {{"axis", &axis}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const GatherElements&) const = default;
};

// Parts of these ops' type rules that others share. The gathers' take the first two operands as data and
// indices.
Shape gathered_shape(Inference& in, int axis);
Shape gathered_elements_shape(Inference& in, int axis);
Dim count_windows(Inference& in, const Dim& length, const Dim& size, std::int64_t stride,
                  std::int64_t dilation);

}  // namespace sinter::ir
