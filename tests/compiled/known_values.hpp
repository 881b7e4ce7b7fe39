// Checks many results of one graph against values that were worked out elsewhere.
#pragma once

#include <numeric>

#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {

class KnownValues {
 public:
  Graph graph;

  GraphTensor input(Shape shape, Tensor value) {
    const DType dtype = inputs_.emplace_back(std::move(value)).dtype();
    return graph.input("x" + std::to_string(inputs_.size()), std::move(shape), dtype);
  }

  GraphTensor given(const Extents& extents, const std::vector<double>& values, DType dtype = DType::f32) {
    return input(to_shape(extents), tensor_of(dtype, extents, values));
  }

  GraphTensor vector(const std::vector<double>& values, DType dtype = DType::f32) {
    return given({std::ssize(values)}, values, dtype);
  }

  // An input that holds 1, 2, 3, ... in row-major order.
  GraphTensor counting(const Shape& shape, DType dtype = DType::f32) {
    const Extents extents = evaluate(shape, sizes_);
    std::vector<double> values(element_count(extents));
    std::iota(values.begin(), values.end(), 1);
    return input(shape, tensor_of(dtype, extents, values));
  }

  // A symbol that turns out to be `size`.
  Dim dim(const std::string& name, std::int64_t size) {
    sizes_.set(name, size);
    return graph.dim(name);
  }

  void expect(const GraphTensor& result, const Extents& extents, const std::vector<double>& values) {
    result.retrieve("y" + std::to_string(expected_.size()));
    expected_.push_back(tensor_of(result.dtype(), extents, values));
  }

  // For a result whose shape is not in question.
  void expect(const GraphTensor& result, const std::vector<double>& values) {
    expect(result, evaluate(result.shape(), sizes_), values);
  }

  // Uncompiled and compiled, with passes on and off. A fault counts the outputs from 0.
  void check(double tolerance = 0) const {
    const std::array ways{Way{.passes = false}, Way{}, Way{.target = native_target(), .passes = false},
                          Way{native_target()}};
    check(ways, tolerance);
  }

  void check(std::span<const Way> ways, double tolerance = 0) const {
    const Trial trial{inputs_, Expectation(expected_, tolerance)};
    const Comparison result = compare_ways(graph.ir(), {&trial, 1}, ways);
    CHECK_MESSAGE(result.agrees(), result.faults);
  }

 private:
  Bindings sizes_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> expected_;
};

}  // namespace sinter::test
