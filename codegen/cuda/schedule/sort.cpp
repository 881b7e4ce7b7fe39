// Sort kernels, and scatter kernels, which sort their indices. A team of a block's threads merges each line
// in scratch, with a barrier after each pass.
#include "sinter/codegen/kernel/sort.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/scatter.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// One block sorts a whole line, so it is large.
constexpr int sort_threads = 512;
// A shorter line than this for each thread gets a smaller team, and shares its block with other lines.
constexpr int keys_per_thread = 8;
constexpr int scatter_threads = 256;

// Runs `body` in each thread of each line's team.
void for_teams(Builder& k, const Dim& lines, const Dim& length,
               const std::function<void(const Dim& line, const SortedLines::Share& share)>& body) {
  const Dim team = max(min(ceil_div(length, keys_per_thread), sort_threads), 1);
  const Dim block_lines = max(sort_threads / team, 1);
  k.for_blocks(ceil_div(lines, block_lines), sort_threads, [&](const Dim& block, const Dim& thread) {
    const Value wanted = k.index(block * block_lines + thread / team);
    const Value exists = (wanted < k.index(lines)) & (k.index(thread / team) < k.index(block_lines));
    const Value teammate = k.index(thread % team);
    const Value size = k.index(team);
    body(k.as_index(wanted, lines), [&](const Dim& count, const Builder::LoopBody& each) {
      // A thread without a line must still reach the barriers.
      k.branch(exists, [&] {
        const Dim turns = k.as_index((k.index(count) - teammate + size - 1) / size, Interval::unbounded);
        k.for_each(turns, [&](const Dim& turn) { each(k.as_index(k.index(turn) * size + teammate, count)); });
      });
      k.barrier();
    });
  });
}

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

void schedule_sort(Frame& frame) {
  Builder& k = frame.builder();
  const fusion::Group& group = frame.group();
  const Sorter sort(frame);
  const AxisSet lines = outer_axes(group, {group.space, {}}, false);
  const Dim count = lines.extent() * min(sort.kept(), 1);
  const SortedLines keys(k, SortMethod::shared_merge, sort.key_dtype(), count, sort.length(), sort.kept());

  for_teams(k, count, sort.length(), [&](const Dim& line, const SortedLines::Share& share) {
    Index point = lines.place(Index(group.space.size()), k.bounded(line, lines.extent()));
    share(sort.length(), [&](const Dim& position) {
      point[sort.axis()] = position;
      Site site(frame);
      keys.put(line, position, sort.key(site, point));
    });
    keys.sort(line, share);
    share(sort.kept(), [&](const Dim& rank) {
      point[sort.axis()] = rank;
      Site site(frame);
      sort.finish(site, point, keys.origin(line, rank));
    });
  });
}

void schedule_scatter_indices(Frame& frame) {
  Builder& k = frame.builder();
  const Scatterer scatter(frame);
  const SortedLines lists = sorted_lists(k, scatter);
  const Dim count = count_lists(scatter) * min(scatter.entries(), 1);

  for_teams(k, count, scatter.entries(), [&](const Dim& list, const SortedLines::Share& share) {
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

  k.for_blocks(ceil_div(count, scatter_threads), scatter_threads, [&](const Dim& block, const Dim& thread) {
    const Dim vector = block * scatter_threads + thread;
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
