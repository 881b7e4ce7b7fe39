// How a register tile gets at an operand: straight from its buffer, or from a copy of one block in scratch.
#pragma once

#include "sinter/codegen/cpu/schedule/vector_loops.hpp"

namespace sinter::cpu {

// A block of a matrix, by its own rows and columns.
struct Block {
  Dim rows;
  Dim columns;
  // False where `columns` is known to be whole vectors, which its form may not show.
  bool ragged = true;
  // One element, or a vector of them along one of the two directions.
  std::function<Value(const Dim& row, const Dim& column, const Lanes& lanes)> element;
};

// A row-major matrix in the thread's scratch, padded to whole vectors both ways.
class ScratchMatrix {
 public:
  ScratchMatrix(Builder& k, DType dtype, const Dim& rows, const Dim& columns, int lanes);

  Value load(const Dim& row, const Dim& column) const;
  void store(const Dim& row, const Dim& column, Value value) const;

  // Copies `block` in, by vectors along its rows. The padding that this covers gets arbitrary values.
  void fill(const Block& block) const;
  // The same for a block that is contiguous down its columns: squares are transposed in registers.
  void fill_transposing(const Block& block) const;

 private:
  Builder& k_;
  int lanes_;
  Dim stride_;
  Buffer buffer_;
};

// The last two axes of one of a contraction's operands.
class MatrixOperand {
 public:
  MatrixOperand(Frame& frame, ir::Value value) : frame_(frame), value_(value) {}

  const Shape& shape() const { return frame_.graph().type(value_).shape; }
  // Whether single elements are plain loads, cheap enough for a tile's inner loop.
  bool is_direct() const;
  // Whether neighbours along `axis`, -1 or -2, are neighbours in memory.
  bool is_contiguous_along(int axis) const;
  // The same for "are one and the same element".
  bool is_constant_along(int axis) const { return stride_along(axis) == Dim(0); }

  // `index` may have more leading axes than the operand, and stretch its axes of size 1.
  Value element(const Index& index, const Lanes& lanes = {}) const;

 private:
  std::optional<Dim> stride_along(int axis) const;

  Frame& frame_;
  ir::Value value_;
};

// `batch` followed by `row` and `column`.
Index matrix_index(Index batch, const Dim& row, const Dim& column);

// A block whose elements a tile broadcasts one at a time. It is copied only if its operand is not direct.
class BroadcastBlock {
 public:
  using Reader = std::function<Value(const Dim& row, const Dim& column)>;

  // For blocks of at most this size.
  BroadcastBlock(Builder& k, const MatrixOperand& operand, DType dtype, const Dim& rows, const Dim& columns,
                 int lanes);

  Reader open(const Block& block) const;

 private:
  std::optional<ScratchMatrix> copy_;
};

}  // namespace sinter::cpu
