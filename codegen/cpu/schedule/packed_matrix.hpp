// A product's constant right matrix, packed for its register tile, and the left rows that go with it.
// Weights stay as narrow as the graph has them. A tile widens them, unless the machine can multiply several
// at once: then each step of the tile takes that many of the depth.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"

namespace sinter::cpu {

// How the right operand of `product` is packed, if it is.
std::optional<kernel::Binding> panel_layout(const ir::Graph& graph, const ir::Node& product,
                                            const Machine& machine);

class PackedMatrix {
 public:
  PackedMatrix(kernel::Frame& frame, const kernel::Product& product, const kernel::Binding& layout,
               int lanes);

  // Elements of the depth to a step.
  int interleave() const { return interleave_; }
  const Dim& steps() const { return steps_; }

  // A tile's factor for one vector of a panel's columns.
  kernel::Value load(const Dim& panel, const Dim& step, const Dim& columns) const;
  // The panels are one sequence of slots, each a column's weights for one step.
  void prefetch(const Dim& first_slot, std::int64_t slots) const;

 private:
  kernel::Builder& k_;
  DType stored_;
  DType arithmetic_;
  int width_;
  int lanes_;
  int interleave_;
  Dim steps_;
  kernel::Buffer buffer_;
};

// Some rows of a product's left matrix, as the factors of a tile whose steps take `interleave` elements.
class LeftRows {
 public:
  // For at most this many rows and steps at a time.
  LeftRows(kernel::Builder& k, const kernel::Product& product, int interleave, int rows, const Dim& steps,
           int lanes);

  // Rows and steps are then counted from the first of each.
  BroadcastBlock::Reader open(const Dim& batch, const Dim& first_row, const Dim& rows, const Dim& first_step,
                              const Dim& steps) const;

 private:
  kernel::Builder& k_;
  const kernel::Product& product_;
  int interleave_;
  int lanes_;
  std::optional<BroadcastBlock> single_;
  Dim stride_;
  kernel::Buffer grouped_;
};

}  // namespace sinter::cpu
