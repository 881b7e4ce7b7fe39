// Sort kernels. A task copies one line's keys to scratch, and sorts them there.
#include "sinter/codegen/kernel/sort.hpp"

#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// Up to this many ranks, insertion costs about as much as a whole sort even if every key must be inserted.
constexpr std::int64_t most_inserted = 128;
// It gains only where most keys are passed over: in a line this many times as long as the ranks.
constexpr std::int64_t least_surplus = 8;

SortMethod choose_method(const Sorter& sort) {
  const bool inserts = sort.kept().bounds().high <= most_inserted &&
                       !provably_at_most(sort.length(), sort.kept() * least_surplus);
  return inserts ? SortMethod::insertion : SortMethod::merge;
}

}  // namespace

void schedule_sort(Frame& frame, const Machine& machine) {
  Builder& k = frame.builder();
  const fusion::Group& group = frame.group();
  const Sorter sort(frame);
  const AxisSet lines = outer_axes(group, {group.space, {}}, false);
  const SortedLines keys(k, choose_method(sort), sort.key_dtype(), 1, sort.length(), sort.kept());

  k.for_tasks(lines.extent() * min(sort.kept(), 1), [&](const Dim& task) {
    Index point = lines.place(Index(group.space.size()), k.bounded(task, lines.extent()));
    const auto sweep = [&](const Dim& count, const std::function<void(Site&, const Dim&)>& body) {
      for_vectors(k, count, lanes_for(count, machine.lanes()), [&](const Dim& position, const Lanes& lanes) {
        point[sort.axis()] = k.bounded(position, count);
        Site site(frame, lanes);
        body(site, position);
      });
    };
    sweep(sort.length(), [&](Site& site, const Dim& position) {
      keys.put(0, position, sort.key(site, point), site.lanes());
    });
    keys.sort(0, [&](const Dim& count, const Builder::LoopBody& body) { k.for_each(count, body); });
    sweep(sort.kept(),
          [&](Site& site, const Dim& rank) { sort.finish(site, point, keys.origin(0, rank, site.lanes())); });
  });
}

}  // namespace sinter::cpu
