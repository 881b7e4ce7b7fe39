#include "sinter/graph/ir/ops/movement.hpp"

#include <cstring>
#include <numeric>

#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

void check_gather(Inference& in, int axis) {
  in.expect_axis(axis);
  if (!is_integer(in[1].dtype)) in.fail(ErrorCode::type_mismatch, "the indices must be integers");
  in.require_at_most(min(element_count(in[1].shape), 1), in[0].shape[axis],
                     "no index is valid on an empty axis");
}

std::int64_t checked_index(const Tensor& indices, std::int64_t position, std::int64_t extent) {
  const std::int64_t index = indices.as_integer(position);
  if (index >= extent || index < (is_signed_integer(indices.dtype()) ? -extent : 0)) {
    fail(ErrorCode::index_out_of_range, "index {} is out of range for an axis of size {}", index, extent);
  }
  return index < 0 ? index + extent : index;
}

// The bytes that one step along `axis` covers.
std::int64_t bytes_below(const Tensor& tensor, int axis) {
  return element_count(std::span(tensor.extents()).subspan(axis + 1)) * size_of(tensor.dtype());
}

std::int64_t count_above(const Tensor& tensor, int axis) {
  return element_count(std::span(tensor.extents()).first(axis));
}

}  // namespace

TensorType Reshape::infer(Inference& in) const {
  in.expect_operands(1);
  in.expect_sizes(shape);
  in.unify(element_count(in[0].shape), element_count(shape),
           fmt::format("{} has another element count", to_string(shape)));
  return {in[0].dtype, shape};
}

TensorType Permute::infer(Inference& in) const {
  in.expect_operands(1);
  std::vector<int> identity(in[0].rank());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::ranges::is_permutation(axes, identity)) {
    in.fail(ErrorCode::invalid_argument,
            fmt::format("[{}] does not name each axis once", fmt::join(axes, ",")));
  }
  TensorType result{in[0].dtype, {}};
  for (const int axis : axes) result.shape.push_back(in[0].shape[axis]);
  return result;
}

Tensor Permute::evaluate(const Evaluation& in) const {
  const Strides dense = dense_strides(in[0].extents());
  Strides strides;
  for (const int axis : axes) strides.push_back(dense[axis]);
  return copy_strided(in[0], in.extents, strides);
}

TensorType Broadcast::infer(Inference& in) const {
  in.expect_operands(1);
  in.expect_sizes(shape);
  const std::string problem = fmt::format("cannot stretch to {}", to_string(shape));
  const Shape& from = in[0].shape;
  if (from.size() > shape.size()) in.fail(ErrorCode::shape_mismatch, problem);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) in.unify(from[axis], shape[axis + shape.size() - from.size()], problem);
  }
  return {in[0].dtype, shape};
}

Tensor Broadcast::evaluate(const Evaluation& in) { return broadcast_to(in[0], in.extents); }

TensorType Slice::infer(Inference& in) const {
  in.expect_operands(1);
  in.expect_axis(axis);
  in.expect_sizes({size});
  if (step == 0) in.fail(ErrorCode::invalid_argument, "the step is 0");
  const Dim last = start + (size - 1) * step;
  const std::string problem = fmt::format("{} elements from {} by {} leave axis {}", size, start, step, axis);
  in.require_at_most(0, step > 0 ? start : last, problem);
  in.require_at_most((step > 0 ? last : start) + 1, in[0].shape[axis], problem);
  TensorType result = in[0];
  result.shape[axis] = size;
  return result;
}

Tensor Slice::evaluate(const Evaluation& in) const {
  Strides strides = dense_strides(in[0].extents());
  const std::int64_t first = start.evaluate(in.bindings) * strides[axis];
  strides[axis] *= in.extents[axis] > 1 ? step : 0;
  return copy_strided(in[0], in.extents, strides, first);
}

TensorType Pad::infer(Inference& in) const {
  in.expect_operands(2);
  in.common_dtype();
  if (in[1].rank() != 0) in.fail(ErrorCode::shape_mismatch, "the fill must be a scalar");
  in.expect_axis(axis);
  in.expect_sizes({size});
  if (step < 1) in.fail(ErrorCode::invalid_argument, "the step must be positive");
  const Dim& count = in[0].shape[axis];
  const std::string problem =
      fmt::format("{} elements from {} by {} do not fit in {}", count, start, step, size);
  in.require_at_most(0, start, problem);
  in.require_at_most(start + (count - 1) * step + 1, size, problem);
  TensorType result = in[0];
  result.shape[axis] = size;
  return result;
}

Tensor Pad::evaluate(const Evaluation& in) const {
  Tensor result = broadcast_to(in[1], in.extents);
  Strides strides = dense_strides(in.extents);
  const std::int64_t first = start.evaluate(in.bindings) * strides[axis];
  strides[axis] *= in[0].extents()[axis] > 1 ? step : 0;
  const std::int64_t width = size_of(in.dtype);
  std::byte* target = result.mutable_bytes().data();
  for_each_offset(in[0].extents(), strides, [&](std::int64_t position, std::int64_t offset) {
    std::memcpy(target + (first + offset) * width, &in[0].bytes()[position * width], width);
  });
  return result;
}

Dim count_windows(Inference& in, const Dim& length, const Dim& size, std::int64_t stride,
                  std::int64_t dilation) {
  if (stride < 1 || dilation < 1)
    in.fail(ErrorCode::invalid_argument, "strides and dilations must be positive");
  in.require_at_most(1, size, "a window is empty");
  const Dim reach = (size - 1) * dilation + 1;
  in.require_at_most(reach, length, fmt::format("a window spans {}, but its axis only {}", reach, length));
  return (length - reach) / stride + 1;
}

TensorType Windows::infer(Inference& in) const {
  in.expect_operands(1);
  in.expect_axis(axis);
  TensorType result = in[0];
  result.shape[axis] = count_windows(in, result.shape[axis], size, stride, dilation);
  result.shape.insert(result.shape.begin() + axis + 1, size);
  return result;
}

Tensor Windows::evaluate(const Evaluation& in) const {
  Strides strides = dense_strides(in[0].extents());
  const std::int64_t unit = strides[axis];
  strides[axis] = in.extents[axis] > 1 ? unit * stride : 0;
  strides.insert(strides.begin() + axis + 1, in.extents[axis + 1] > 1 ? unit * dilation : 0);
  return copy_strided(in[0], in.extents, strides);
}

TensorType Concat::infer(Inference& in) const {
  in.expect_operands(1, std::numeric_limits<std::size_t>::max());
  in.expect_axis(axis);
  TensorType result{in.common_dtype(), in[0].shape};
  for (const TensorType& piece : std::span(in.operands()).subspan(1)) {
    if (piece.rank() != result.rank()) in.fail(ErrorCode::shape_mismatch, "ranks differ");
    for (int i = 0; i < result.rank(); ++i) {
      Dim& dim = result.shape[i];
      dim = i == axis ? dim + piece.shape[i]
                      : in.unify(dim, piece.shape[i], fmt::format("sizes differ on axis {}", i));
    }
  }
  return result;
}

Tensor Concat::evaluate(const Evaluation& in) const {
  Tensor result = in.zeros();
  if (result.size() == 0) return result;
  std::byte* target = result.mutable_bytes().data();
  for (std::int64_t outer = 0; outer < count_above(result, axis); ++outer) {
    for (const Tensor& piece : in.operands) {
      const std::int64_t length = piece.extents()[axis] * bytes_below(piece, axis);
      target = std::copy_n(piece.bytes().data() + outer * length, length, target);
    }
  }
  return result;
}

Shape gathered_shape(Inference& in, int axis) {
  check_gather(in, axis);
  Shape shape = in[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), in[1].shape.begin(), in[1].shape.end());
  return shape;
}

TensorType Gather::infer(Inference& in) const {
  in.expect_operands(2);
  return {in[0].dtype, gathered_shape(in, axis)};
}

Tensor Gather::evaluate(const Evaluation& in) const {
  Tensor result = in.zeros();
  if (result.size() == 0) return result;
  const std::int64_t extent = in[0].extents()[axis];
  const std::int64_t length = bytes_below(in[0], axis);
  std::byte* target = result.mutable_bytes().data();
  for (std::int64_t outer = 0; outer < count_above(in[0], axis); ++outer) {
    for (std::int64_t i = 0; i < in[1].size(); ++i) {
      const std::int64_t row = outer * extent + checked_index(in[1], i, extent);
      target = std::copy_n(in[0].bytes().data() + row * length, length, target);
    }
  }
  return result;
}

Shape gathered_elements_shape(Inference& in, int axis) {
  check_gather(in, axis);
  if (in[0].rank() != in[1].rank()) in.fail(ErrorCode::shape_mismatch, "ranks differ");
  for (int i = 0; i < in[0].rank(); ++i) {
    if (i == axis) continue;
    in.require_at_most(in[1].shape[i], in[0].shape[i],
                       fmt::format("the indices outgrow the data on axis {}", i));
  }
  return in[1].shape;
}

TensorType GatherElements::infer(Inference& in) const {
  in.expect_operands(2);
  return {in[0].dtype, gathered_elements_shape(in, axis)};
}

Tensor GatherElements::evaluate(const Evaluation& in) const {
  Tensor result = in.zeros();
  Strides strides = dense_strides(in[0].extents());
  const std::int64_t stride = std::exchange(strides[axis], 0);
  const std::int64_t width = size_of(in.dtype);
  std::byte* target = result.mutable_bytes().data();
  for_each_offset(in.extents, strides, [&](std::int64_t position, std::int64_t offset) {
    const std::int64_t source = offset + stride * checked_index(in[1], position, in[0].extents()[axis]);
    std::memcpy(target + position * width, &in[0].bytes()[source * width], width);
  });
  return result;
}

}  // namespace sinter::ir
