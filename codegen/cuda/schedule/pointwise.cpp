// Elementwise kernels: each thread takes one vector, and neighbouring threads take neighbouring vectors.
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

constexpr int block_threads = 256;

}  // namespace

void schedule_pointwise(Frame& frame) {
  Builder& k = frame.builder();
  const AxisSet inner = vector_axes(frame);
  const AxisSet outer = outer_axes(frame.group(), inner, false);
  const int lanes = lanes_for(inner.extent(), vector_lanes);
  const Shape vectors{outer.extent(), ceil_div(inner.extent(), lanes)};
  const Dim count = element_count(vectors);

  k.for_blocks(ceil_div(count, block_threads), block_threads, [&](const Dim& block, const Dim& thread) {
    const Dim vector = block * block_threads + thread;
    k.if_less(vector, count, [&] {
      const Index parts = fusion::delinearize(k.bounded(vector, count), vectors);
      const Index row = outer.place(Index(frame.group().space.size()), k.bounded(parts[0], vectors[0]));
      const Dim start = k.bounded(parts[1], vectors[1]) * lanes;
      const Lanes active = may_leave_remainder(inner.extent(), lanes)
                               ? first_lanes(k, inner.extent() - start, lanes)
                               : Lanes{lanes};
      Site(frame, active).finish_members(inner.place(row, k.bounded(start + k.lane(lanes), inner.extent())));
    });
  });
}

}  // namespace sinter::cuda
