// The left matrix of a convolution as a product. It has a row for each output pixel, holding the channels of
// each pixel under the kernel. It is never stored: its elements are found in the image as they are needed.
#pragma once

#include "sinter/codegen/kernel/contraction.hpp"

namespace sinter::kernel {

class Patches {
 public:
  // A row's image, and then its first position on each spatial axis, which may lie in the padding.
  using Window = std::vector<Value>;

  struct Pixel {
    Index index;   // its image and position, with 0 for a coordinate that lies in the padding
    Value inside;  // false in the padding
  };

  Patches(Builder& k, const Product& product) : k_(k), product_(product), conv_(*product.convolution()) {}

  std::span<const Dim> kernel() const;
  // Of one group.
  const Dim& channels() const { return product_.right().shape().end()[-2]; }

  Window window(const Dim& row) const;
  // What lies under `tap`, on as many of the spatial axes as that has.
  Pixel pixel(const Window& window, const Index& tap) const;

  // As `MatrixOperand::stored_vector`, along the depth from `first_step`, which is a multiple of the lanes.
  Value stored_vector(const Dim& group, const Dim& row, const Dim& first_step, const Lanes& lanes) const;

 private:
  Builder& k_;
  const Product& product_;
  const ir::Conv& conv_;
};

}  // namespace sinter::kernel
