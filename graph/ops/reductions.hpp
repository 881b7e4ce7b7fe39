// Ops that combine or order the elements along axes, and matrix products.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

// The axes of a reduction: `sum(x)` for all, `sum(x, -1)`, or `sum(x, {0, 2})`.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}

  std::optional<std::vector<int>> list;
};

// Reductions. With `keep_dims` the reduced axes stay, with size 1.
GraphTensor sum(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                Location location = Location::current());
GraphTensor prod(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                 Location location = Location::current());
GraphTensor mean(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                 Location location = Location::current());
GraphTensor max(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                Location location = Location::current());
GraphTensor min(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                Location location = Location::current());
// The i64 row-major position, among the reduced axes, of the first NaN or else the first extreme.
GraphTensor argmax(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                   Location location = Location::current());
GraphTensor argmin(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false,
                   Location location = Location::current());

// The sum of squared deviations from the mean, divided by the count minus `correction`.
GraphTensor var(const GraphTensor& x, const Axes& axes = {}, bool keep_dims = false, int correction = 0,
                Location location = Location::current());
// Undoes a broadcast from `shape`, by summing.
GraphTensor sum_to(const GraphTensor& x, const Shape& shape, Location location = Location::current());

struct ScanOptions {
  bool exclusive = false;  // leaves each element out of its own result
  bool reverse = false;    // runs from the end
};
GraphTensor cumsum(const GraphTensor& x, int axis = -1, const ScanOptions& options = {},
                   Location location = Location::current());
GraphTensor cumprod(const GraphTensor& x, int axis = -1, const ScanOptions& options = {},
                    Location location = Location::current());

// Equal elements keep their order, and NaN counts as the greatest. Positions are i64.
GraphTensor argsort(const GraphTensor& x, int axis = -1, bool descending = false,
                    Location location = Location::current());
GraphTensor sort(const GraphTensor& x, int axis = -1, bool descending = false,
                 Location location = Location::current());
struct TopK {
  GraphTensor values;
  GraphTensor indices;
};
// The first `k` of the sorted axis.
TopK top_k(const GraphTensor& x, const Dim& k, int axis = -1, bool largest = true,
           Location location = Location::current());

// NumPy's `einsum`, with or without `->` and `...`.
GraphTensor einsum(std::string_view equation, const std::vector<GraphTensor>& operands,
                   Location location = Location::current());
// NumPy's `matmul`: leading axes broadcast, and a vector counts as a row on the left or a column on the
// right.
GraphTensor matmul(const GraphTensor& a, const GraphTensor& b, Location location = Location::current());

}  // namespace sinter
