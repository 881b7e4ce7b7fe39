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
  // The next step's loads come before the barrier. Without one between them, the compiler would move them
  // down past the arithmetic, and nothing would hide their latency.
  void walk_depth() const {
    const Dim steps = ceil_div(block_.product().depth(), block_.size().depth);
    const Panel::Staging left = left_.fetch_first();
    const Panel::Staging right = right_.fetch_first();
    k_.for_each(steps, [&](const Dim& number) {
      left_.store(left, shared_, origin(Side::left, number));
      right_.store(right, shared_, origin(Side::right, number));
      k_.if_less(number + 1, steps, [&] {
        left_.fetch(left, number + 1);
        right_.fetch(right, number + 1);
      });
      k_.barrier();
      sums_->add_step(number, [&](Side side, const Dim& position, const Dim& word) {
        return (side == Side::left ? left_ : right_).read(shared_, origin(side, number), position, word);
      });
    });
    k_.barrier();
  }

  Dim origin(Side side, const Dim& number) const {
    return number % 2 * (left_.words() + right_.words()) + (side == Side::left ? 0 : left_.words());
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
