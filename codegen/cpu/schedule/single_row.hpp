// One row times a packed matrix, as in a step of decoding. Each weight is used once, so memory sets the pace:
// a task reads two panels side by side, which the processor fetches faster by itself than one with
// prefetches.
#pragma once

#include "sinter/codegen/cpu/schedule/packed_matrix.hpp"

namespace sinter::cpu {

class SingleRow {
 public:
  // For a product whose right matrix is packed in panels as wide as `tile`.
  static bool suits(const kernel::Product& product, const kernel::TileShape& tile);

  // It sums in runs of `run_length`, as the tiles of many rows do, and so gives the same bits.
  SingleRow(kernel::Frame& frame, const kernel::Product& product, const PackedMatrix& packed,
            const kernel::TileShape& tile, std::int64_t run_length);

  // The kernel's loop over tasks: this class's in a run with one row, and otherwise `count` of `body`.
  void for_tasks_or(const Dim& count, const kernel::Builder::LoopBody& body) const;

 private:
  void prefetch(const Dim& task, const Dim& step) const;
  void multiply(const Dim& task) const;

  kernel::Frame& frame_;
  kernel::Builder& k_;
  const kernel::Product& product_;
  const PackedMatrix& packed_;
  std::int64_t panel_width_;
  kernel::TileShape tile_;  // over both panels
  std::int64_t run_length_;
  kernel::Buffer sums_;
  LeftRows left_;
};

}  // namespace sinter::cpu
