// Bounds on convolution, which is a matrix product of windows.
#include "sinter/tests/support/bounds/analysis.hpp"

namespace sinter::test {

std::vector<Bound> bound_convolution(const Step& step) {
  const Extents& weight = step[1].value.extents();
  std::vector<Bound> bounds = bound_matmul(step, element_count(std::span(weight).first(weight.size() - 1)));
  if (!is_float(step.result.dtype())) return bounds;

  // A kernel may skip the padding or multiply its zeros, which differ where a weight is not finite.
  const auto features = static_cast<std::size_t>(weight.back());
  std::vector<bool> spoilt(features);
  for (std::size_t i = 0; i < step[1].bounds.size(); ++i) {
    if (!step[1].bounds[i].is_finite()) spoilt[i % features] = true;
  }
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (spoilt[i % features]) bounds[i] = Bound::unknown();
  }
  return bounds;
}

}  // namespace sinter::test
