// How a register tile gets at an operand: straight from its buffer, or from a copy of one block in scratch.
#pragma once

#include "sinter/codegen/kernel/contraction.hpp"
#include "sinter/codegen/kernel/tile.hpp"

namespace sinter::cpu {

// A block of a matrix, by its own rows and columns.
struct Block {
  Dim rows;
  Dim columns;
  // False where `columns` is known to be whole vectors, which its form may not show.
  bool ragged = true;
  // One element, or a vector of them along one of the two directions.
  std::function<kernel::Value(const Dim& row, const Dim& column, const kernel::Lanes& lanes)> element;
};

// A row-major matrix in the thread's scratch, padded to whole vectors both ways.
class ScratchMatrix {
 public:
  ScratchMatrix(kernel::Builder& k, DType dtype, const Dim& rows, const Dim& columns, int lanes);

  kernel::Value load(const Dim& row, const Dim& column) const { return load(row, column, {lanes_}); }
  kernel::Value load(const Dim& row, const Dim& column, const kernel::Lanes& lanes) const;
  void store(const Dim& row, const Dim& column, kernel::Value value) const;
  // Adds `tile` to the elements from (`top`, `left`) on. A sum's first run, number 0, replaces them instead.
  void accumulate(const kernel::Tile& tile, const Dim& top, const Dim& left, const Dim& run) const;

  // Copies `block` in, by vectors along its rows. The padding that this covers gets arbitrary values.
  void fill(const Block& block) const;
  // The same for a block that is contiguous down its columns: squares are transposed in registers.
  void fill_transposing(const Block& block) const;

 private:
  kernel::Builder& k_;
  int lanes_;
  Dim stride_;
  kernel::Buffer buffer_;
};

// A block whose elements a tile broadcasts one at a time. It is copied only if its operand is not direct.
class BroadcastBlock {
 public:
  using Reader = std::function<kernel::Value(const Dim& row, const Dim& column)>;

  // For blocks of at most this size.
  BroadcastBlock(kernel::Builder& k, const kernel::MatrixOperand& operand, DType dtype, const Dim& rows,
                 const Dim& columns, int lanes);

  Reader open(const Block& block) const;

 private:
  std::optional<ScratchMatrix> copy_;
};

}  // namespace sinter::cpu
