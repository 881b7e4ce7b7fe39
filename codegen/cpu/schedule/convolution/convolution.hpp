// The CPU's loop nests for a convolution, and what they share.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/kernel/contraction.hpp"
#include "sinter/codegen/kernel/tile.hpp"

namespace sinter::cpu {

// For any convolution.
void schedule_implicit_product(kernel::Frame& frame, const Machine& machine);

// Where `fusion::is_small_depthwise` holds.
void schedule_depthwise(kernel::Frame& frame, const Machine& machine);

// Whether the weight is a constant with few channels to a group.
bool suits_strips(const kernel::Frame& frame, const kernel::Product& product);
void schedule_strips(kernel::Frame& frame, const Machine& machine);

// A filter for each spatial axis, or none if Winograd's algorithm does not apply or would not pay. The choice
// depends neither on the batch nor on anything that only a run knows.
std::vector<kernel::MinimalFilter> choose_winograd(const kernel::Frame& frame, const kernel::Product& product,
                                                   const Machine& machine);
kernel::TileShape winograd_tile(const kernel::Product& product, const Machine& machine);
void schedule_winograd(kernel::Frame& frame, const Machine& machine,
                       std::span<const kernel::MinimalFilter> filters);

// Lets the tasks that one thread runs in a row share what the first of them put in its scratch.
class ScratchMemo {
 public:
  // It must be the first to take scratch, whose first word is the one that a launch clears.
  explicit ScratchMemo(kernel::Builder& k);

  // Runs `fill` unless the thread last did so for the same `key`.
  void fill_for(const Dim& key, const kernel::Builder::Body& fill) const;

 private:
  kernel::Builder& k_;
  kernel::Buffer last_key_;
};

}  // namespace sinter::cpu
