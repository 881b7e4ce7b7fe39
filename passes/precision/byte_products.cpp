#include "sinter/passes/precision/byte_products.hpp"

#include <limits>

namespace sinter::passes {
namespace {

constexpr int least_i8 = -128;
constexpr int greatest_i8 = 127;

// cast(bytes, i32) - zero, where `zero` is the same along each row.
struct Centred {
  Value bytes = no_match;
  Value zero = no_match;
};

Value bytes_under(const Rewriter& rewrite, Value value) {
  const Node* cast = rewrite.producer<ir::Cast>(value);
  if (cast == nullptr) return no_match;
  const DType dtype = rewrite.type(cast->input(0)).dtype;
  return dtype == DType::u8 || dtype == DType::i8 ? cast->input(0) : no_match;
}

Centred match_centred(const Rewriter& rewrite, Value value) {
  const Node* difference = rewrite.producer(value, Function::sub);
  if (difference == nullptr) return {bytes_under(rewrite, value)};
  const Shape& zeros = rewrite.shape(difference->input(1));
  if (rewrite.shape(difference->input(0)) != difference->type.shape || (!zeros.empty() && zeros.back() != 1))
    return {};
  return {bytes_under(rewrite, difference->input(0)), difference->input(1)};
}

// An i32 matrix as `bytes + offsets`, with an offset for each column.
struct Split {
  Tensor bytes;
  Tensor offsets;
  Tensor column_sums;  // of the whole matrix, wrapped
};

std::optional<Split> split_into_bytes(const Tensor& matrix) {
  const std::span<const std::int32_t> values = matrix.data<std::int32_t>();
  const std::int64_t columns = matrix.extents().back();
  std::vector<std::int64_t> low(columns, std::numeric_limits<std::int32_t>::max());
  std::vector<std::int64_t> high(columns, std::numeric_limits<std::int32_t>::min());
  std::vector<std::int64_t> sums(columns);
  for (std::int64_t start = 0; start < matrix.size(); start += columns) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const std::int64_t value = values[start + column];
      low[column] = std::min(low[column], value);
      high[column] = std::max(high[column], value);
      sums[column] += value;
    }
  }
  std::vector<std::int64_t> offsets(columns);
  for (std::int64_t column = 0; column < columns; ++column) {
    if (high[column] - low[column] > greatest_i8 - least_i8) return std::nullopt;
    offsets[column] = std::clamp<std::int64_t>(0, high[column] - greatest_i8, low[column] - least_i8);
  }
  Tensor bytes(DType::i8, matrix.extents());
  const std::span<std::int8_t> narrow = bytes.mutable_data<std::int8_t>();
  for (std::int64_t start = 0; start < matrix.size(); start += columns) {
    for (std::int64_t column = 0; column < columns; ++column)
      narrow[start + column] = static_cast<std::int8_t>(values[start + column] - offsets[column]);
  }
  return Split{std::move(bytes), Tensor::of({columns}, offsets).cast(DType::i32),
               Tensor::of({columns}, sums).cast(DType::i32)};
}

}  // namespace

// (a - z) @ (B + o) -> a @ B + sum(a) * o - z * sum(B + o), with both sums along the depth
Value multiply_bytes(Rewriter& rewrite, const Node& node) {
  if (!node.is_plain_matmul() || node.type.dtype != DType::i32) return no_match;
  const Tensor* matrix = rewrite.tensor(node.input(1));
  auto [left, zero] = match_centred(rewrite, node.input(0));
  if (matrix == nullptr || matrix->rank() != 2 || matrix->size() == 0 || left == no_match) return no_match;
  const std::optional<Split> right = split_into_bytes(*matrix);
  if (!right) return rewrite.decline("a column's weights do not fit in a byte");

  if (rewrite.type(left).dtype == DType::i8) {
    const Value shift = rewrite.scalar_like(node.input(0), -least_i8);
    left = rewrite.cast(rewrite.add(rewrite.cast(left, DType::i32), shift), DType::u8);
    zero = zero == no_match ? shift : rewrite.add(zero, shift);
  }
  Value result = rewrite.make(ir::MatMul{DType::i32}, {left, rewrite.constant(right->bytes)});
  if (std::ranges::any_of(right->offsets.data<std::int32_t>(), [](int offset) { return offset != 0; })) {
    const Value sums = rewrite.make(ir::Reduce{ir::Reduction::sum, {rewrite.type(left).rank() - 1}},
                                    {rewrite.cast(left, DType::i32)});
    result = rewrite.add(result, rewrite.mul(sums, rewrite.constant(right->offsets)));
  }
  if (zero == no_match) return result;
  return rewrite.apply(Function::sub, {result, rewrite.mul(zero, rewrite.constant(right->column_sums))});
}

}  // namespace sinter::passes
