// What every schedule of a matmul or an attention needs: its operands as matrices, and its epilogue.
#pragma once

#include "sinter/codegen/kernel/site.hpp"

namespace sinter::kernel {

// The last two axes of one of a contraction's operands.
class MatrixOperand {
 public:
  // Its elements are computed in the arithmetic dtype of `result`, which by default is its own dtype.
  MatrixOperand(Frame& frame, ir::Value value, std::optional<DType> result = std::nullopt)
      : frame_(frame), value_(value), arithmetic_(arithmetic_dtype(result.value_or(dtype()))) {}

  DType dtype() const { return frame_.graph().type(value_).dtype; }
  const Shape& shape() const { return frame_.graph().type(value_).shape; }
  // Whether single elements are plain loads, cheap enough for a tile's inner loop.
  bool is_direct() const;
  // Whether neighbours along `axis`, -1 or -2, are neighbours in memory.
  bool is_contiguous_along(int axis) const;
  // The same for "are one and the same element".
  bool is_constant_along(int axis) const { return stride_along(axis) == Dim(0); }

  // `index` may have more leading axes than the operand, and stretch its axes of size 1.
  Value element(const Index& index, const Lanes& lanes = {}) const;
  // The same in the bits that memory holds, and always as a vector, with 0 in the lanes that the mask clears.
  Value stored_vector(const Index& index, const Lanes& lanes) const;
  // Asks the caches for an element, which need not exist.
  void prefetch(const Index& index) const;

 private:
  std::optional<Dim> stride_along(int axis) const;

  Frame& frame_;
  ir::Value value_;
  DType arithmetic_;
};

// `batch` followed by `row` and `column`.
Index matrix_index(Index batch, const Dim& row, const Dim& column);

// A matmul as `batches()` products of [rows, depth] by [depth, columns]. Leading axes along which the right
// matrix does not change count as rows, so a linear layer is one tall product. A convolution is one product
// for each group, whose rows are output pixels and whose left matrix is its `Patches`.
class Product {
 public:
  explicit Product(Frame& frame);

  // What it is computed in.
  DType dtype() const { return arithmetic_dtype(node_.type.dtype); }
  const ir::Node& node() const { return node_; }
  // Null for a matmul.
  const ir::Conv* convolution() const { return node_.as<ir::Conv>(); }
  const MatrixOperand& left() const { return left_; }
  const MatrixOperand& right() const { return right_; }

  // How many of the result's leading axes tell the products apart.
  std::size_t batch_rank() const { return batch_shape_.size(); }
  Dim batches() const { return element_count(batch_shape_); }
  Dim rows() const { return element_count(row_shape_); }
  const Dim& depth() const { return depth_; }
  const Dim& columns() const { return columns_; }

  // Indices in the left matrix, the right one and the result. The arguments must be in range in active lanes.
  // A convolution has a left matrix only if its kernel is one pixel, without padding.
  Index left_index(const Dim& batch, const Dim& row, const Dim& step) const;
  Index right_index(const Dim& batch, const Dim& step, const Dim& column) const;
  Index result_index(const Dim& batch, const Dim& row, const Dim& column) const {
    return index(batch, row, column, columns());
  }

 private:
  Index index(const Dim& batch, const Dim& row, const Dim& last, const Dim& last_extent) const;

  Builder& k_;
  const ir::Node& node_;
  MatrixOperand left_;
  MatrixOperand right_;
  Shape batch_shape_;
  Shape row_shape_;
  Dim depth_;
  Dim columns_;
};

// Given the contraction's `result` at `point`, computes and stores the rest of its kernel there.
void emit_epilogue(Frame& frame, const Index& point, Value result, const Lanes& lanes);

}  // namespace sinter::kernel
