// Ops with no operands.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

// Bound at each run, under the node's name.
struct Input {
  TensorType type;
  std::optional<Tensor> pinned;  // see Port

  static std::string_view name() { return "input"; }
  Attributes attributes() { return {{"", &type}, {"pinned", &pinned}}; }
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

}  // namespace sinter::ir
