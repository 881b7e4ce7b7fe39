#include "sinter/graph/ir/ops/reductions.hpp"

#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

template <typename T>
T combine(Reduction reduction, T a, T b) {
  switch (reduction) {
    case Reduction::sum: return scalar::add(a, b);
    case Reduction::prod: return scalar::multiply(a, b);
    case Reduction::max: return scalar::maximum(a, b);
    default: return scalar::minimum(a, b);
  }
}

// `rows` gives each element of `operand` the position of its result.
template <typename T>
Tensor fold(Reduction reduction, const Tensor& operand, const Strides& rows, const Evaluation& in) {
  const std::span<const T> values = operand.data<T>();
  Tensor result = broadcast_to(identity_of(reduction, in.dtype).cast(operand.dtype()), in.extents);
  const std::span<T> totals = result.mutable_data<T>();
  for_each_offset(operand.extents(), rows, [&](std::int64_t position, std::int64_t row) {
    totals[row] = combine(reduction, totals[row], values[position]);
  });
  return result.cast(in.dtype);
}

template <typename T>
Tensor find_extreme(Reduction reduction, const Tensor& operand, const Strides& rows, const Evaluation& in) {
  const std::span<const T> values = operand.data<T>();
  Tensor result = in.zeros();
  const std::span<std::int64_t> found = result.mutable_data<std::int64_t>();
  std::vector<T> best(found.size());
  std::vector<std::int64_t> seen(found.size());
  for_each_offset(operand.extents(), rows, [&](std::int64_t position, std::int64_t row) {
    const T value = values[position];
    const bool beyond = reduction == Reduction::argmax ? value > best[row] : value < best[row];
    if (seen[row] == 0 || beyond || (std::isnan(value) && !std::isnan(best[row]))) {
      best[row] = value;
      found[row] = seen[row];
    }
    ++seen[row];
  });
  return result;
}

template <typename T>
Tensor multiply_matrices(const Evaluation& in) {
  const auto with_batch = [&](const Tensor& matrix) {
    Extents extents = in.extents;
    std::copy(matrix.extents().end() - 2, matrix.extents().end(), extents.end() - 2);
    return broadcast_to(matrix, extents).cast(dtype_of<T>());
  };
  // One right-hand matrix serves all the rows as it is.
  const bool shared = in[1].rank() == 2;
  const Tensor left = with_batch(in[0]);
  const Tensor right = shared ? in[1].cast(dtype_of<T>()) : with_batch(in[1]);
  Tensor result(dtype_of<T>(), in.extents);
  const std::int64_t rows = in.extents.end()[-2];
  const std::int64_t columns = in.extents.back();
  const std::int64_t depth = left.extents().back();
  const T* a = left.data<T>().data();
  T* sums = result.mutable_data<T>().data();
  for (std::int64_t row = 0; row * columns < result.size(); ++row, sums += columns) {
    const T* b = right.data<T>().data() + (shared ? 0 : row / rows * depth * columns);
    for (std::int64_t k = 0; k < depth; ++k, ++a, b += columns) {
      const T factor = *a;
      for (std::int64_t j = 0; j < columns; ++j)
        sums[j] = scalar::add(sums[j], scalar::multiply(factor, b[j]));
    }
  }
  return result.cast(in.dtype);
}

// The dtype of a matmul that widens its operands.
DType widened_dtype(const Inference& in, DType to) {
  if (to != DType::f32 && to != DType::i32)
    in.fail(ErrorCode::type_mismatch, fmt::format("widens to f32 or i32, not to {}", to));
  for (const TensorType& operand : in.operands()) {
    const bool is_byte = operand.dtype == DType::i8 || operand.dtype == DType::u8;
    if (operand.dtype != to && !is_byte && arithmetic_dtype(operand.dtype) != to)
      in.fail(ErrorCode::type_mismatch, fmt::format("cannot widen {} to {}", operand.dtype, to),
              "Cast first");
  }
  return to;
}

}  // namespace

Tensor identity_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::sum || reduction == Reduction::prod) {
    return Tensor::scalar(dtype, reduction == Reduction::sum ? 0 : 1);
  }
  const bool lowest = reduction == Reduction::max || reduction == Reduction::argmax;
  if (dtype == DType::boolean) return Tensor::scalar(dtype, lowest ? 0 : 1);
  return Tensor::scalar(dtype, lowest ? -HUGE_VAL : HUGE_VAL);  // which saturates into an integer
}

std::string_view Reduce::name() const {
  constexpr std::array<std::string_view, reduction_count> names = {"sum", "prod",   "max",
                                                                   "min", "argmax", "argmin"};
  return names.at(static_cast<std::size_t>(reduction));
}

TensorType Reduce::infer(Inference& in) const {
  in.expect_operands(1);
  if (in[0].dtype == DType::boolean && (reduction == Reduction::sum || reduction == Reduction::prod)) {
    in.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");
  }
  if (std::ranges::adjacent_find(axes, std::greater_equal{}) != axes.end()) {
    in.fail(ErrorCode::invalid_argument,
            fmt::format("the axes [{}] repeat or descend", fmt::join(axes, ",")));
  }
  TensorType result{gives_index(reduction) ? DType::i64 : in[0].dtype, in[0].shape};
  for (const int axis : axes) {
    in.expect_axis(axis);
    if (gives_index(reduction)) in.require_at_most(1, in[0].shape[axis], "an empty axis has no extreme");
    result.shape[axis] = 1;
  }
  return result;
}

Tensor Reduce::evaluate(const Evaluation& in) const {
  const Strides rows = broadcast_strides(in.extents, in[0].rank());
  return scalar::in_widest_type(in[0].dtype(), [&]<typename T>(T) {
    const Tensor operand = in[0].cast(dtype_of<T>());
    return gives_index(reduction) ? find_extreme<T>(reduction, operand, rows, in)
                                  : fold<T>(reduction, operand, rows, in);
  });
}

TensorType MatMul::infer(Inference& in) const {
  in.expect_operands(2);
  const DType dtype = to ? widened_dtype(in, *to) : in.common_dtype();
  if (dtype == DType::boolean) in.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");
  if (in[0].rank() < 2 || in[1].rank() < 2)
    in.fail(ErrorCode::shape_mismatch, "needs at least two axes a side");
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  in.unify(a.back(), b.end()[-2], "inner sizes differ", a.back() == b.back() ? "Transpose the second?" : "");
  Shape shape = in.broadcast(batch_of(a), batch_of(b));
  shape.insert(shape.end(), {a.end()[-2], b.back()});
  return {dtype, std::move(shape)};
}

Tensor MatMul::evaluate(const Evaluation& in) {
  return scalar::in_widest_type(in.dtype, [&]<typename T>(T) { return multiply_matrices<T>(in); });
}

}  // namespace sinter::ir
