// Kernels with reductions. A task takes one row through a pass for each stage, while the row is in cache. If
// the rows do not run along the last axis, it takes a vector of neighbouring rows instead, one to a lane.
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/codegen/kernel/reductions.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;
using fusion::Member;

// Vectors taken in one step. Each has its own chain of dependent additions, which hides their latency.
constexpr int vectors_per_step = 4;

class RowSchedule {
 public:
  RowSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        group_(frame.group()),
        axes_(frame),
        lanes_(lanes_for(axes_.inner.extent(), machine.lanes())),
        wide_lanes_(lanes_for(axes_.inner.extent(), machine.lanes() * vectors_per_step)) {
    const Dim saved_length =
        axes_.reduced.extent() * (axes_.along_rows ? axes_.inner.extent() : saved_width());
    for (const Member& member : group_.members) {
      if (member.per_row || !is_read_after(member, member.stage)) continue;
      saved_.emplace(member.value, k_.scratch(storage_dtype(held_dtype(member)), saved_length));
    }
  }

  void emit() const {
    const Index origin(group_.space.size());
    if (axes_.along_rows) {
      k_.for_tasks(axes_.kept.extent(),
                   [&](const Dim& task) { emit_row(axes_.kept.place(origin, task), {}); });
      return;
    }
    const Dim& columns = axes_.inner.extent();
    const Shape tasks{axes_.kept.extent(), ceil_div(columns, wide_lanes_)};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      const Index outer = axes_.kept.place(origin, k_.bounded(parts[0], tasks[0]));
      const Dim start = k_.bounded(parts[1], tasks[1]) * wide_lanes_;
      const Index rows = axes_.inner.place(outer, k_.bounded(start + k_.lane(wide_lanes_), columns));
      const bool ragged = may_leave_remainder(columns, wide_lanes_);
      emit_row(rows, ragged ? first_lanes(k_, columns - start, wide_lanes_) : Lanes{wide_lanes_});
    });
  }

 private:
  // One vector of one pass.
  struct Step {
    Index point;
    Dim position;  // in the row
    Dim slot;      // in a saved row
    Lanes lanes;
  };

  // Of one position of the rows that a task takes side by side.
  Dim saved_width() const { return min(axes_.inner.extent(), wide_lanes_); }

  DType held_dtype(const Member& member) const {
    return arithmetic_dtype(frame_.graph().type(member.value).dtype);
  }

  bool is_read_after(const Member& member, int stage) const {
    return std::ranges::any_of(group_.reads, [&](const fusion::Read& read) {
      return read.source == member.value && group_.find(read.reader)->stage > stage;
    });
  }

  void emit_row(const Index& row, const Lanes& lanes) const {
    Site site(frame_, lanes);
    for_each_stage(frame_, site, row, [&](int stage) {
      return axes_.along_rows ? pass_along_row(site, row, stage) : pass_across_rows(site, row, stage);
    });
    store_row_members(frame_, site, row);
  }

  // Where outer axes are reduced too, the row is in pieces, each as long as the vector axes.
  Reductions pass_along_row(const Site& site, const Index& row, int stage) const {
    const Dim& length = axes_.inner.extent();
    const Dim& pieces = axes_.reduced.extent();
    const Dim whole = length / wide_lanes_;
    const auto emit_piece = [&](const Dim& piece, const Reductions& sums) {
      const Index start = axes_.reduced.place(row, k_.bounded(piece, pieces));
      const auto step_at = [&](const Dim& along, const Lanes& lanes) {
        const Dim position = piece * length + along;
        return Step{axes_.inner.place(start, k_.bounded(along, length)), position, position, lanes};
      };
      sums.in_blocks(whole, wide_lanes_, [&](const Dim& step, const Reductions& partials) {
        if (stage == 1 && pieces == 1) prefetch_around(step_at(step * wide_lanes_, {}).point);
        emit_step(site, step_at(step * wide_lanes_ + k_.lane(wide_lanes_), {wide_lanes_}), partials);
      });
      for_masked_vectors(k_, length % wide_lanes_, lanes_, may_leave_remainder(length, lanes_),
                         [&](const Dim& along, const Lanes& lanes) {
                           emit_step(site, step_at(whole * wide_lanes_ + along, lanes), sums);
                         });
    };
    Reductions totals(frame_, stage, lanes_);
    if (pieces == 1) {
      emit_piece(0, totals);
    } else {
      totals.in_blocks(pieces, lanes_, emit_piece);
    }
    return totals;
  }

  // The second pass works from cache and would leave memory idle, so it fetches what the next row's first
  // pass will read, and the lines that this row's later passes will write.
  void prefetch_around(const Index& point) const {
    const auto prefetch = [&](ir::Value value, const Dim& offset) {
      const TensorType& type = frame_.graph().type(value);
      if (element_count(type.shape) != element_count(group_.space)) return;
      for (int element = 0; element < wide_lanes_; element += Machine::cache_line / size_of(type.dtype)) {
        k_.prefetch(frame_.buffer({value}),
                    fusion::replace_counters(offset, fusion::counters_over(group_.space), point) + element);
      }
    };
    for (const fusion::Read& read : group_.reads) {
      const bool first_pass =
          read.regular && group_.find(read.source) == nullptr && group_.find(read.reader)->stage == 0;
      if (first_pass) prefetch(read.source, read.offset + axes_.inner.extent());
    }
    for (const Member& member : group_.members) {
      if (member.stored && member.stage > 1)
        prefetch(member.value, fusion::linearize(member.index, frame_.graph().type(member.value).shape));
    }
  }

  Reductions pass_across_rows(const Site& site, const Index& rows, int stage) const {
    const Dim& length = axes_.reduced.extent();
    Reductions totals(frame_, stage, wide_lanes_);
    totals.in_blocks(length, wide_lanes_, [&](const Dim& position, const Reductions& partials) {
      const Index point = axes_.reduced.place(rows, k_.bounded(position, length));
      emit_step(site, {point, position, position * saved_width() + k_.lane(wide_lanes_), site.lanes()},
                partials);
    });
    return totals;
  }

  void emit_step(const Site& row_site, const Step& step, const Reductions& reductions) const {
    const int stage = reductions.stage();
    Site site = row_site.within(step.lanes);

    for (const Member& member : group_.members) {
      if (member.per_row) continue;
      if (member.stage < stage && is_read_after(member, stage - 1)) {
        site.provide(member, from_storage(k_.load(saved_.at(member.value), step.slot, step.lanes),
                                          held_dtype(member)));
      } else if (member.stage == stage) {
        const Value element = site.compute(member, step.point);
        if (const auto saved = saved_.find(member.value); saved != saved_.end()) {
          k_.store(saved->second, step.slot, to_storage(element, held_dtype(member)), step.lanes);
        }
      }
    }
    reductions.add(site, step.point, step.position);
    for (const Member& member : group_.members) {
      if (!member.per_row && member.stage == stage) site.store(member, step.point);
    }
  }

  Frame& frame_;
  Builder& k_;
  const fusion::Group& group_;
  RowAxes axes_;
  int lanes_;
  int wide_lanes_;
  std::map<ir::Value, Buffer> saved_;  // the rows of members that a later stage reads
};

}  // namespace

void schedule_rows(Frame& frame, const Machine& machine) { RowSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
