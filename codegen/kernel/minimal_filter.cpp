// Toom-Cook multiplication, transposed: polynomials are evaluated at some points, multiplied there, and
// interpolated. The last point is infinity, where a polynomial's value is its leading coefficient.
#include "sinter/codegen/kernel/minimal_filter.hpp"

#include <cmath>

#include "sinter/graph/types/format.hpp"

namespace sinter::kernel {
namespace {

using Row = std::vector<double>;

// Opposite points share half of their arithmetic. Points that lie around 1 magnify rounding errors
// less than half as much as 1 and 2 do. Their powers are all exact in f32.
Row finite_points(int size) {
  if (size == 1) return {};
  if (size == 4) return {0, 1, -1};
  if (size == 6) return {0, 0.625, -0.625, 1.5, -1.5};
  fail(ErrorCode::internal, "there is no minimal filter of {} products", size);
}

// Evaluates a polynomial of `terms` coefficients: a row for each point.
MinimalFilter::Matrix evaluation(int size, int terms) {
  MinimalFilter::Matrix matrix(size, Row(terms));
  const Row points = finite_points(size);
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (int power = 0; power < terms; ++power) matrix[i][power] = std::pow(points[i], power);
  }
  matrix.back().back() = 1;
  return matrix;
}

}  // namespace

// Row i is the polynomial, with a leading 1, whose roots are the finite points other than number i.
MinimalFilter::Matrix MinimalFilter::input_transform() const {
  const Row points = finite_points(size());
  Matrix matrix(size(), Row(size()));
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    Row& row = matrix[i];
    row.front() = 1;
    for (std::size_t root = 0; root < points.size(); ++root) {
      if (root == i) continue;
      for (std::size_t power = row.size(); power-- > 0;)
        row[power] = (power > 0 ? row[power - 1] : 0) - points[root] * row[power];
    }
  }
  return matrix;
}

// It takes Lagrange's denominators, which cost nothing on a constant.
MinimalFilter::Matrix MinimalFilter::weight_transform() const {
  const Row points = finite_points(size());
  Matrix matrix = evaluation(size(), taps);
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t other = 0; other < points.size(); ++other) {
      if (other == i) continue;
      for (double& entry : matrix[i]) entry /= points[i] - points[other];
    }
  }
  return matrix;
}

MinimalFilter::Matrix MinimalFilter::output_transform() const {
  Matrix matrix(outputs);
  for (const Row& powers : evaluation(size(), outputs)) {
    for (int output = 0; output < outputs; ++output) matrix[output].push_back(powers[output]);
  }
  return matrix;
}

}  // namespace sinter::kernel
