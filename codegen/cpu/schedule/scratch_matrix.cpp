#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {

using namespace kernel;

ScratchMatrix::ScratchMatrix(Builder& k, DType dtype, const Dim& rows, const Dim& columns, int lanes)
    : k_(k),
      lanes_(lanes),
      stride_(ceil_div(columns, lanes) * lanes),
      buffer_(k.scratch(dtype, ceil_div(rows, lanes) * lanes * stride_)) {}

Value ScratchMatrix::load(const Dim& row, const Dim& column, const Lanes& lanes) const {
  return k_.load(buffer_, row * stride_ + column, {lanes.count});
}

void ScratchMatrix::store(const Dim& row, const Dim& column, Value value) const {
  k_.store(buffer_, row * stride_ + column, value, {lanes_});
}

void ScratchMatrix::accumulate(const Tile& tile, const Dim& top, const Dim& left, const Dim& run) const {
  const auto put = [&](bool adds) {
    tile.for_each([&](int row, const Dim& columns, Value sums) {
      store(top + row, left + columns, adds ? load(top + row, left + columns) + sums : sums);
    });
  };
  k_.if_less(0, run, [&] { put(true); }, [&] { put(false); });
}

void ScratchMatrix::fill(const Block& block) const {
  k_.for_each(block.rows, [&](const Dim& row) {
    for_vectors(k_, block.columns, lanes_, block.ragged, [&](const Dim& column, const Lanes& lanes) {
      store(row, column, block.element(row, column, lanes));
    });
  });
}

void ScratchMatrix::fill_transposing(const Block& block) const {
  k_.for_each(ceil_div(block.columns, lanes_), [&](const Dim& square) {
    const Dim first_column = square * lanes_;
    const Dim last_column = block.columns - 1;
    for_masked_vectors(k_, block.rows, lanes_, may_leave_remainder(block.rows, lanes_),
                       [&](const Dim& rows, const Lanes& lanes) {
                         std::vector<Value> vectors;
                         for (int i = 0; i < lanes_; ++i) {
                           const Dim column =
                               block.ragged ? min(first_column + i, last_column) : first_column + i;
                           vectors.push_back(k_.splat(block.element(rows, column, lanes), lanes_));
                         }
                         vectors = transpose(std::move(vectors));
                         for (int i = 0; i < lanes_; ++i)
                           store(rows - k_.lane(lanes_) + i, first_column + k_.lane(lanes_), vectors[i]);
                       });
  });
}

BroadcastBlock::BroadcastBlock(Builder& k, const MatrixOperand& operand, DType dtype, const Dim& rows,
                               const Dim& columns, int lanes) {
  if (!operand.is_direct()) copy_.emplace(k, dtype, rows, columns, lanes);
}

BroadcastBlock::Reader BroadcastBlock::open(const Block& block) const {
  if (!copy_)
    return [element = block.element](const Dim& row, const Dim& column) { return element(row, column, {}); };
  copy_->fill(block);
  return [this](const Dim& row, const Dim& column) { return copy_->load(row, column); };
}

}  // namespace sinter::cpu
