#include "sinter/tests/support/random.hpp"

#include <cstring>

#include "sinter/tests/support/bounds/bound.hpp"

namespace sinter::test {
namespace {

Tensor special_floats(DType dtype) {
  const Precision precision(dtype);
  std::vector<double> values = {NAN};
  for (const double magnitude :
       {0.0, precision.least, precision.least_normal * 0.75, precision.least_normal, 1e-3, 0.3, 0.5,
        0.5 - precision.roundoff / 2, 1.0, 1.5, 2.0, 2.5, 3.0, 7.1, 20.0, 88.0, 100.0, 128.0, 256.0,
        // Ties of bf16 and f16, the least that overflows f16, and the greatest odd integer.
        1 + 0x1p-8, 1 + 0x3p-11, 65520.0, 1 / precision.roundoff - 1,
        // Where casts to integers saturate.
        0x1p15, 0x1p31, 0x1p32, 0x1p63, 0x1p64, precision.greatest, HUGE_VAL}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return tensor_of(dtype, {std::ssize(values)}, values);
}

Tensor special_integers(DType dtype) {
  std::vector<std::uint64_t> values = {0};
  const std::uint64_t top = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  // The last rounds differently to f32 if it goes by way of f64.
  for (const std::uint64_t magnitude : std::initializer_list<std::uint64_t>{
           1, 2, 3, 7, 64, 100, 255, 257, 65521, (1 << 24) + 1, top - 1, top, top / 2 + (top >> 25) + 1}) {
    values.insert(values.end(), {magnitude, 0 - magnitude});
  }
  return Tensor::of({std::ssize(values)}, values).cast(dtype);
}

}  // namespace

std::uint64_t Random::bits() {
  std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

Tensor Random::tensor(DType dtype, const Extents& extents) {
  Tensor values(DType::f64, extents);
  for (double& value : values.mutable_data<double>()) {
    if (is_float(dtype)) {
      value = uniform(-1, 1);
    } else {
      value = dtype == DType::boolean ? below(2) : between(is_signed_integer(dtype) ? -9 : 0, 9);
    }
  }
  return values.cast(dtype);
}

Tensor special_values(DType dtype) {
  if (dtype == DType::boolean) return tensor_of(dtype, {3}, {0, 1, 1});
  return is_float(dtype) ? special_floats(dtype) : special_integers(dtype);
}

Tensor repeated(const Tensor& values, const Extents& extents, std::int64_t run) {
  Tensor result(values.dtype(), extents);
  const int width = size_of(values.dtype());
  std::byte* target = result.mutable_bytes().data();
  for (std::int64_t i = 0; i < result.size(); ++i) {
    std::memcpy(target + i * width, &values.bytes()[i / run % values.size() * width], width);
  }
  return result;
}

Tensor tensor_of(DType dtype, const Extents& extents, const std::vector<double>& values) {
  return Tensor::of(extents, values).cast(dtype);
}

}  // namespace sinter::test
