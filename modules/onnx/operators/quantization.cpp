// Quantisation, in which an integer q stands for (q - zero_point) * scale. Products are summed in i32.
#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/images.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

bool is_single(const GraphTensor& x) { return element_count(x.shape()) == 1; }

// A scale or a zero point, for all of `x` or for each slice along `axis`, shaped to stretch to x.
GraphTensor per_slice(const GraphTensor& parameter, const GraphTensor& x, std::int64_t axis) {
  if (is_single(parameter)) return reshape(parameter, {});
  if (parameter.rank() != 1) reject("{} is neither one number nor a list", parameter.type());
  const int position = to_axis(axis, x.rank());
  return along(reshape(parameter, {x.dim(position)}), position, x.rank());
}

// Input `index` of QuantizeLinear or DequantizeLinear, which may also be for each block along the axis.
GraphTensor linear_parameter(Call& call, int index) {
  const GraphTensor x = call.input(0);
  const GraphTensor parameter = call.input(index);
  if (call.opset() < 13 && !is_single(parameter)) reject("{} is not one number", parameter.type());
  const std::int64_t axis = call.integer("axis").value_or(1);
  const std::int64_t block = call.opset() < 21 ? 0 : call.integer("block_size").value_or(0);
  if (block == 0 || is_single(parameter)) return per_slice(parameter, x, axis);
  if (block < 0) reject("block_size is {}", block);
  const int position = to_axis(axis, x.rank());
  Shape blocks = x.shape();
  blocks[position] = ceil_div(blocks[position], block);
  if (parameter.rank() != x.rank() ||
      (is_static(blocks) && is_static(parameter.shape()) && parameter.shape() != blocks))
    reject("{} is not for blocks of {} in {}", parameter.type(), block, x.type());
  return gather(reshape(parameter, blocks), call.graph().iota(x.dim(position)) / block, position);
}

// The attribute `name`, in which 0 too means the default.
DType optional_dtype(Call& call, std::string_view name, DType by_default) {
  return call.integer(name).value_or(0) == 0 ? by_default : dtype_attribute(call, name, by_default);
}

// The cast saturates.
GraphTensor quantized(const GraphTensor& steps, const GraphTensor& zero_point) {
  const GraphTensor whole = round(widened(steps));
  return cast(whole + cast(zero_point, whole.dtype()), zero_point.dtype());
}

Results import_quantize(Call& call) {
  call.ignore("saturate");  // it is for 8-bit floats
  const GraphTensor scale = linear_parameter(call, 1);
  const DType dtype =
      optional_dtype(call, "output_dtype", call.has_input(2) ? call.input(2).dtype() : DType::u8);
  const GraphTensor zero_point =
      call.has_input(2) ? linear_parameter(call, 2) : call.graph().scalar(0, dtype);
  if (!is_integer(dtype) || zero_point.dtype() != dtype)
    reject("it cannot give {} with a zero point of {}", dtype, zero_point.dtype());
  const DType precision = optional_dtype(call, "precision", scale.dtype());
  if (!is_float(precision)) refuse("a division in {}", precision);
  return quantized(cast(call.input(0), precision) / cast(scale, precision), zero_point);
}

Results import_dequantize(Call& call) {
  const GraphTensor scale = linear_parameter(call, 1);
  const DType dtype = optional_dtype(call, "output_dtype", scale.dtype());
  if (!is_float(dtype)) reject("it cannot give {}", dtype);
  const DType wide = arithmetic_dtype(dtype);
  GraphTensor steps = cast(call.input(0), wide);
  if (call.has_input(2)) steps = steps - cast(linear_parameter(call, 2), wide);
  return cast(steps * cast(scale, wide), dtype);
}

// An input of all zeros gets the scale 1, where the specification's formula would divide by 0.
Results import_dynamic_quantize(Call& call) {
  const GraphTensor x = call.input(0);
  const GraphTensor low = minimum(min(x), 0);
  const GraphTensor range = maximum(max(x), 0) - low;
  const GraphTensor scale = where(equal(range, 0), 1, range / 255);
  const GraphTensor zero_point = cast(round(-low / scale), DType::u8);
  return std::vector{quantized(x / scale, zero_point), scale, zero_point};
}

// A matrix's parameter may already have the shape of a stack of rows or columns.
GraphTensor parameter_along(const GraphTensor& parameter, const GraphTensor& x, int axis) {
  return axis < 0 && parameter.rank() > 1 ? parameter : per_slice(parameter, x, axis);
}

// Input `index` less the zero point in input `zero`, which may vary along `axis`.
GraphTensor centred(Call& call, int index, int zero, int axis) {
  const GraphTensor x = call.input(index);
  if (!is_integer(x.dtype())) reject("{} does not hold integers", x.type());
  const GraphTensor wide = cast(x, DType::i32);
  return call.has_input(zero) ? wide - cast(parameter_along(call.input(zero), x, axis), DType::i32) : wide;
}

Results import_matmul_integer(Call& call) {
  return stretching_matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1));
}

Results import_conv_integer(Call& call) {
  return channels_first(convolve(call, centred(call, 0, 2, 1), centred(call, 1, 3, 0)));
}

// The sums of a QLinear operator in the output's units. The first operand's scale is along `axis` of them,
// and the second's along the last.
GraphTensor requantized(Call& call, const GraphTensor& sums, int axis) {
  const auto scale = [&](int index, int position) {
    return cast(parameter_along(call.input(index), sums, position), DType::f32);
  };
  const GraphTensor factor = scale(1, axis) * scale(4, -1) / scale(6, axis);
  return quantized(cast(sums, DType::f32) * factor, parameter_along(call.input(7), sums, axis));
}

// For an i8 result out of range, the specification saturates, but the cases of ONNX 1.21 wrap round.
// A vector is a matrix until the end, so that the other operand's scales meet the axes that they are for.
Results import_qlinear_matmul(Call& call) {
  if (call.input(7).dtype() == DType::i8) refuse("an i8 result");
  const GraphTensor a = centred(call, 0, 2, -2);
  const GraphTensor b = centred(call, 3, 5, -1);
  const bool row = a.rank() == 1;
  const bool column = b.rank() == 1;
  GraphTensor result =
      requantized(call, stretching_matmul(row ? unsqueeze(a, 0) : a, column ? unsqueeze(b, 1) : b), -2);
  if (row) result = squeeze(result, -2);
  return column ? squeeze(result, -1) : result;
}

Results import_qlinear_conv(Call& call) {
  if (!is_single(call.input(1))) reject("the input's scale {} is not one number", call.input(1).type());
  const GraphTensor sums = convolve(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0));
  return channels_first(requantized(call, add_bias(call, 8, sums), -1));
}

constexpr auto table = std::to_array<Operator>({
    {"QuantizeLinear", 10, import_quantize},
    {"DequantizeLinear", 10, import_dequantize},
    {"DynamicQuantizeLinear", 11, import_dynamic_quantize},
    {"MatMulInteger", 10, import_matmul_integer},
    {"ConvInteger", 10, import_conv_integer},
    {"QLinearMatMul", 10, import_qlinear_matmul, "The result is u8."},
    {"QLinearConv", 10, import_qlinear_conv},
});

}  // namespace

std::span<const Operator> quantization_operators() { return table; }

}  // namespace sinter::onnx
