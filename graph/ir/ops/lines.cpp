#include "sinter/graph/ir/ops/lines.hpp"

#include <numeric>

#include "sinter/graph/ir/ops/movement.hpp"
#include "sinter/graph/ir/ops/scalar.hpp"
#include "sinter/graph/ir/ops/strided.hpp"

namespace sinter::ir {
namespace {

// Calls `visit(first, stride)` for each line along `axis`.
template <typename Visit>
void for_each_line(const Extents& extents, int axis, Visit visit) {
  if (element_count(extents) == 0) return;
  const Strides strides = dense_strides(extents);
  Extents others = extents;
  others[axis] = 1;
  for_each_offset(others, strides, [&](std::int64_t, std::int64_t first) { visit(first, strides[axis]); });
}

template <typename T>
T combined(Combine combine, T old, T update) {
  switch (combine) {
    case Combine::add: return scalar::add(old, update);
    case Combine::mul: return scalar::multiply(old, update);
    case Combine::max: return scalar::maximum(old, update);
    case Combine::min: return scalar::minimum(old, update);
    case Combine::replace: break;
  }
  return update;
}

template <typename T>
bool comes_before(T a, T b) {
  return a < b || (!std::isnan(a) && std::isnan(b));
}

}  // namespace

std::string_view Scan::name() const {
  constexpr std::array<std::string_view, scan_kind_count> names = {"cumsum", "cumprod", "linear_scan"};
  return names.at(static_cast<std::size_t>(kind));
}

TensorType Scan::infer(Inference& in) const {
  in.expect_operands(kind == ScanKind::linear ? 2 : 1);
  if (in.common_dtype() == DType::boolean)
    in.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");
  in.expect_axis(axis);
  in.expect_shape(in.operands().back().shape, in[0].shape, "shapes differ");
  return in[0];
}

Tensor Scan::evaluate(const Evaluation& in) const {
  return scalar::in_widest_type(in.dtype, [&]<typename T>(T) {
    const Tensor first_operand = in[0].cast(dtype_of<T>());
    Tensor result = in.operands.back().cast(dtype_of<T>());
    const std::span<T> h = result.mutable_data<T>();
    const std::span<const T> a = first_operand.data<T>();
    const std::int64_t length = in.extents[axis];
    for_each_line(in.extents, axis, [&](std::int64_t first, std::int64_t stride) {
      const std::int64_t step = reverse ? -stride : stride;
      std::int64_t at = reverse ? first + (length - 1) * stride : first;
      for (std::int64_t i = 1; i < length; ++i, at += step) {
        const T carried = kind == ScanKind::sum ? h[at] : scalar::multiply(a[at + step], h[at]);
        h[at + step] = kind == ScanKind::prod ? carried : scalar::add(carried, h[at + step]);
      }
    });
    return result.cast(in.dtype);
  });
}

TensorType ArgSort::infer(Inference& in) const {
  in.expect_operands(1);
  in.expect_axis(axis);
  return {DType::i64, in[0].shape};
}

Tensor ArgSort::evaluate(const Evaluation& in) const {
  return scalar::in_widest_type(in[0].dtype(), [&]<typename T>(T) {
    const Tensor operand = in[0].cast(dtype_of<T>());
    const std::span<const T> keys = operand.data<T>();
    Tensor result = in.zeros();
    const std::span<std::int64_t> positions = result.mutable_data<std::int64_t>();
    for_each_line(in.extents, axis, [&](std::int64_t first, std::int64_t stride) {
      std::vector<std::int64_t> order(in.extents[axis]);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, [&](T a, T b) { return descending ? comes_before(b, a) : comes_before(a, b); },
          [&](std::int64_t i) { return keys[first + i * stride]; });
      for (std::size_t i = 0; i < order.size(); ++i) positions[first + i * stride] = order[i];
    });
    return result;
  });
}

std::string_view Scatter::name() const {
  constexpr std::array<std::string_view, combine_count> names = {"scatter", "scatter_add", "scatter_mul",
                                                                 "scatter_max", "scatter_min"};
  return names.at(static_cast<std::size_t>(combine));
}

TensorType Scatter::infer(Inference& in) const {
  in.expect_operands(3);
  if (in[0].dtype != in[2].dtype)
    in.fail(ErrorCode::type_mismatch, "the data and the updates differ in dtype", "Cast one of them");
  if (in[0].dtype == DType::boolean && (combine == Combine::add || combine == Combine::mul))
    in.fail(ErrorCode::type_mismatch, "is not defined on bool", "Cast first");
  const Shape gathered = elements ? gathered_elements_shape(in, axis) : gathered_shape(in, axis);
  in.expect_shape(in[2].shape, gathered, "the updates are not shaped like a gather at the indices");
  return in[0];
}

// Gathering the data's own positions tells where each update lands.
Tensor Scatter::evaluate(const Evaluation& in) const {
  Tensor positions(DType::i64, in.extents);
  const std::span<std::int64_t> numbers = positions.mutable_data<std::int64_t>();
  std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
  const std::array operands{positions, in[1]};
  const Evaluation lookup{operands, DType::i64, in[2].extents(), in.bindings};
  const Tensor targets = elements ? GatherElements{axis}.evaluate(lookup) : Gather{axis}.evaluate(lookup);
  return scalar::in_widest_type(in.dtype, [&]<typename T>(T) {
    Tensor result = in[0].cast(dtype_of<T>());
    const Tensor updates = in[2].cast(dtype_of<T>());
    const std::span<T> data = result.mutable_data<T>();
    const T* update = updates.data<T>().data();
    for (const std::int64_t target : targets.data<std::int64_t>())
      data[target] = combined(combine, data[target], *update++);
    return result.cast(in.dtype);
  });
}

}  // namespace sinter::ir
