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

constexpr std::array<LibraryRoutine, 8> routines = {unary<::exp>,  unary<::log>,  unary<::tanh>,
                                                    unary<::erf>,  unary<::sin>,  unary<::cos>,
                                                    binary<::pow>, binary<::fmod>};

}  // namespace

const LibraryRoutine* library_routines() { return routines.data(); }

}  // namespace sinter
