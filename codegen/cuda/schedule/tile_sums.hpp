// A thread's share of a tile's sums, which stays in registers: for ordinary arithmetic, or for tensor cores.
#pragma once

#include "sinter/codegen/cuda/schedule/panel.hpp"

namespace sinter::cuda {

class TileSums {
 public:
  using Reader = std::function<Patch(Side side, const Dim& position, const Dim& word)>;

  // The threads in a block that computes `tile`.
  static int threads_for(const BlockTile& tile);
  // All zeros.
  static std::unique_ptr<TileSums> make(const ProductBlock& block, const BlockTile& tile);

  virtual ~TileSums() = default;

  // Adds this thread's slice of step `number`, whose panels `read` reads.
  virtual void add_step(const Dim& number, const Reader& read) const = 0;
  virtual std::vector<PartialSums> parts() const = 0;
};

}  // namespace sinter::cuda
