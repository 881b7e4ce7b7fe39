// Sort kernels. A team of a block's threads merges each line in scratch, with a barrier after each pass.
#include "sinter/codegen/cuda/schedule/sort.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// One block sorts a whole line, so it is large.
constexpr int block_threads = 512;
// A shorter line than this for each thread gets a smaller team, and shares its block with other lines.
constexpr int keys_per_thread = 8;

}  // namespace

void for_sort_teams(Builder& k, const Dim& lines, const Dim& length, const TeamBody& body) {
  const Dim team = max(min(ceil_div(length, keys_per_thread), block_threads), 1);
  const Dim block_lines = max(block_threads / team, 1);
  k.for_blocks(ceil_div(lines, block_lines), block_threads, [&](const Dim& block, const Dim& thread) {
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

void schedule_sort(Frame& frame) {
  Builder& k = frame.builder();
  const fusion::Group& group = frame.group();
  const Sorter sort(frame);
  const AxisSet lines = outer_axes(group, {group.space, {}}, false);
  const Dim count = lines.extent() * min(sort.kept(), 1);
  const SortedLines keys(k, SortMethod::shared_merge, sort.key_dtype(), count, sort.length(), sort.kept());

  for_sort_teams(k, count, sort.length(), [&](const Dim& line, const SortedLines::Share& share) {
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

}  // namespace sinter::cuda
