#include "sinter/passes/precision/narrow_matrix.hpp"

#include <cmath>

namespace sinter::passes {
namespace {

constexpr float greatest_step = 127;
// The least magnitudes that round to infinity.
constexpr float f16_overflow = 65520;
constexpr float bf16_overflow = 0x1.FFp127F;
// A line whose weights are all below this is given it as its scale, so that no inverse overflows.
constexpr float least_scale = 0x1p-100F;

// To the nearest integer, for a magnitude below 2^22. The sum has no bits left for a fraction.
float round_small(float value) {
  constexpr float shift = 0x1.8p23F;
  return (value + shift) - shift;
}

// Rows are scaled first. Trained networks multiply their largest activations by rows of small weights, whose
// rounding errors would otherwise outweigh all the others.
NarrowMatrix quantise(const Tensor& matrix) {
  const std::int64_t rows = matrix.extents()[0];
  const std::int64_t columns = matrix.extents()[1];
  const auto row_of = [&](std::int64_t row) { return matrix.data().subspan(row * columns, columns); };
  std::vector<float> row_scales(rows, least_scale);
  std::vector<float> column_scales(columns, least_scale);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::span<const float> weights = row_of(row);
    float peak = least_scale;
    for (const float weight : weights) peak = std::max(peak, std::abs(weight));
    row_scales[row] = peak;
    for (std::int64_t column = 0; column < columns; ++column)
      column_scales[column] = std::max(column_scales[column], std::abs(weights[column] / peak));
  }
  for (float& scale : column_scales) scale /= greatest_step;

  Tensor elements(DType::i8, matrix.extents());
  std::int8_t* steps = elements.mutable_data<std::int8_t>().data();
  for (std::int64_t row = 0; row < rows; ++row, steps += columns) {
    const std::span<const float> weights = row_of(row);
    const float peak = row_scales[row];
    for (std::int64_t column = 0; column < columns; ++column)
      steps[column] = static_cast<std::int8_t>(round_small(weights[column] / peak / column_scales[column]));
  }
  return {std::move(elements),
          {{Tensor::of({rows, 1}, row_scales), Tensor::of({1, columns}, column_scales)}}};
}

}  // namespace

std::optional<NarrowMatrix> narrow_matrix(const Tensor& matrix, WeightFormat format) {
  const float limit = format == WeightFormat::f16 ? f16_overflow : bf16_overflow;
  if (!std::ranges::all_of(matrix.data(), [&](float weight) { return std::abs(weight) < limit; }))
    return std::nullopt;
  if (format == WeightFormat::int8) return quantise(matrix);
  return NarrowMatrix{matrix.cast(format == WeightFormat::f16 ? DType::f16 : DType::bf16)};
}

}  // namespace sinter::passes
