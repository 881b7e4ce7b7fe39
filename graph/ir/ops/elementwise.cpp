#include "sinter/graph/ir/ops/elementwise.hpp"

#include <cmath>
#include <cstring>

#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

using std::int64_t;
using std::uint64_t;

enum Traits { numbers = 0, booleans_too = 1, gives_bool = 2, comparison = booleans_too | gives_bool };

// Floats are computed in f64 and integers in 64 bits, and the result is then cast to the node's dtype. A
// function is not defined on the kind of number for which it has no entry. A unary one ignores `b`.
struct Row {
  std::string_view name;
  int arity;
  int cost;
  double (*on_floats)(double a, double b);
  int64_t (*on_signed)(int64_t a, int64_t b) = nullptr;
  uint64_t (*on_unsigned)(uint64_t a, uint64_t b) = nullptr;
  int traits = numbers;
};

template <typename Rule>
constexpr Row on_numbers(std::string_view name, int arity, int cost, Rule rule, int traits = numbers) {
  return {name, arity, cost, rule, rule, rule, traits};
}

template <typename Rule>
constexpr Row on_bits(std::string_view name, int arity, Rule rule) {
  return {name, arity, 1, nullptr, rule, rule, booleans_too};
}

constexpr std::array<Row, function_count> table = {
    on_numbers("neg", 1, 1, [](auto a, auto) { return scalar::negate(a); }),
    on_numbers("abs", 1, 1, [](auto a, auto) { return scalar::magnitude(a); }),
    on_numbers("sign", 1, 3, [](auto a, auto) { return scalar::sign(a); }),
    Row{"floor", 1, 1, [](double a, double) { return std::floor(a); }},
    Row{"ceil", 1, 1, [](double a, double) { return std::ceil(a); }},
    Row{"round", 1, 1,
        [](double a, double) { return std::copysign(std::isinf(a) ? a : a - std::remainder(a, 1), a); }},
    Row{"sqrt", 1, 8, [](double a, double) { return std::sqrt(a); }},
    Row{"exp", 1, 16, [](double a, double) { return std::exp(a); }},
    Row{"exp2", 1, 16, [](double a, double) { return std::exp2(a); }},
    Row{"expm1", 1, 20, [](double a, double) { return std::expm1(a); }},
    Row{"log", 1, 20, [](double a, double) { return std::log(a); }},
    Row{"log2", 1, 20, [](double a, double) { return std::log2(a); }},
    Row{"log1p", 1, 24, [](double a, double) { return std::log1p(a); }},
    Row{"tanh", 1, 24, [](double a, double) { return std::tanh(a); }},
    Row{"sigmoid", 1, 24,
        [](double a, double) { return std::exp(std::min(a, 0.0)) / (1 + std::exp(-std::abs(a))); }},
    Row{"erf", 1, 24, [](double a, double) { return std::erf(a); }},
    Row{"sin", 1, 32, [](double a, double) { return std::sin(a); }},
    Row{"cos", 1, 32, [](double a, double) { return std::cos(a); }},
    Row{"tan", 1, 48, [](double a, double) { return std::tan(a); }},
    Row{"asin", 1, 32, [](double a, double) { return std::asin(a); }},
    Row{"acos", 1, 32, [](double a, double) { return std::acos(a); }},
    Row{"atan", 1, 32, [](double a, double) { return std::atan(a); }},
    Row{"sinh", 1, 32, [](double a, double) { return std::sinh(a); }},
    Row{"cosh", 1, 24, [](double a, double) { return std::cosh(a); }},
    Row{"asinh", 1, 40, [](double a, double) { return std::asinh(a); }},
    Row{"acosh", 1, 40, [](double a, double) { return std::acosh(a); }},
    Row{"atanh", 1, 32, [](double a, double) { return std::atanh(a); }},
    on_bits("not", 1, [](auto a, auto) { return ~a; }),
    on_numbers("add", 2, 1, [](auto a, auto b) { return scalar::add(a, b); }),
    on_numbers("sub", 2, 1, [](auto a, auto b) { return scalar::add(a, scalar::negate(b)); }),
    on_numbers("mul", 2, 1, [](auto a, auto b) { return scalar::multiply(a, b); }),
    on_numbers("div", 2, 6, [](auto a, auto b) { return scalar::divide(a, b); }),
    on_numbers("floor_div", 2, 64, [](auto a, auto b) { return scalar::floored_quotient(a, b); }),
    on_numbers("mod", 2, 64, [](auto a, auto b) { return scalar::floored_remainder(a, b); }),
    on_numbers("rem", 2, 64, [](auto a, auto b) { return scalar::truncated_remainder(a, b); }),
    on_numbers("pow", 2, 64, [](auto a, auto b) { return scalar::power(a, b); }),
    Row{"atan2", 2, 48, [](double a, double b) { return std::atan2(a, b); }},
    on_numbers(
        "minimum", 2, 2, [](auto a, auto b) { return scalar::minimum(a, b); }, booleans_too),
    on_numbers(
        "maximum", 2, 2, [](auto a, auto b) { return scalar::maximum(a, b); }, booleans_too),
    on_bits("and", 2, [](auto a, auto b) { return a & b; }),
    on_bits("or", 2, [](auto a, auto b) { return a | b; }),
    on_bits("xor", 2, [](auto a, auto b) { return a ^ b; }),
    on_numbers(
        "equal", 2, 1, []<typename T>(T a, T b) { return T(a == b); }, comparison),
    on_numbers(
        "not_equal", 2, 1, []<typename T>(T a, T b) { return T(a != b); }, comparison),
    on_numbers(
        "less", 2, 1, []<typename T>(T a, T b) { return T(a < b); }, comparison),
    on_numbers(
        "less_equal", 2, 1, []<typename T>(T a, T b) { return T(a <= b); }, comparison),
    Row{"where", 3, 1, nullptr},
};

const Row& row(Function function) { return table.at(static_cast<std::size_t>(function)); }

template <typename T>
Tensor apply(T (*rule)(T, T), const Evaluation& in) {
  Tensor result = broadcast_to(in.operands.front(), in.extents).cast(dtype_of<T>());
  const Tensor second = broadcast_to(in.operands.back(), in.extents).cast(dtype_of<T>());
  const std::span<T> a = result.mutable_data<T>();
  const std::span<const T> b = second.data<T>();
  const bool lowest_bit = in.dtype == DType::boolean;  // `not` sets the other 63
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] = rule(a[i], b[i]);
    if constexpr (std::is_integral_v<T>) a[i] = lowest_bit ? a[i] & 1 : a[i];
  }
  return result.cast(in.dtype);
}

Tensor choose(const Evaluation& in) {
  const Tensor condition = broadcast_to(in[0], in.extents);
  const Tensor chosen = broadcast_to(in[1], in.extents);
  Tensor result = broadcast_to(in[2], in.extents);
  std::byte* target = result.mutable_bytes().data();
  const std::int64_t width = size_of(in.dtype);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    if (condition.as_integer(i) != 0) std::memcpy(target + i * width, &chosen.bytes()[i * width], width);
  }
  return result;
}

}  // namespace

int arity(Function function) { return row(function).arity; }

int cost(Function function) { return row(function).cost; }

bool accepts(Function function, DType dtype) {
  if (function == Function::where) return true;
  if (dtype == DType::boolean) return (row(function).traits & booleans_too) != 0;
  return is_float(dtype) ? row(function).on_floats != nullptr : row(function).on_signed != nullptr;
}

std::string_view Elementwise::name() const { return row(function).name; }

TensorType Elementwise::infer(Inference& in) const {
  in.expect_operands(arity(function));
  const bool conditional = function == Function::where;
  if (conditional && in[0].dtype != DType::boolean)
    in.fail(ErrorCode::type_mismatch, "the condition must be bool");
  const DType dtype = in.common_dtype(conditional ? 1 : 0);
  if (!accepts(function, dtype))
    in.fail(ErrorCode::type_mismatch, fmt::format("is not defined on {}", dtype), "Cast first");
  Shape shape;
  for (const TensorType& operand : in.operands()) shape = in.broadcast(shape, operand.shape);
  return {(row(function).traits & gives_bool) != 0 ? DType::boolean : dtype, std::move(shape)};
}

Tensor Elementwise::evaluate(const Evaluation& in) const {
  if (function == Function::where) return choose(in);
  if (is_float(in[0].dtype())) return apply(row(function).on_floats, in);
  if (is_signed_integer(in[0].dtype())) return apply(row(function).on_signed, in);
  return apply(row(function).on_unsigned, in);
}

TensorType Cast::infer(Inference& in) const {
  in.expect_operands(1);
  return {to, in[0].shape};
}

}  // namespace sinter::ir
