// How a tensor is compared with what it should be, and how its elements are cited.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter::diagnose {

// A float may be off by `absolute + relative * |expected|`. Integers, NaN and infinities must match exactly.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

struct Comparison {
  double largest_difference = 0;  // between finite elements
  std::string fault;              // empty if the tensors agree
};

Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

// The row-major places of a tensor's NaNs and infinities.
std::vector<std::int64_t> non_finite_elements(const Tensor& tensor);

// An element's index on each axis, as `[2,0,5]`.
std::string format_index(const Extents& extents, std::int64_t index);
// A float is rounded to `digits` significant digits.
std::string format_element(const Tensor& tensor, std::int64_t index, int digits = 9);

}  // namespace sinter::diagnose
