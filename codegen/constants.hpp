// The constants that a program's kernels read: some as they are, and matrices packed for their register
// tiles.
#pragma once

#include "sinter/codegen/kernel/frame.hpp"

namespace sinter {

class ConstantPool {
 public:
  // Where `binding`, whose node holds `value`, will lie. Asking again gives the same place.
  BufferRef place(const kernel::Binding& binding, const Tensor& value);

  struct Matrix {
    Tensor value;
    kernel::Binding layout;
    std::int64_t offset;  // in the first constant
  };
  // What `pack` will pack.
  std::span<const Matrix> matrices() const { return matrices_; }

  // The program's constants. Each matrix is let go of as soon as it is packed.
  std::vector<Tensor> pack() &&;

 private:
  std::map<kernel::Binding, BufferRef> places_;
  // The first holds every packed matrix, in the order of use: one block can lie on huge pages, and a kernel's
  // prefetch runs on into the next kernel's weights.
  std::vector<Tensor> constants_{Tensor()};
  std::vector<Matrix> matrices_;
  std::int64_t packed_bytes_ = 0;
};

}  // namespace sinter
