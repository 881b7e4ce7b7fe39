#include "sinter/codegen/kernel/arithmetic.hpp"

#include <bit>
#include <numeric>

namespace sinter::kernel {
namespace {

Value unary(Opcode opcode, Value a) { return a.builder->operation(opcode, a.dtype(), {a}); }

Value model_of(const Argument& a, const Argument& b) { return a.value() ? *a.value() : b.value().value(); }

Value binary(Opcode opcode, const Argument& a, const Argument& b,
             std::optional<DType> result = std::nullopt) {
  const Value model = model_of(a, b);
  return model.builder->operation(opcode, result.value_or(model.dtype()), {a.beside(model), b.beside(model)});
}

Value sign_bit(Value bits) {
  return bits.builder->integer(
      bits.dtype(), static_cast<std::int64_t>(std::uint64_t{1} << (8 * size_of(bits.dtype()) - 1)));
}

// Dividing by 0 traps, and so does the least integer by -1. Both divide by 1 instead.
Value safe_divisor(Value b) {
  if (const std::optional<double> number = b.builder->known(b); number && *number != 0 && *number != -1)
    return b;
  return select(is_signed_integer(b.dtype()) ? equal(b, 0) | equal(b, -1) : equal(b, 0), 1, b);
}

// The `n` of a constant 2^n. `known` gives a double, which would round the neighbours of a larger one to it.
std::optional<int> exact_log2(Value value) {
  const double number = value.builder->known(value).value_or(0);
  if (number < 1 || number >= 0x1p53) return std::nullopt;
  const auto bits = static_cast<std::uint64_t>(number);
  return std::has_single_bit(bits) ? std::optional(std::countr_zero(bits)) : std::nullopt;
}

}  // namespace

Value operator-(Value a) { return unary(Opcode::neg, a); }
Value operator~(Value a) { return a ^ a.builder->integer(a.dtype(), -1); }
Value operator+(const Argument& a, const Argument& b) { return binary(Opcode::add, a, b); }
Value operator-(const Argument& a, const Argument& b) { return binary(Opcode::sub, a, b); }
Value operator*(const Argument& a, const Argument& b) { return binary(Opcode::mul, a, b); }
Value operator/(const Argument& a, const Argument& b) { return binary(Opcode::div, a, b); }
Value operator&(const Argument& a, const Argument& b) { return binary(Opcode::bit_and, a, b); }
Value operator|(const Argument& a, const Argument& b) { return binary(Opcode::bit_or, a, b); }
Value operator^(const Argument& a, const Argument& b) { return binary(Opcode::bit_xor, a, b); }
Value operator<<(const Argument& a, const Argument& b) { return binary(Opcode::shift_left, a, b); }
Value operator>>(const Argument& a, const Argument& b) { return binary(Opcode::shift_right, a, b); }
Value operator<(const Argument& a, const Argument& b) { return binary(Opcode::less, a, b, DType::boolean); }
Value operator<=(const Argument& a, const Argument& b) {
  return binary(Opcode::less_equal, a, b, DType::boolean);
}
Value equal(const Argument& a, const Argument& b) { return binary(Opcode::equal, a, b, DType::boolean); }
Value not_equal(const Argument& a, const Argument& b) {
  return binary(Opcode::not_equal, a, b, DType::boolean);
}
Value sqrt(Value a) { return unary(Opcode::sqrt, a); }
Value floor(Value a) { return unary(Opcode::floor, a); }
Value ceil(Value a) { return unary(Opcode::ceil, a); }
Value round(Value a) { return unary(Opcode::round, a); }

Value abs(Value a) { return is_float(a.dtype()) ? unary(Opcode::abs, a) : select(a < 0, -a, a); }

Value select(Value condition, const Argument& a, const Argument& b) {
  const Value model = model_of(a, b);
  return model.builder->operation(Opcode::select, model.dtype(),
                                  {condition, a.beside(model), b.beside(model)});
}

Value fma(const Argument& a, const Argument& b, const Argument& c) {
  const Value model = model_of(a, b);
  if (!is_float(model.dtype())) return a * b + c;
  return model.builder->operation(Opcode::fma, model.dtype(),
                                  {a.beside(model), b.beside(model), c.beside(model)});
}

Value convert(Value a, DType dtype) {
  if (a.dtype() == dtype) return a;
  return dtype == DType::boolean ? not_equal(a, 0) : a.builder->operation(Opcode::convert, dtype, {a});
}

Value bitcast(Value a, DType dtype) {
  return a.dtype() == dtype ? a : a.builder->operation(Opcode::bitcast, dtype, {a});
}

Value call(LibraryFunction function, Value a, std::optional<Value> b) {
  std::vector<Value> operands{convert(a, DType::f64)};
  if (b) operands.push_back(convert(*b, DType::f64));
  return convert(
      a.builder->operation(Opcode::call, DType::f64, std::move(operands), static_cast<int>(function)),
      a.dtype());
}

Value bits_of(Value a) { return bitcast(a, a.dtype() == DType::f32 ? DType::u32 : DType::u64); }

Value copy_sign(Value a, Value b) {
  const Value sign = sign_bit(bits_of(a));
  return bitcast((bits_of(a) & ~sign) | (bits_of(b) & sign), a.dtype());
}

Value divide_integers(Value a, Value b) {
  if (const std::optional<int> shift = exact_log2(b); shift && is_unsigned_integer(a.dtype()))
    return a >> *shift;
  const Value quotient = select(equal(b, 0), 0, a / safe_divisor(b));
  return is_signed_integer(a.dtype()) ? select(equal(b, -1), -a, quotient) : quotient;
}

Value truncated_remainder(Value a, Value b) {
  return is_float(a.dtype()) ? call(LibraryFunction::fmod, a, b) : binary(Opcode::rem, a, safe_divisor(b));
}

Value floored_remainder(Value a, Value b) {
  const Value rest = truncated_remainder(a, b);
  if (is_unsigned_integer(a.dtype())) return rest;
  const Value result = select(not_equal(rest, 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
  return is_float(a.dtype()) ? copy_sign(result, b) : result;
}

Value extract(Value a, int first, int count) {
  if (count == a.lanes()) return a;
  std::vector<int> pattern(count);
  std::iota(pattern.begin(), pattern.end(), first);
  return a.builder->shuffle(a, a, std::move(pattern));
}

Value fold_lanes(Value a, int lanes, const std::function<Value(Value, Value)>& combine) {
  while (a.lanes() > lanes) {
    const int half = a.lanes() / 2;
    const Value low = extract(a, 0, half);
    a = combine(low, extract(a, half, half));
  }
  return a;
}

// Transposing exchanges the bits of the row number with those of the lane number; each round exchanges one.
std::vector<Value> transpose(std::vector<Value> rows) {
  const int size = static_cast<int>(rows.size());
  for (int bit = 1; bit < size; bit *= 2) {
    std::vector<int> upper(size);
    std::vector<int> lower(size);
    for (int lane = 0; lane < size; ++lane) {
      const int source = (lane & bit) == 0 ? 0 : size;
      upper[lane] = source + (lane & ~bit);
      lower[lane] = source + (lane | bit);
    }
    for (int row = 0; row < size; ++row) {
      if ((row & bit) != 0) continue;
      const Value a = rows[row];
      const Value b = rows[row + bit];
      rows[row] = a.builder->shuffle(a, b, upper);
      rows[row + bit] = a.builder->shuffle(a, b, lower);
    }
  }
  return rows;
}

}  // namespace sinter::kernel
