// The inverses of sine, cosine and tangent. Each finds a small angle, and reflects it into place.
#include <array>
#include <numbers>

#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/math/polynomial.hpp"

namespace sinter::kernel {
namespace {

using std::numbers::pi;

// asin(s) / s in s^2, on |s| <= 1/2, to 4.9e-9.
constexpr std::array asin_series{1.0, 0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306};

// atan(t) / t in t^2, on |t| <= 1, to 1.7e-8.
constexpr std::array atan_series{1.0,          -0.33333153, 0.19993769,  -0.14211024, 0.10665893,
                                 -0.075519934, 0.043209426, -0.01636652, 0.0029203598};

// Up to 1/2 the angle is asin|x|. Beyond, where that grows steep, it is acos|x| = 2 asin(sqrt((1 - |x|) /
// 2)).
struct Arc {
  Value is_steep;
  Value angle;
};

Arc arc_of(Value x) {
  const Value a = abs(x);
  const Value is_steep = a > 0.5;
  const Value square = select(is_steep, fma(a, -0.5, 0.5), a * a);
  const Value sine = select(is_steep, sqrt(square), a);
  const Value angle = times_polynomial(sine, square, asin_series);
  return {is_steep, select(is_steep, angle + angle, angle)};
}

// `slope` is from 0 to 1: a steep line gives its reciprocal.
Value angle_of_slope(Value is_steep, Value slope) {
  const Value angle = times_polynomial(slope, slope * slope, atan_series);
  return select(is_steep, pi / 2 - angle, angle);
}

}  // namespace

Value asin(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::asin, x);
  const Arc arc = arc_of(x);
  return with_sign_of(select(arc.is_steep, pi / 2 - arc.angle, arc.angle), x);
}

Value acos(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::acos, x);
  const Arc arc = arc_of(x);
  return select(arc.is_steep, select(x < 0, pi - arc.angle, arc.angle), pi / 2 - with_sign_of(arc.angle, x));
}

Value atan(Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::atan, x);
  const Value a = abs(x);
  return with_sign_of(angle_of_slope(a > 1, lesser_of(1 / a, a)), x);
}

Value atan2(Value y, Value x) {
  if (x.dtype() == DType::f64) return call(LibraryFunction::atan2, y, x);
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value is_steep = rise > run;
  const Value quotient = select(is_steep, run, rise) / select(is_steep, rise, run);
  // Two zeros have the slope 0, and two infinities the slope 1.
  const Value slope = select(equal(rise, run), convert(run > 0, DType::f32), quotient);
  const Value angle = angle_of_slope(is_steep, slope);
  const Value points_left = bitcast(x, DType::i32) < 0;  // as -0 does
  return with_sign_of(select(points_left, pi - angle, angle), y);
}

}  // namespace sinter::kernel
