// Elementwise kernels: a task is a stretch of the vector axes.
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// Elements in a task: enough to hide its index arithmetic, and a multiple of any vector.
constexpr std::int64_t task_length = 2048;

// A random draw is one long chain of dependent instructions, so it takes several side by side to keep a core
// busy.
int vectors_per_step(const Frame& frame) {
  const auto is_draw = [&](ir::Value value) { return frame.graph()[value].is<ir::RandomBits>(); };
  return std::ranges::any_of(frame.group().nodes, is_draw) ? 4 : 1;
}

}  // namespace

void schedule_pointwise(Frame& frame, const Machine& machine) {
  Builder& k = frame.builder();
  const AxisSet inner = vector_axes(frame);
  const AxisSet outer = outer_axes(frame.group(), inner, false);
  const int lanes = lanes_for(inner.extent(), machine.lanes() * vectors_per_step(frame));
  const Shape tasks{outer.extent(), ceil_div(inner.extent(), task_length)};

  k.for_tasks(element_count(tasks), [&](const Dim& task) {
    const Index parts = fusion::delinearize(task, tasks);
    const Index row = outer.place(Index(frame.group().space.size()), k.bounded(parts[0], tasks[0]));
    const Dim start = k.bounded(parts[1], tasks[1]) * task_length;
    const Dim length = max(min(inner.extent() - start, task_length), 0);
    for_vectors(
        k, length, lanes, may_leave_remainder(inner.extent(), lanes),
        [&](const Dim& position, const Lanes& active) {
          Site(frame, active).finish_members(inner.place(row, k.bounded(start + position, inner.extent())));
        });
  });
}

}  // namespace sinter::cpu
