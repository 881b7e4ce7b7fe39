// Elementwise kernels: each thread takes one vector, and neighbouring threads take neighbouring vectors.
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

constexpr int block_threads = 256;

}  // namespace

void for_vectors_of_lines(Builder& k, const Dim& lines, const Dim& length, const Dim& selected,
                          const std::function<void(const Dim&, const Dim&, const Lanes&)>& body) {
  const int lanes = lanes_for(length, vector_lanes);
  const Shape vectors{lines, ceil_div(length, lanes)};
  const Dim count = element_count(vectors);
  k.for_blocks(
      selected * ceil_div(count, block_threads), block_threads, [&](const Dim& block, const Dim& thread) {
        const Dim vector = block * block_threads + thread;
        k.if_less(vector, count, [&] {
          const Index parts = fusion::delinearize(k.bounded(vector, count), vectors);
          const Dim start = k.bounded(parts[1], vectors[1]) * lanes;
          body(k.bounded(parts[0], lines), k.bounded(start + k.lane(lanes), length),
               may_leave_remainder(length, lanes) ? first_lanes(k, length - start, lanes) : Lanes{lanes});
        });
      });
}

void schedule_pointwise(Frame& frame) {
  const AxisSet inner = vector_axes(frame);
  const AxisSet outer = outer_axes(frame.group(), inner, false);
  for_vectors_of_lines(frame.builder(), outer.extent(), inner.extent(), 1,
                       [&](const Dim& line, const Dim& positions, const Lanes& active) {
                         const Index row = outer.place(Index(frame.group().space.size()), line);
                         Site(frame, active).finish_members(inner.place(row, positions));
                       });
}

}  // namespace sinter::cuda
