#include "sinter/codegen/kernel/elements.hpp"

#include <cmath>

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/math/math.hpp"

namespace sinter::kernel {
namespace {

using ir::Function;

// An f16 has 13 fewer mantissa bits than an f32, and an exponent bias that is 112 lower.
constexpr int dropped_bits = 13;
constexpr int bias_difference = 112;
constexpr int f16_sign = 0x8000;
constexpr int f16_infinity = 0x7C00;
constexpr int f16_nan = 0x7E00;
constexpr double f16_least_normal = 0x1p-14;
constexpr double f16_overflow = 65520;
constexpr int f32_infinity = 0x7F800000;

// `bits` without its lowest `count`, rounded to nearest with ties to even.
Value round_off(Value bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Value widen_f16(Value bits) {
  const Value magnitude = bits & (f16_sign - 1);
  // Multiplying, rather than adding to the exponent, also normalises a subnormal.
  const Value scaled =
      bits_of(bitcast(magnitude << dropped_bits, DType::f32) * std::ldexp(1.0, bias_difference));
  return bitcast(select(magnitude < f16_infinity, scaled, scaled | f32_infinity) | ((bits & f16_sign) << 16),
                 DType::f32);
}

Value narrow_f16(Value value) {
  const Value magnitude = abs(value);
  const Value normal = round_off(bits_of(magnitude) - (bias_difference << 23), dropped_bits);
  // From 0.5 up, f32s are as far apart as f16's subnormals, so the addition does the rounding.
  const Value subnormal = bits_of(magnitude + 0.5) - bits_of(like(value, 0.5));
  const Value finite = select(magnitude < f16_least_normal, subnormal, normal);
  const Value unsigned_bits =
      select(is_nan(value), f16_nan, select(magnitude < f16_overflow, finite, f16_infinity));
  return unsigned_bits | ((bits_of(value) >> 16) & f16_sign);
}

Value narrow_bf16(Value value) {
  constexpr int quiet = 0x40;
  return select(is_nan(value), (bits_of(value) >> 16) | quiet, round_off(bits_of(value), 16));
}

Value saturate(Value value, DType dtype) {
  const Tensor lowest = ir::identity_of(ir::Reduction::max, dtype);
  const Tensor highest = ir::identity_of(ir::Reduction::min, dtype);
  Builder& k = *value.builder;
  const Value below_top = select(value >= highest.as_double(0), literal(k, highest), convert(value, dtype));
  return select(is_nan(value), 0, select(value <= lowest.as_double(0), literal(k, lowest), below_top));
}

Value sign(Value x) { return select(x > 0, 1, is_unsigned_integer(x.dtype()) ? x : select(x < 0, -1, x)); }

Value integer_power(Value base, Value exponent) {
  Builder& k = *base.builder;
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Variable result = k.variable(k.splat(like(base, 1), lanes));
  const Variable square = k.variable(base);
  k.for_each(Dim(8) * size_of(base.dtype()), [&](const Dim& bit) {
    const Value wanted = not_equal((exponent >> convert(k.index(bit), base.dtype())) & 1, 0);
    const Value factor = square.get();
    result.set(result.get() * select(wanted, factor, 1));
    square.set(factor * factor);
  });
  if (is_unsigned_integer(base.dtype())) return result.get();
  return select((exponent < 0) & not_equal(abs(base), 1), 0, result.get());
}

// In f64, a quotient of f32s cannot round up to an integer unless it is too large for that to show in f32.
Value floored_quotient_of_f32(Value a, Value b) {
  const Value wide = convert(a, DType::f64);
  const Value quotient = convert(floor(wide / convert(b, DType::f64)), DType::f32);
  // An infinite divisor gives 0, but stands for a huge one. An infinite dividend has no remainder.
  const Value just_below_zero = equal(quotient, 0) & not_equal(a, 0) & ((a < 0) ^ (b < 0));
  const Value is_undefined = equal(abs(a), HUGE_VAL) & not_equal(b, 0);
  return select(is_undefined, std::nan(""), select(just_below_zero, -1, quotient));
}

// The quotient that goes with `floored_remainder`.
Value floored_quotient(Value a, Value b) {
  if (a.dtype() == DType::f32) return floored_quotient_of_f32(a, b);
  if (is_unsigned_integer(a.dtype())) return divide_integers(a, b);
  const Value rest = truncated_remainder(a, b);
  const Value correction = convert(not_equal(rest, 0) & ((rest < 0) ^ (b < 0)), a.dtype());
  if (!is_float(a.dtype())) return divide_integers(a, b) - correction;
  // Rounding may have left this beside the integer that it should be.
  const Value estimate = abs((a - rest) / b - correction);
  const Value whole = floor(estimate);
  const Value quotient = a / b;
  return select(equal(b, 0), quotient,
                copy_sign(select(estimate - whole >= 0.5, whole + 1, whole), quotient));
}

Value extremum(Value a, Value b, bool greatest) {
  const auto pick = greatest ? greater_of : lesser_of;
  if (!is_float(a.dtype())) return pick(a, b);
  if (a.dtype() == DType::f32 && a.builder->is_for_gpu())
    return a.builder->operation(greatest ? Opcode::maximum : Opcode::minimum, DType::f32, {a, b});
  if (a.builder->known(a)) std::swap(a, b);
  // Against a known number, such as a ReLU's 0, the order of operands alone can settle NaN and the tie.
  if (const std::optional<double> bound = b.builder->known(b); bound && !std::isnan(*bound)) {
    const bool bound_wins_tie = *bound == 0 && std::signbit(*bound) != greatest;
    return bound_wins_tie ? select(greatest ? a <= b : b <= a, b, a) : pick(b, a);
  }
  // `pick` gives `a` for a NaN in either, and for two zeros. A maximum is negative only if `b` is, and a
  // minimum whenever it is, which settles the zeros.
  const Value picked = bits_of(select(is_nan(b), b, pick(b, a)));
  const Value sign_bit = bits_of(like(b, -0.0));
  return bitcast(greatest ? picked & (bits_of(b) | ~sign_bit) : picked | (bits_of(b) & sign_bit), a.dtype());
}

}  // namespace

DType storage_dtype(DType dtype) {
  if (dtype == DType::boolean) return DType::u8;
  return is_half(dtype) ? DType::u16 : dtype;
}

Value from_storage(Value stored, DType dtype) {
  if (!is_half(dtype)) return convert(stored, dtype);
  if (dtype == DType::f16 && stored.builder->converts_f16())
    return stored.builder->operation(Opcode::from_f16, DType::f32, {convert(stored, DType::u16)});
  const Value bits = convert(stored, DType::u32);
  return dtype == DType::f16 ? widen_f16(bits) : bitcast(bits << 16, DType::f32);
}

Value to_storage(Value value, DType dtype) {
  if (dtype == DType::f16 && value.builder->converts_f16())
    return value.builder->operation(Opcode::to_f16, DType::u16, {value});
  if (is_half(dtype)) value = dtype == DType::f16 ? narrow_f16(value) : narrow_bf16(value);
  return convert(value, storage_dtype(dtype));
}

Value round_to(Value value, DType dtype) {
  return is_half(dtype) ? from_storage(to_storage(value, dtype), dtype) : value;
}

Value literal(Builder& k, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  return is_float(dtype) ? k.constant(arithmetic_dtype(dtype), tensor.as_double(0))
                         : k.integer(dtype, tensor.as_integer(0));
}

Value cast(Value value, DType from, DType to) {
  value = round_to(value, from);
  if (is_float(from) && is_integer(to)) return saturate(value, to);
  return round_to(convert(value, arithmetic_dtype(to)), to);
}

Value minimum(Value a, Value b) { return extremum(a, b, false); }

Value maximum(Value a, Value b) { return extremum(a, b, true); }

Value apply_function(Function function, std::span<const Value> operands) {
  const Value a = operands.front();
  const Value b = operands.back();
  switch (function) {
    case Function::neg: return -a;
    case Function::abs: return abs(a);
    case Function::sign: return sign(a);
    case Function::floor: return floor(a);
    case Function::ceil: return ceil(a);
    case Function::round: return round(a);
    case Function::sqrt: return sqrt(a);
    case Function::exp: return exp(a);
    case Function::exp2: return exp2(a);
    case Function::expm1: return expm1(a);
    case Function::log: return log(a);
    case Function::log2: return log2(a);
    case Function::log1p: return log1p(a);
    case Function::tanh: return tanh(a);
    case Function::sigmoid: return sigmoid(a);
    case Function::erf: return erf(a);
    case Function::sin: return sin(a);
    case Function::cos: return cos(a);
    case Function::tan: return tan(a);
    case Function::asin: return asin(a);
    case Function::acos: return acos(a);
    case Function::atan: return atan(a);
    case Function::sinh: return sinh(a);
    case Function::cosh: return cosh(a);
    case Function::asinh: return asinh(a);
    case Function::acosh: return acosh(a);
    case Function::atanh: return atanh(a);
    case Function::bit_not: return ~a;
    case Function::add: return a + b;
    case Function::sub: return a - b;
    case Function::mul: return a * b;
    case Function::div: return is_float(a.dtype()) ? a / b : divide_integers(a, b);
    case Function::floor_div: return floored_quotient(a, b);
    case Function::mod: return floored_remainder(a, b);
    case Function::rem: return truncated_remainder(a, b);
    case Function::pow: return is_float(a.dtype()) ? pow(a, b) : integer_power(a, b);
    case Function::atan2: return atan2(a, b);
    case Function::minimum: return minimum(a, b);
    case Function::maximum: return maximum(a, b);
    case Function::bit_and: return a & b;
    case Function::bit_or: return a | b;
    case Function::bit_xor: return a ^ b;
    case Function::equal: return equal(a, b);
    case Function::not_equal: return not_equal(a, b);
    case Function::less: return a < b;
    case Function::less_equal: return a <= b;
    case Function::where: break;
  }
  return select(a, operands[1], b);
}

}  // namespace sinter::kernel
