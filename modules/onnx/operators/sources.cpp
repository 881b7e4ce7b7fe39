// Operators that make a tensor from attributes or sizes.
#include <cmath>

#include "sinter/graph/types/convert.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

Tensor constant_value(Call& call) {
  if (const auto tensor = call.tensor("value")) return *tensor;
  if (const auto real = call.real("value_float")) return Tensor::scalar(DType::f32, *real);
  if (const auto integer = call.integer("value_int")) return Tensor::of<std::int64_t>({}, {*integer});
  if (const auto reals = call.reals("value_floats")) return Tensor::of({std::ssize(*reals)}, *reals);
  if (const auto integers = call.integers("value_ints"))
    return Tensor::of({std::ssize(*integers)}, *integers);
  call.check_all_read();
  reject("it has no value");
}

Results import_constant(Call& call) { return call.graph().constant(constant_value(call)); }

Results import_constant_of_shape(Call& call) {
  const Tensor value = call.tensor("value").value_or(Tensor());
  if (value.size() != 1) reject("the value is {}, not one number", value.type());
  return broadcast_to(call.graph().constant(value.reshape({})), call.input_dims(0));
}

Results import_eye_like(Call& call) {
  const GraphTensor x = call.input(0);
  if (x.rank() != 2) reject("{} is not a matrix", x.type());
  const DType dtype = dtype_attribute(call, "dtype", x.dtype());
  return eye(call.graph(), x.dim(0), x.dim(1), call.integer("k").value_or(0), dtype);
}

Results import_shape(Call& call) {
  const Shape shape = call.input(0).shape();
  const std::int64_t rank = std::ssize(shape);
  const auto position = [&](std::string_view name, std::int64_t by_default) {
    const std::int64_t axis = call.opset() < 15 ? by_default : call.integer(name).value_or(by_default);
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = position("start", 0);
  const std::int64_t end = std::max(start, position("end", rank));
  return dim_vector(call.graph(), {shape.begin() + start, shape.begin() + end});
}

Results import_size(Call& call) { return call.graph().dim_value(element_count(call.input(0).shape())); }

// A symbolic range has whole ends, even as floats: such an end is a size that has been cast.
Dim whole_range_length(Call& call) {
  const std::int64_t delta = call.input_integers(2).front();
  if (delta == 0) reject("the step is 0");
  const Dim low = call.input_dims(delta > 0 ? 0 : 1).front();
  const Dim high = call.input_dims(delta > 0 ? 1 : 0).front();
  // The step's size and the span may each be too large for an i64.
  const auto bits = [](std::int64_t number) { return static_cast<std::uint64_t>(number); };
  const std::uint64_t step = delta > 0 ? bits(delta) : 0 - bits(delta);
  if (!low.is_static() || !high.is_static()) {
    const Dim span = max(high - low, 0);
    return step >= INT64_MAX ? min(span, 1) : ceil_div(span, static_cast<std::int64_t>(step));
  }
  if (high.value() <= low.value()) return 0;
  const std::uint64_t length = (bits(high.value()) - bits(low.value()) - 1) / step + 1;
  if (length > INT64_MAX) reject("its length {} overflows 64 bits", length);
  return static_cast<std::int64_t>(length);
}

Dim float_range_length(Call& call, DType dtype) {
  if (call.input_is_symbolic(0) || call.input_is_symbolic(1)) {
    for (int i = 0; i < 3; ++i) {
      const double number = call.input_is_symbolic(i) ? 0 : call.input_value(i).as_double(0);
      if (number != std::trunc(number)) refuse("a symbolic end and a fraction");
    }
    return whole_range_length(call);
  }
  const double delta = call.input_value(2).as_double(0);
  const double start = call.input_value(0).as_double(0);
  const double span = Tensor::scalar(dtype, call.input_value(1).as_double(0) - start).as_double(0);
  const double length = std::ceil(span / delta);
  if (!std::isfinite(length)) reject("it has no finite length");
  return convert<std::int64_t>(std::max(length, 0.0));
}

Results import_range(Call& call) {
  const DType dtype = call.input(0).dtype();
  for (int i = 0; i < 3; ++i) {
    const TensorType type = call.input(i).type();
    if (type.dtype != dtype || element_count(type.shape) != 1)
      reject("input {} is {}, not one {}", i, type, dtype);
  }
  if (call.opset() >= 27 && call.integer("stash_type").value_or(1) != 1 && is_half(dtype))
    refuse("a stash_type other than float");
  const DType work = arithmetic_dtype(dtype);
  const Dim length = is_float(dtype) ? float_range_length(call, work) : whole_range_length(call);
  const auto is_constant = [&](int index, double number) {
    const std::optional<Tensor> constant = call.input_constant(index);
    return constant && constant->as_double(0) == number;
  };
  GraphTensor range = cast(call.graph().iota(length), work);
  if (!is_constant(2, 1)) range = range * cast(reshape(call.input(2), {}), work);
  if (!is_constant(0, 0)) range = range + cast(reshape(call.input(0), {}), work);
  return cast(range, dtype);
}

constexpr auto table = std::to_array<Operator>({
    {"Constant", 1, import_constant, "No strings or sparse values."},
    {"ConstantOfShape", 9, import_constant_of_shape},
    {"EyeLike", 9, import_eye_like},
    {"Range", 11, import_range, "The step must not be symbolic."},
    {"Shape", 1, import_shape},
    {"Size", 1, import_size},
});

}  // namespace

std::span<const Operator> source_operators() { return table; }

GraphTensor dim_vector(Graph& graph, const std::vector<Dim>& dims, DType dtype) {
  if (is_static(dims)) return graph.constant(Tensor::of({std::ssize(dims)}, evaluate(dims)).cast(dtype));
  std::vector<GraphTensor> pieces;
  pieces.reserve(dims.size());
  for (const Dim& dim : dims) pieces.push_back(reshape(graph.dim_value(dim, dtype), {1}));
  return concat(pieces, 0);
}

}  // namespace sinter::onnx
