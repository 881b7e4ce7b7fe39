// Scatter kernels. The first launch sorts each list of indices, and in the second each thread searches a list
// for the updates of its own elements.
#include "sinter/codegen/kernel/scatter.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/cuda/schedule/sort.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

constexpr int block_threads = 256;

// A scatter's lists of indices: one for each line that has any, or one for all lines.
Dim count_lists(const Scatterer& scatter) {
  const Dim lines = element_count(scatter.listed_lines());
  return scatter.shares_indices() ? min(lines, 1) : lines;
}

// Both launches of a scatter lay out the scratch by this.
SortedLines sorted_lists(Builder& k, const Scatterer& scatter) {
  const bool narrow = scatter.length().bounds().high <= std::numeric_limits<std::uint32_t>::max();
  return {k,
          SortMethod::shared_merge,
          narrow ? DType::u32 : DType::u64,
          count_lists(scatter),
          scatter.entries(),
          scatter.entries()};
}

// The element at `point` after its updates, which the sort has left side by side and in their own order.
Value collect_updates(Builder& k, const Scatterer& scatter, const SortedLines& lists, Site& site,
                      const Index& point) {
  const Variable element = k.variable(k.splat(scatter.initial(site, point), site.lanes().count));
  if (scatter.entries() == 0) return element.get();
  scatter.if_listed(point, [&] {
    Index line = point;
    line[scatter.axis()] = 0;
    const Dim list = scatter.shares_indices() ? 0 : fusion::linearize(line, scatter.listed_lines());
    const Value place = k.index(point[scatter.axis()]);
    const Value first = lists.count_below(list, place);
    k.for_each(
        k.as_index(lists.count_below(list, place + 1) - first, Interval::unbounded), [&](const Dim& i) {
          const Value entry = lists.origin(list, k.as_index(first + k.index(i), scatter.entries()));
          Site inner = site.within(site.lanes());
          element.set(scatter.updated(element.get(), inner, point, k.as_index(entry, scatter.entries())));
        });
  });
  return element.get();
}

}  // namespace

void schedule_scatter_indices(Frame& frame) {
  Builder& k = frame.builder();
  const Scatterer scatter(frame);
  const SortedLines lists = sorted_lists(k, scatter);
  const Dim count = count_lists(scatter) * min(scatter.entries(), 1);

  for_sort_teams(k, count, scatter.entries(), [&](const Dim& list, const SortedLines::Share& share) {
    const Index point = fusion::delinearize(list, scatter.listed_lines());
    share(scatter.entries(), [&](const Dim& entry) {
      Site site(frame);
      lists.put(list, entry, scatter.destination(site, point, entry));
    });
    lists.sort(list, share);
  });
}

// Each thread takes one element, or a vector of them that has one list.
void schedule_scatter(Frame& frame) {
  Builder& k = frame.builder();
  const Scatterer scatter(frame);
  const SortedLines lists = sorted_lists(k, scatter);
  const Dim& columns = scatter.axes_after().extent();
  const int lanes = scatter.shares_indices() ? lanes_for(columns, vector_lanes) : 1;
  const Shape vectors{scatter.axes_before().extent(), scatter.length(), ceil_div(columns, lanes)};
  const Dim count = element_count(vectors);

  k.for_blocks(ceil_div(count, block_threads), block_threads, [&](const Dim& block, const Dim& thread) {
    const Dim vector = block * block_threads + thread;
    k.if_less(vector, count, [&] {
      const Index parts = fusion::delinearize(k.bounded(vector, count), vectors);
      const Dim start = k.bounded(parts[2], vectors[2]) * lanes;
      Index point =
          scatter.axes_before().place(Index(frame.group().space.size()), k.bounded(parts[0], vectors[0]));
      point = scatter.axes_after().place(std::move(point), k.bounded(start + k.lane(lanes), columns));
      point[scatter.axis()] = k.bounded(parts[1], vectors[1]);
      Site site(frame,
                may_leave_remainder(columns, lanes) ? first_lanes(k, columns - start, lanes) : Lanes{lanes});
      scatter.finish(site, point, collect_updates(k, scatter, lists, site, point));
    });
  });
}

}  // namespace sinter::cuda
