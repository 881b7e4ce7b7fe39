// Depthwise convolutions: each thread takes a vector of channels in a few neighbouring pixels, and
// neighbouring threads take neighbouring vectors.
#include "sinter/codegen/kernel/depthwise.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

constexpr int block_threads = 128;
// More would share more loads, but leave a small image too few threads.
constexpr int pixels_per_thread = 2;

}  // namespace

void schedule_depthwise(Frame& frame) {
  Builder& k = frame.builder();
  const Product product(frame);
  const Dim& channels = product.node().type.shape.back();
  const int lanes = lanes_for(channels, vector_lanes);
  Shape tiles = product.node().type.shape;
  tiles.end()[-2] = ceil_div(tiles.end()[-2], pixels_per_thread);
  tiles.back() = ceil_div(channels, lanes);
  const Dim count = element_count(tiles);

  k.for_blocks(ceil_div(count, block_threads), block_threads, [&](const Dim& block, const Dim& thread) {
    const Dim number = block * block_threads + thread;
    k.if_less(number, count, [&] {
      Index at = fusion::delinearize(k.bounded(number, count), tiles);
      for (std::size_t axis = 0; axis < at.size(); ++axis)
        at[axis] = k.as_index(k.index(at[axis]), tiles[axis]);
      const Dim start = at.back() * lanes;
      const Dim vector = k.bounded(start + k.lane(lanes), channels);
      const Lanes active =
          may_leave_remainder(channels, lanes) ? first_lanes(k, channels - start, lanes) : Lanes{lanes};
      const DepthwiseTile tile(k, product, {at.begin(), at.end() - 2}, at.end()[-2] * pixels_per_thread,
                               pixels_per_thread, false);
      const std::vector<Value> sums = tile.sums(vector, active);
      for (int pixel = 0; pixel < pixels_per_thread; ++pixel)
        tile.if_in_line(pixel, vector,
                        [&](const Index& point) { emit_epilogue(frame, point, sums[pixel], active); });
    });
  });
}

}  // namespace sinter::cuda
