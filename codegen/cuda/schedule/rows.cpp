// Kernels with reductions. A block takes several rows, and a team of its threads takes each: from one thread
// for a short row, through a warp, to the whole block. Neighbouring threads always read neighbouring
// elements, so they are teammates if rows run along the last axis, and on neighbouring rows if not. A row of
// known and moderate length stays in the team's registers from one stage to the next. For another, a later
// stage recomputes the earlier ones from the operands, which are still in cache.
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/reductions.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;
using fusion::Member;

constexpr int block_threads = 256;
// Vectors for each thread of a team, where the row's length is known: enough to pay for combining them.
constexpr int vectors_per_thread = 2;
// The most that a thread keeps in registers. With this many a warp holds a row of 1024, and needs no barrier.
constexpr int most_held_vectors = 8;
// A row of unknown length gets one warp, which needs no barrier, unless it is one of only a few.
constexpr std::int64_t few_rows = 256;
// From this length, a few rows are split into pieces. There are at most `most_pieces`, which fill any GPU.
constexpr std::int64_t long_row = 1 << 15;
constexpr std::int64_t least_piece = 1 << 13;
constexpr std::int64_t most_pieces = 1024;

Dim row_length(const fusion::Group& group) { return AxisSet(group.space, group.reduced).extent(); }

Dim row_count(const fusion::Group& group) { return outer_axes(group, {group.space, {}}, false).extent(); }

class RowSchedule {
 public:
  RowSchedule(Frame& frame, RowLaunch launch)
      : frame_(frame),
        k_(frame.builder()),
        axes_(frame),
        launch_(launch),
        rows_(row_count(frame.group())),
        lanes_(axes_.along_rows ? lanes_for(axes_.inner.extent(), vector_lanes) : 1),
        vectors_{axes_.reduced.extent(), axes_.along_rows ? ceil_div(axes_.inner.extent(), lanes_) : 1},
        pieces_(launch == RowLaunch::whole
                    ? 1
                    : max(min(row_length(frame.group()) / least_piece, most_pieces), 1)),
        team_(choose_team()),
        block_rows_(block_threads / team_) {}

  void emit() {
    const Shape blocks{ceil_div(rows_, block_rows_), launch_ == RowLaunch::pieces ? pieces_ : 1};
    k_.for_blocks(element_count(blocks), block_threads, [&](const Dim& block, const Dim& thread) {
      const Index parts = fusion::delinearize(block, blocks);
      thread_ = thread;
      teammate_ = k_.bounded(axes_.along_rows ? thread % team_ : thread / block_rows_, team_);
      // A team beyond the last row must still reach the barriers. It stands on that row, but stores
      // nothing, and its totals mean nothing.
      wanted_row_ = parts[0] * block_rows_ + (axes_.along_rows ? thread / team_ : thread % block_rows_);
      row_number_ = k_.bounded(
          may_leave_remainder(rows_, block_rows_) ? min(wanted_row_, rows_ - 1) : wanted_row_, rows_);
      const Index row = outer_axes(frame_.group(), {frame_.group().space, {}}, false)
                            .place(Index(frame_.group().space.size()), row_number_);
      Site site(frame_);
      if (may_leave_remainder(rows_, block_rows_))
        site.matters_only_if(k_.index(wanted_row_) < k_.index(rows_));
      if (launch_ == RowLaunch::pieces) return save_piece(visit(site, row, 0, parts[1]), parts[1]);
      for_each_stage(frame_, site, row, [&](int stage) {
        if (holds_row()) return visit_held(site, row, stage);
        return launch_ == RowLaunch::combine ? gather_pieces() : visit(site, row, stage, 0);
      });
      once_for_the_row([&] { store_row_members(frame_, site, row); });
    });
  }

 private:
  // A vector of the row, with all that this thread has loaded and computed there.
  struct Held {
    Site site;
    Index point;
    Dim position;
  };

  bool holds_row() const {
    const Dim vectors = element_count(vectors_);
    const bool returns = std::ranges::any_of(
        frame_.group().members, [](const Member& member) { return !member.per_row && member.stage > 0; });
    return returns && axes_.along_rows && vectors.is_static() && vectors.value() > 0 &&
           vectors.value() <= std::int64_t{most_held_vectors} * block_threads;
  }

  int choose_team() const {
    const Dim vectors = element_count(vectors_);
    const int wanted = lanes_for(ceil_div(vectors, vectors_per_thread), block_threads);
    // Across rows, a warp's worth of them stay side by side, and the rest of the block shares their length.
    if (!axes_.along_rows) return std::min(wanted, block_threads / lanes_for(rows_, warp_size));
    if (holds_row() && rows_.bounds().high > few_rows)
      return std::max(std::min(wanted, warp_size),
                      lanes_for(ceil_div(vectors, most_held_vectors), block_threads));
    return vectors.is_static() || rows_.bounds().high <= few_rows ? wanted : std::min(wanted, warp_size);
  }

  void if_row_exists(const Builder::Body& body) const {
    if (may_leave_remainder(rows_, block_rows_)) {
      k_.if_less(wanted_row_, rows_, body);
    } else {
      body();
    }
  }

  void once_for_the_row(const Builder::Body& body) const {
    if_row_exists([&] { k_.if_less(teammate_, 1, body); });
  }

  // This thread's share of `count` things: every `team_`-th, from its own number on.
  Dim share_of(const Dim& count) const {
    return may_leave_remainder(count, team_) ? ceil_div(count - teammate_, team_) : count / team_;
  }

  // One stage's pass over one piece of the row. Every thread of the team ends with the piece's totals.
  Reductions visit(const Site& site, const Index& row, int stage, const Dim& piece) const {
    const Dim count = element_count(vectors_);
    const Dim piece_length = ceil_div(count, pieces_);
    const Dim first = piece * piece_length;
    Reductions totals(frame_, stage, 1);
    if_row_exists([&] {
      totals.in_blocks(share_of(min(count - first, piece_length)), lanes_,
                       [&](const Dim& turn, const Reductions& partials) {
                         emit_vector(site, row, k_.bounded(first + turn * team_ + teammate_, count),
                                     partials);
                       });
    });
    combine_team(totals);
    return totals;
  }

  Held locate(const Site& row_site, const Index& row, const Dim& vector) const {
    const Index parts = fusion::delinearize(vector, vectors_);
    Index point = axes_.reduced.place(row, k_.bounded(parts[0], vectors_[0]));
    Dim position = parts[0];
    Lanes lanes{lanes_};
    if (axes_.along_rows) {
      const Dim& length = axes_.inner.extent();
      const Dim start = k_.bounded(parts[1], vectors_[1]) * lanes_;
      point = axes_.inner.place(point, k_.bounded(start + k_.lane(lanes_), length));
      position = position * length + start + k_.lane(lanes_);
      if (may_leave_remainder(length, lanes_)) lanes = first_lanes(k_, length - start, lanes_);
    }
    return {row_site.within(lanes), std::move(point), position};
  }

  void store_stage(Site& site, const Index& point, int stage) const {
    for (const Member& member : frame_.group().members) {
      if (!member.per_row && member.stage == stage) site.store(member, point);
    }
  }

  void emit_vector(const Site& row_site, const Index& row, const Dim& vector,
                   const Reductions& reductions) const {
    auto [site, point, position] = locate(row_site, row, vector);
    for (const Member& member : frame_.group().members) {
      if (!member.per_row && member.stage <= reductions.stage()) site.compute(member, point);
    }
    reductions.add(site, point, position);
    store_stage(site, point, reductions.stage());
  }

  // Nothing that is computed under a condition could be kept. So a thread beyond the row's end, like a team
  // beyond the last row, computes a copy of the last vector, and only leaves it out of the sums and stores.
  Reductions visit_held(Site& row_site, const Index& row, int stage) {
    const Dim count = element_count(vectors_);
    const Reductions partials(frame_, stage, lanes_);
    for (std::int64_t turn = 0; turn * team_ < count.value(); ++turn) {
      const Dim vector = turn * team_ + teammate_;
      if (turn == std::ssize(held_)) {
        held_.push_back(locate(row_site, row, k_.bounded(min(vector, count - 1), count)));
        held_.back().site.matters_only_if((k_.index(vector) < k_.index(count)) &
                                          (k_.index(wanted_row_) < k_.index(rows_)));
      }
      Held& held = held_[turn];
      advance(held, row_site, stage);
      k_.if_less(vector, count, [&] {
        Site site = held.site;
        partials.add(site, held.point, held.position);
        if_row_exists([&] { store_stage(site, held.point, stage); });
      });
    }
    Reductions totals(frame_, stage, 1);
    for (std::size_t i = 0; i < totals.accumulators().size(); ++i)
      totals.accumulators()[i].absorb(partials.accumulators()[i]);
    combine_team(totals);
    return totals;
  }

  // Gives a vector the row's results so far, and computes what the stage stores and reduces there.
  void advance(Held& held, Site& row_site, int stage) const {
    const auto reduces = [&](const Member& member) { return frame_.graph()[member.value].is<ir::Reduce>(); };
    for (const Member& member : frame_.group().members) {
      if (member.per_row && member.stage + (reduces(member) ? 1 : 0) <= stage)
        held.site.provide(member, row_site.element(member.value, {}));
    }
    for (const Member& member : frame_.group().members) {
      if (member.stage != stage) continue;
      if (!member.per_row) held.site.compute(member, held.point);
      if (reduces(member)) held.site.element(frame_.graph()[member.value].input(0), held.point);
    }
  }

  // Teammates in one warp combine by a butterfly of exchanges. Then each thread takes in all the warps'
  // results in one order, so that the whole team has the same bits.
  void combine_team(const Reductions& totals) const {
    const int stride = axes_.along_rows ? 1 : block_rows_;  // between teammates' thread numbers
    const int span = stride * team_;
    for (const Accumulator& accumulator : totals.accumulators()) {
      for (int mask = stride; mask < std::min(span, warp_size); mask *= 2) {
        std::vector<Value> parts = accumulator.parts();
        for (Value& part : parts) part = k_.exchange(part, mask);
        accumulator.absorb(parts);
      }
    }
    if (team_ == 1 || span <= warp_size || totals.accumulators().empty()) return;

    // Threads that already agree share a slot.
    const int step = std::max(stride, warp_size);
    const auto slot_of = [&](const Dim& thread) { return thread / step * stride + thread % stride; };
    std::vector<std::vector<Buffer>> slots;
    for (const Accumulator& accumulator : totals.accumulators()) {
      slots.emplace_back();
      for (const Value& part : accumulator.parts()) {
        const Buffer slot =
            slots.back().emplace_back(k_.shared(part.dtype(), std::int64_t{block_threads / step} * stride));
        k_.if_less(thread_ % step, stride, [&] { k_.store(slot, slot_of(thread_), part); });
      }
    }
    k_.barrier();
    const Dim leader = thread_ / span * span + thread_ % stride;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      totals.accumulators()[i].clear();
      k_.for_each_unrolled(span / step, [&](const Dim& warp) {
        absorb(totals.accumulators()[i], slots[i], slot_of(leader) + warp * stride);
      });
    }
  }

  void absorb(const Accumulator& accumulator, const std::vector<Buffer>& buffers, const Dim& offset) const {
    std::vector<Value> parts;
    parts.reserve(buffers.size());
    for (const Buffer& buffer : buffers) parts.push_back(k_.load(buffer, offset));
    accumulator.absorb(parts);
  }

  // Both launches of a split kernel lay out the scratch by this.
  std::vector<Buffer> piece_buffers(const Accumulator& accumulator) const {
    std::vector<Buffer> buffers;
    for (const Value& part : accumulator.parts())
      buffers.push_back(k_.scratch(part.dtype(), rows_ * pieces_));
    return buffers;
  }

  void save_piece(const Reductions& totals, const Dim& piece) const {
    for (const Accumulator& accumulator : totals.accumulators()) {
      const std::vector<Buffer> buffers = piece_buffers(accumulator);
      const std::vector<Value> parts = accumulator.parts();
      once_for_the_row([&] {
        for (std::size_t i = 0; i < parts.size(); ++i)
          k_.store(buffers[i], row_number_ * pieces_ + piece, parts[i]);
      });
    }
  }

  Reductions gather_pieces() const {
    Reductions totals(frame_, 0, 1);
    for (const Accumulator& accumulator : totals.accumulators()) {
      const std::vector<Buffer> buffers = piece_buffers(accumulator);
      k_.for_each(share_of(pieces_), [&](const Dim& turn) {
        absorb(accumulator, buffers, row_number_ * pieces_ + turn * team_ + teammate_);
      });
    }
    combine_team(totals);
    return totals;
  }

  Frame& frame_;
  Builder& k_;
  RowAxes axes_;
  RowLaunch launch_;
  Dim rows_;
  int lanes_;
  Shape vectors_;  // of a row: along its outer axes, and along the vector axes
  Dim pieces_;
  int team_;
  int block_rows_;

  Dim thread_;
  Dim teammate_;  // this thread's number in its team
  Dim wanted_row_;
  Dim row_number_;
  std::vector<Held> held_;
};

}  // namespace

// Only the first stage can be split: a later pass over the points would need every piece to have finished.
bool splits_rows(const fusion::Group& group, const ir::Graph& graph) {
  const bool one_pass = std::ranges::all_of(group.members, [&](const Member& member) {
    return member.stage == 0 || (member.per_row && !graph[member.value].is<ir::Reduce>());
  });
  return one_pass && row_count(group).bounds().high <= few_rows &&
         row_length(group).bounds().high >= long_row;
}

void schedule_rows(Frame& frame, RowLaunch launch) { RowSchedule(frame, launch).emit(); }

}  // namespace sinter::cuda
