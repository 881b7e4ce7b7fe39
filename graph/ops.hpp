// The ops on GraphTensors. Operands broadcast as in NumPy and must share a dtype; an axis may be negative.
// Each op checks its operands at once, and throws an Error that cites the caller's line.
#pragma once

#include <variant>

#include "sinter/graph/graph.hpp"

namespace sinter {

// A tensor, or a number that takes the dtype of the tensor beside it. It remembers the line that made it.
struct Operand {
  Operand(GraphTensor tensor, Location where = Location::current())
      : value(std::move(tensor)), location(where) {}

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number, Location where = Location::current()) : value(widen(number)), location(where) {}

  std::variant<GraphTensor, Tensor> value;
  Location location;

 private:
  template <typename Number>
  static Tensor widen(Number number) {
    using Integer = std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>;
    using Wide = std::conditional_t<std::is_floating_point_v<Number>, double, Integer>;
    return Tensor::of<Wide>({}, {static_cast<Wide>(number)});
  }
};

// Arithmetic. Integers wrap; their division truncates, and gives 0 for a divisor of 0.
GraphTensor operator-(const Operand& x);
GraphTensor operator+(const Operand& a, const Operand& b);
GraphTensor operator-(const Operand& a, const Operand& b);
GraphTensor operator*(const Operand& a, const Operand& b);
GraphTensor operator/(const Operand& a, const Operand& b);
// The remainder with the divisor's sign, as Python's `%`.
GraphTensor mod(const Operand& a, const Operand& b);
// The remainder with the dividend's sign, as C's `%` and `fmod`.
GraphTensor rem(const Operand& a, const Operand& b);
GraphTensor pow(const Operand& base, const Operand& exponent);
// These three pass NaN on.
GraphTensor minimum(const Operand& a, const Operand& b);
GraphTensor maximum(const Operand& a, const Operand& b);
GraphTensor relu(const Operand& x);
GraphTensor abs(const Operand& x);
// -1 or 1; zeros and NaN stay as they are.
GraphTensor sign(const Operand& x);

// Functions of floats. `round` takes ties to even.
GraphTensor floor(const Operand& x);
GraphTensor ceil(const Operand& x);
GraphTensor round(const Operand& x);
GraphTensor sqrt(const Operand& x);
GraphTensor exp(const Operand& x);
GraphTensor log(const Operand& x);
GraphTensor tanh(const Operand& x);
GraphTensor sigmoid(const Operand& x);
GraphTensor erf(const Operand& x);
GraphTensor sin(const Operand& x);
GraphTensor cos(const Operand& x);

// Comparisons, which give bool.
GraphTensor equal(const Operand& a, const Operand& b);
GraphTensor not_equal(const Operand& a, const Operand& b);
GraphTensor operator<(const Operand& a, const Operand& b);
GraphTensor operator<=(const Operand& a, const Operand& b);
GraphTensor operator>(const Operand& a, const Operand& b);
GraphTensor operator>=(const Operand& a, const Operand& b);

// Logical on bool, bitwise on integers.
GraphTensor operator~(const Operand& x);
GraphTensor operator&(const Operand& a, const Operand& b);
GraphTensor operator|(const Operand& a, const Operand& b);
GraphTensor operator^(const Operand& a, const Operand& b);

// `a` where the condition holds, else `b`. Two numbers give f32, or i64 if both are integers.
GraphTensor where(const GraphTensor& condition, const Operand& a, const Operand& b);
// Floats saturate into integers, with NaN giving 0.
GraphTensor cast(const GraphTensor& x, DType dtype, Location location = Location::current());

// One size may be -1, which takes up the rest.
GraphTensor reshape(const GraphTensor& x, Shape shape, Location location = Location::current());
// The result's axis `i` is `x`'s axis `axes[i]`.
GraphTensor permute(const GraphTensor& x, std::vector<int> axes, Location location = Location::current());
// Swaps the last two axes.
GraphTensor transpose(const GraphTensor& x, Location location = Location::current());
GraphTensor broadcast_to(const GraphTensor& x, Shape shape, Location location = Location::current());
// Adds an axis of size 1, which is `axis` in the result.
GraphTensor unsqueeze(const GraphTensor& x, int axis, Location location = Location::current());
// Removes an axis of size 1.
GraphTensor squeeze(const GraphTensor& x, int axis, Location location = Location::current());

// Python's `start:stop:step`: negative ends count from the back, and ends beyond the axis are clamped.
struct Range {
  std::optional<Dim> start;
  std::optional<Dim> stop;
  std::int64_t step = 1;
};
GraphTensor slice(const GraphTensor& x, int axis, const Range& range,
                  Location location = Location::current());
GraphTensor concat(const std::vector<GraphTensor>& pieces, int axis, Location location = Location::current());
// NumPy's `take`. A negative index counts from the end; one out of range fails the run.
GraphTensor gather(const GraphTensor& x, const GraphTensor& indices, int axis = 0,
                   Location location = Location::current());
// PyTorch's `gather`: the result has the indices' shape.
GraphTensor gather_elements(const GraphTensor& x, const GraphTensor& indices, int axis,
                            Location location = Location::current());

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

// NumPy's `matmul`: leading axes broadcast, and a vector counts as a row on the left or a column on the
// right.
GraphTensor matmul(const GraphTensor& a, const GraphTensor& b, Location location = Location::current());

GraphTensor softmax(const GraphTensor& x, int axis = -1, Location location = Location::current());

struct NormOptions {
  std::optional<GraphTensor> weight;
  std::optional<GraphTensor> bias;
  double epsilon = 1e-5;
  int axis = -1;  // the first of the trailing axes that are normalised
};
// (x - mean) / sqrt(variance + epsilon) * weight + bias
GraphTensor layer_norm(const GraphTensor& x, const NormOptions& options = {},
                       Location location = Location::current());
// x / sqrt(mean(x * x) + epsilon) * weight + bias
GraphTensor rms_norm(const GraphTensor& x, const NormOptions& options = {},
                     Location location = Location::current());

struct GeluOptions {
  bool approximate = false;  // by tanh
};
GraphTensor gelu(const GraphTensor& x, const GeluOptions& options = {},
                 Location location = Location::current());

struct AttentionOptions {
  // Stretches to [..., queries, keys]. A bool mask keeps the scores where it is true; a float one is added.
  std::optional<GraphTensor> mask;
  std::optional<double> scale;  // by default 1 / sqrt(depth)
  bool causal = false;          // query `i` sees the keys up to `i`
};
// softmax(q k^T * scale + mask) v, for q [..., queries, depth], k [..., keys, depth] and v [..., keys,
// width].
GraphTensor attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                      const AttentionOptions& options = {}, Location location = Location::current());

}  // namespace sinter
