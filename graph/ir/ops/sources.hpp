// Ops that make a tensor out of no other.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

// Bound at each run, under the node's name: by the caller, or else to a tensor of a State.
struct Input {
  TensorType type;
  std::optional<Tensor> pinned;   // see Port
  std::optional<Tensor> initial;  // makes it state, of this type, which starts from this value

  std::string_view name() const { return initial ? "state" : "input"; }
  Attributes attributes() {
    return initial ? Attributes{{"", &*initial}} : Attributes{{"", &type}, {"pinned", &pinned}};
  }
  TensorType infer(Inference& in) const;
  static Tensor evaluate(const Evaluation& in);
  bool operator==(const Input&) const = default;
};

struct Constant {
  Tensor value;

  static std::string_view name() { return "constant"; }
  Attributes attributes() { return {{"", &value}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation&) const { return value; }
  bool operator==(const Constant&) const = default;
};

// The i64 vector 0, 1, ..., length - 1.
struct Iota {
  Dim length;

  static std::string_view name() { return "iota"; }
  Attributes attributes() { return {{"length", &length}}; }
  TensorType infer(Inference& in) const;
  static Tensor evaluate(const Evaluation& in);
  bool operator==(const Iota&) const = default;
};

// A symbolic expression's value in this run, as an i64 scalar.
struct DimValue {
  Dim dim;

  static std::string_view name() { return "dim_value"; }
  Attributes attributes() { return {{"of", &dim}}; }
  static TensorType infer(Inference& in);
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const DimValue&) const = default;
};

// (key): random u32s. With `k = key + stream * stream_spacing`, in u64, the element at row-major position `p`
// is the first word of Threefry-2x32, 20 rounds, of the counter `p` under the key `k`. Low words come first.
struct RandomBits {
  static constexpr std::uint64_t stream_spacing = 0x9E3779B97F4A7C15;

  Shape shape;
  std::int64_t stream = 0;  // 0 for a draw with a seed of its own; otherwise it tells the graph's draws apart

  static std::string_view name() { return "random_bits"; }
  Attributes attributes() { return {{"", &shape}, {"stream", &stream}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  bool operator==(const RandomBits&) const = default;
};

}  // namespace sinter::ir
