// The algebra of Winograd's minimal filtering, which trades a convolution's products for additions.
#pragma once

#include <compare>
#include <vector>

namespace sinter::kernel {

// F(outputs, taps): that many neighbouring outputs of a filter g over inputs d, as
//
//   output_transform * ((weight_transform * g) ⊙ (input_transform * d))
//
// There are `size()` inputs and as many products, which must be 1, 4 or 6.
struct MinimalFilter {
  using Matrix = std::vector<std::vector<double>>;

  int outputs = 1;
  int taps = 1;

  int size() const { return outputs + taps - 1; }
  Matrix input_transform() const;   // [size, size]
  Matrix weight_transform() const;  // [size, taps]
  Matrix output_transform() const;  // [outputs, size]

  auto operator<=>(const MinimalFilter&) const = default;
};

}  // namespace sinter::kernel
