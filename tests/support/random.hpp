// Test data. A seed gives the same values with every compiler and standard library.
#pragma once

#include <initializer_list>

#include "sinter/graph/types/tensor.hpp"

namespace sinter::test {

// SplitMix64. C++ leaves the order of a call's arguments open, so draw each number in a statement of its own.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  // From 0 to `count - 1`.
  int below(std::size_t count) { return static_cast<int>(bits() % count); }
  // From `low` to `high`, both included.
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }
  double uniform(double low, double high);

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename Items>
  auto pick(const Items& choices) {
    return choices[below(choices.size())];
  }

  // Floats from -1 to 1, integers from -9 to 9 (from 0 if unsigned), or fair bools.
  Tensor tensor(DType dtype, const Extents& extents);

 private:
  std::uint64_t state_;
};

// A vector of the values of `dtype` at which code tends to go wrong, among a few ordinary ones: NaN,
// infinities, both zeros, subnormals, ties, and the extremes of it and of the dtypes that it may be cast to.
Tensor special_values(DType dtype);

// A tensor whose element `i` is element `i / run % size` of `values`.
Tensor repeated(const Tensor& values, const Extents& extents, std::int64_t run = 1);

// `values`, converted as by `cast`.
Tensor tensor_of(DType dtype, const Extents& extents, const std::vector<double>& values);

}  // namespace sinter::test
