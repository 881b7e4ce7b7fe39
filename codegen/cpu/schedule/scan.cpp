// Scan kernels. A task takes one line, a vector at a time. If the lines do not run along the last axis, it
// takes a vector of neighbouring lines instead, one to a lane.
#include "sinter/codegen/kernel/scan.hpp"

#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// Vectors of lines that a task takes side by side. Each has its own chain of dependent steps.
constexpr int vectors_side_by_side = 2;

void scan_along(Frame& frame, const Scanner& scan, Index point, int lanes) {
  Builder& k = frame.builder();
  const StretchVariable carried(scan.empty());
  const auto take = [&](const Dim& vector, const Lanes& active) {
    point[scan.axis()] = k.bounded(vector * lanes + k.lane(lanes), scan.length());
    Site site(frame, active);
    const Stretch own = scan.scan_lanes(scan.element(site, point));
    const Stretch earlier = carried.get();
    scan.finish(site, point, scan.join(earlier, own));
    carried.set(scan.join(earlier, scan.last_lane(own)));
  };
  const Dim whole = scan.length() / lanes;
  const Dim rest = scan.length() % lanes;
  const auto take_rest = [&] { k.if_less(0, rest, [&] { take(whole, first_lanes(k, rest, lanes)); }); };
  if (scan.reverse()) take_rest();
  k.for_each(whole, [&](const Dim& turn) { take(scan.in_turn(turn, whole), {lanes}); });
  if (!scan.reverse()) take_rest();
}

void scan_across(Frame& frame, const Scanner& scan, Index point, const Lanes& lanes) {
  Builder& k = frame.builder();
  const StretchVariable carried(scan.empty(lanes.count));
  k.for_each(scan.length(), [&](const Dim& turn) {
    point[scan.axis()] = k.bounded(scan.in_turn(turn, scan.length()), scan.length());
    Site site(frame, lanes);
    const Stretch own = scan.element(site, point);
    const Stretch so_far = scan.join(carried.get(), own);
    scan.finish(site, point, so_far);
    carried.set(so_far);
  });
}

}  // namespace

void schedule_scan(Frame& frame, const Machine& machine) {
  Builder& k = frame.builder();
  const Scanner scan(frame);
  const RowAxes axes(frame);
  const Index origin(frame.group().space.size());
  if (axes.along_rows) {
    const int lanes = lanes_for(scan.length(), machine.lanes());
    k.for_tasks(axes.kept.extent(),
                [&](const Dim& task) { scan_along(frame, scan, axes.kept.place(origin, task), lanes); });
    return;
  }
  const Dim& columns = axes.inner.extent();
  const int lanes = lanes_for(columns, machine.lanes() * vectors_side_by_side);
  const Shape tasks{axes.kept.extent(), ceil_div(columns, lanes)};
  k.for_tasks(element_count(tasks), [&](const Dim& task) {
    const Index parts = fusion::delinearize(task, tasks);
    const Index outer = axes.kept.place(origin, k.bounded(parts[0], tasks[0]));
    const Dim start = k.bounded(parts[1], tasks[1]) * lanes;
    scan_across(frame, scan, axes.inner.place(outer, k.bounded(start + k.lane(lanes), columns)),
                may_leave_remainder(columns, lanes) ? first_lanes(k, columns - start, lanes) : Lanes{lanes});
  });
}

}  // namespace sinter::cpu
