// Tiled products. A block walks the depth in steps, with two copies of each operand's panel in shared memory.
// While it multiplies one pair, the next is on its way from global memory into registers, and is then stored
// in the other copy. So a step needs only one barrier.
#include "sinter/codegen/cuda/schedule/tile_sums.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

class TileSchedule {
 public:
  TileSchedule(const ProductBlock& block, const BlockTile& tile)
      : block_(block),
        k_(block.builder()),
        left_(block, tile, Side::left),
        right_(block, tile, Side::right),
        shared_(k_.shared(tile.mma ? DType::u32 : block.product().dtype(),
                          std::max(2 * (left_.words() + right_.words()), block.finishing_space()))),
        sums_(TileSums::make(block, tile)) {}

  void emit() const {
    k_.if_less(0, block_.product().depth(), [&] { walk_depth(); });
    block_.finish(shared_, sums_->parts());
  }

 private:
  struct Fetched {
    std::vector<Value> left;
    std::vector<Value> right;
  };

  void walk_depth() const {
    const Dim steps = ceil_div(block_.product().depth(), block_.size().depth);
    store(0, fetch(0));
    k_.barrier();
    k_.for_each(steps, [&](const Dim& number) {
      // The last step fetches itself again, which nothing waits for.
      const Fetched next = fetch(k_.bounded(min(number + 1, steps - 1), steps));
      sums_->add_step(number, [&](Side side, const Dim& position, const Dim& word) {
        return (side == Side::left ? left_ : right_).read(shared_, origin(side, number), position, word);
      });
      k_.if_less(number + 1, steps, [&] { store(number + 1, next); });
      k_.barrier();
    });
  }

  Dim origin(Side side, const Dim& number) const {
    return number % 2 * (left_.words() + right_.words()) + (side == Side::left ? 0 : left_.words());
  }

  Fetched fetch(const Dim& number) const { return {left_.fetch(number), right_.fetch(number)}; }

  void store(const Dim& number, const Fetched& fetched) const {
    left_.store(shared_, origin(Side::left, number), fetched.left);
    right_.store(shared_, origin(Side::right, number), fetched.right);
  }

  const ProductBlock& block_;
  Builder& k_;
  Panel left_;
  Panel right_;
  Buffer shared_;
  std::unique_ptr<TileSums> sums_;
};

}  // namespace

void schedule_tiles(Frame& frame, const BlockTile& tile, const Dim& selected) {
  const ProductBlock::Size size{.rows = tile.rows,
                                .columns = tile.columns,
                                .depth = tile.depth * elements_per_word(tile),
                                .slices = tile.slices,
                                .threads = TileSums::threads_for(tile)};
  ProductBlock::launch(frame, size, selected,
                       [&](const ProductBlock& block) { TileSchedule(block, tile).emit(); });
}

}  // namespace sinter::cuda
