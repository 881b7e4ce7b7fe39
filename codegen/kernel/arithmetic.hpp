// Arithmetic on kernel values. A scalar meets a vector by splatting, and a number takes its partner's dtype.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"
#include "sinter/runtime/kernel_abi.hpp"

namespace sinter::kernel {

// A value, or a number that stands beside one.
class Argument {
 public:
  Argument(Value value) : value_(value) {}
  Argument(double number) : number_(number) {}

  const std::optional<Value>& value() const { return value_; }
  Value beside(Value model) const {
    return value_ ? *value_ : model.builder->constant(model.dtype(), number_);
  }

 private:
  std::optional<Value> value_;
  double number_ = 0;
};

// A scalar with the dtype of `model`.
inline Value like(Value model, double number) { return model.builder->constant(model.dtype(), number); }

// These are one instruction each: see Opcode.
Value operator-(Value a);
Value operator~(Value a);
Value operator+(const Argument& a, const Argument& b);
Value operator-(const Argument& a, const Argument& b);
Value operator*(const Argument& a, const Argument& b);
Value operator/(const Argument& a, const Argument& b);
Value operator&(const Argument& a, const Argument& b);
Value operator|(const Argument& a, const Argument& b);
Value operator^(const Argument& a, const Argument& b);
Value operator<<(const Argument& a, const Argument& b);
Value operator>>(const Argument& a, const Argument& b);
Value operator<(const Argument& a, const Argument& b);
Value operator<=(const Argument& a, const Argument& b);
inline Value operator>(const Argument& a, const Argument& b) { return b < a; }
inline Value operator>=(const Argument& a, const Argument& b) { return b <= a; }
Value equal(const Argument& a, const Argument& b);
Value not_equal(const Argument& a, const Argument& b);
inline Value is_nan(Value a) { return not_equal(a, a); }
// At least one of `a` and `b` is a Value.
Value select(Value condition, const Argument& a, const Argument& b);
// a*b + c. For integers too.
Value fma(const Argument& a, const Argument& b, const Argument& c);
Value abs(Value a);
Value sqrt(Value a);
Value floor(Value a);
Value ceil(Value a);
Value round(Value a);
Value convert(Value a, DType dtype);
Value bitcast(Value a, DType dtype);
// The C library's function of each lane, computed in f64. It is slow.
Value call(LibraryFunction function, Value a, std::optional<Value> b = std::nullopt);

// `a < b ? a : b` and `a > b ? a : b`: one instruction, which gives `b` if either is NaN.
inline Value lesser_of(Value a, Value b) { return select(a < b, a, b); }
inline Value greater_of(Value a, Value b) { return select(a > b, a, b); }

// A float's bits as an unsigned integer.
Value bits_of(Value a);
// The magnitude of `a` with the sign of `b`.
Value copy_sign(Value a, Value b);

// The graph's division of integers, and its remainders of any numbers. A divisor of 0 gives the integer 0.
Value divide_integers(Value a, Value b);
Value truncated_remainder(Value a, Value b);
Value floored_remainder(Value a, Value b);

// `count` lanes of `a`, from `first` on.
Value extract(Value a, int first, int count);
// Combines the two halves of `a` until `lanes` are left.
Value fold_lanes(Value a, int lanes, const std::function<Value(Value, Value)>& combine);
// Transposes a square of as many vectors as each has lanes, a power of two.
std::vector<Value> transpose(std::vector<Value> rows);

}  // namespace sinter::kernel
