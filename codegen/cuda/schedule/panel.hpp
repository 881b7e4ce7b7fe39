// One step of one operand of a tiled product, on its way through shared memory.
#pragma once

#include "sinter/codegen/cuda/schedule/matmul.hpp"
#include "sinter/codegen/cuda/schedule/product_block.hpp"

namespace sinter::cuda {

// Neighbouring positions by neighbouring steps of an operand, in registers.
struct Patch {
  std::vector<kernel::Value> vectors;
  Along axis = Along::depth;  // that each vector runs along

  kernel::Value at(int position, int step) const;
  // The vector of the positions from `first` on.
  kernel::Value across(int first, int step) const;
};

// The elements in one word of a tile's panels.
int elements_per_word(const BlockTile& tile);

// A panel keeps its operand's orientation, so that it is loaded, stored and read in whole vectors whichever
// that is. For tensor cores its words are u32; otherwise they have the product's arithmetic dtype.
class Panel {
 public:
  // A thread's share of one step, between global memory and shared.
  using Staging = std::vector<kernel::Variable>;

  Panel(const ProductBlock& block, const BlockTile& tile, Side side);

  std::int64_t words() const;

  // These start loading step 0, or step `number`. Nothing waits for the loads until `store`.
  Staging fetch_first() const;
  void fetch(const Staging& staging, const Dim& number) const;
  void store(const Staging& staging, kernel::Buffer shared, const Dim& origin) const;
  // A square of a vector's length each way. `position` and `word` are multiples of that.
  Patch read(kernel::Buffer shared, const Dim& origin, const Dim& position, const Dim& word) const;

 private:
  int line_count() const { return axis_ == Along::depth ? width_ : tile_.depth; }
  int line_length() const { return axis_ == Along::depth ? tile_.depth : width_; }
  int turns() const;
  int padding() const;
  Dim offset_of(const Dim& line, const Dim& start) const;
  // The line, and the start within it, of a vector that this thread copies.
  std::pair<Dim, Dim> share(int turn) const;
  std::vector<kernel::Value> load_share(const Dim& number) const;
  kernel::Value to_words(std::span<const kernel::Variable> fetched) const;

  const ProductBlock& block_;
  BlockTile tile_;
  Side side_;
  Along axis_;  // that lines run along
  int width_;
};

}  // namespace sinter::cuda
