// Ops that compute each element from the operands' elements at the same index, after broadcasting.
#pragma once

#include "sinter/graph/ir/ops/definition.hpp"

namespace sinter::ir {

// Each has one row in the table in elementwise.cpp, in this order.
enum class Function {
  neg,
  abs,
  sign,
  floor,
  ceil,
  round,  // ties to even
  sqrt,
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  tanh,
  sigmoid,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  bit_not,
  add,
  sub,
  mul,
  div,  // integers truncate
  floor_div,
  mod,  // takes the divisor's sign
  rem,  // takes the dividend's sign
  pow,
  atan2,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  equal,
  not_equal,
  less,
  less_equal,
  where,
};

inline constexpr int function_count = static_cast<int>(Function::where) + 1;

int arity(Function function);
// Whether the function is defined on operands of `dtype`.
bool accepts(Function function, DType dtype);
// Roughly the vector instructions that one element takes.
int cost(Function function);

struct Elementwise {
  Function function = Function::add;

  std::string_view name() const;
  static Attributes attributes() { return {}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const;
  static Dim flops(const Workload& work) { return element_count(work.result.shape); }
  bool operator==(const Elementwise&) const = default;
};

// Converts as `convert` in types/convert.hpp does.
struct Cast {
  DType to = DType::f32;

  static std::string_view name() { return "cast"; }
  Attributes attributes() { return {{"to", &to}}; }
  TensorType infer(Inference& in) const;
  Tensor evaluate(const Evaluation& in) const { return in[0].cast(to); }
  bool operator==(const Cast&) const = default;
};

}  // namespace sinter::ir
