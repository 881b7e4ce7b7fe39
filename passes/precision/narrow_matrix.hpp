// A matrix of f32 weights in fewer bits.
#pragma once

#include "sinter/passes/options.hpp"

namespace sinter::passes {

struct NarrowMatrix {
  // In int8, an element stands for `row_scales[row] * elements[row][column] * column_scales[column]`.
  struct Scales {
    Tensor rows;     // [rows, 1]
    Tensor columns;  // [1, columns]
  };

  Tensor elements;
  std::optional<Scales> scales;
};

// Nothing if the format cannot hold a weight: one that is not finite, or that would round to infinity.
std::optional<NarrowMatrix> narrow_matrix(const Tensor& matrix, WeightFormat format);

}  // namespace sinter::passes
