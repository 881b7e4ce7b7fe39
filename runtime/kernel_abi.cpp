#include "sinter/runtime/kernel_abi.hpp"

#include <array>
#include <cmath>

namespace sinter {
namespace {

template <double (*Function)(double)>
void unary(double* values, const double*, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) values[i] = Function(values[i]);
}

template <double (*Function)(double, double)>
void binary(double* values, const double* second, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) values[i] = Function(values[i], second[i]);
}

constexpr auto routines = std::to_array<LibraryRoutine>(
    {unary<::exp>,   unary<::exp2>, unary<::expm1>,  unary<::log>,  unary<::log2>,  unary<::log1p>,
     unary<::tanh>,  unary<::erf>,  unary<::sin>,    unary<::cos>,  unary<::tan>,   unary<::asin>,
     unary<::acos>,  unary<::atan>, unary<::sinh>,   unary<::cosh>, unary<::asinh>, unary<::acosh>,
     unary<::atanh>, binary<::pow>, binary<::atan2>, binary<::fmod>});

}  // namespace

const LibraryRoutine* library_routines() { return routines.data(); }

}  // namespace sinter
