// The way from a register tile's sums to memory.
#pragma once

#include "sinter/codegen/cpu/schedule/even_split.hpp"
#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"
#include "sinter/codegen/kernel/tile.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {

// Whether the epilogue is short enough for each of a tile's registers to have its own copy.
bool has_short_epilogue(const kernel::Frame& frame);

// A long epilogue is a chain of dependent instructions, so it takes this many vectors side by side to keep a
// core busy.
inline constexpr int vectors_per_long_epilogue = 4;

// As `for_vectors`, for a body that is the epilogue.
void for_epilogue_vectors(kernel::Frame& frame, const Dim& length, int lanes, bool ragged,
                          const kernel::VectorBody& body);

// Fetches what the epilogue reads and writes in `columns` columns from `point` on, of tensors as large as the
// result. A tile's rows are short and far apart, so the processor does not foresee these accesses.
void prefetch_epilogue(kernel::Frame& frame, const kernel::Index& point, int columns);

// Where a tile lies in a product's result.
struct TilePlace {
  Dim batch;
  Stretch rows;
  Dim first_column;
};

// Passes a product's tiles through its epilogue.
class TileEpilogue {
 public:
  TileEpilogue(kernel::Frame& frame, const kernel::Product& product, const kernel::TileShape& tile)
      : frame_(frame), product_(product), tile_(tile) {}

  // For the tile below this one, which the thread will come to next.
  void prefetch_below(const TilePlace& place) const;

  bool can_take_registers() const;
  void finish(const TilePlace& place, const kernel::Tile& tile) const;
  // With one copy of the epilogue, for a row of `tiles` tiles that lie in `sums` from row `top` on.
  void finish(const TilePlace& place, const ScratchMatrix& sums, const Dim& top, const Dim& tiles = 1) const;

 private:
  kernel::Index point(const TilePlace& place, const Dim& row, const Dim& column) const {
    return product_.result_index(place.batch, place.rows.first + row, place.first_column + column);
  }

  kernel::Frame& frame_;
  const kernel::Product& product_;
  kernel::TileShape tile_;
};

}  // namespace sinter::cpu
