// How `verify` compares one output with what it should be.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter::cli {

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

// A float is rounded to `digits` significant digits.
std::string format_element(const Tensor& tensor, std::int64_t index, int digits = 9);

}  // namespace sinter::cli
