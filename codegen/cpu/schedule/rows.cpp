// Kernels with reductions. A task takes one row through a pass for each stage, while the row is in cache. If
// the rows do not run along the last axis, it takes a vector of neighbouring rows instead, one to a lane.
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cpu/schedule/vector_loops.hpp"
#include "sinter/codegen/kernel/accumulator.hpp"
#include "sinter/codegen/kernel/elements.hpp"

namespace sinter::cpu {
namespace {

using fusion::Member;
using kernel::Accumulator;

// Vectors taken in one step. Each has its own chain of dependent additions, which hides their latency.
constexpr int vectors_per_step = 4;
// Steps whose sum is taken apart and then added to the total, so that a long row's rounding error stays
// small.
constexpr std::int64_t steps_per_block = 1024;

using Accumulators = std::vector<Accumulator>;

class RowSchedule {
 public:
  RowSchedule(Frame& frame, const Machine& machine)
      : frame_(frame),
        k_(frame.builder()),
        group_(frame.group()),
        inner_(vector_axes(frame)),
        kept_(outer_axes(group_, inner_, false)),
        reduced_(outer_axes(group_, inner_, true)),
        along_rows_(std::ranges::any_of(group_.reduced, [&](int axis) { return inner_.contains(axis); })),
        lanes_(lanes_for(inner_.extent(), machine.lanes())),
        wide_lanes_(lanes_for(inner_.extent(), machine.lanes() * vectors_per_step)) {
    for (const Member& member : group_.members) {
      last_stage_ = std::max(last_stage_, member.stage);
      if (member.per_row || !is_read_after(member, member.stage)) continue;
      const DType dtype = kernel::storage_dtype(held_dtype(member));
      saved_.emplace(member.value,
                     k_.scratch(dtype, reduced_.extent() * (along_rows_ ? inner_.extent() : wide_lanes_)));
    }
  }

  void emit() {
    const Index origin(group_.space.size());
    if (along_rows_) {
      k_.for_tasks(kept_.extent(), [&](const Dim& task) { emit_stages(kept_.place(origin, task), {}); });
      return;
    }
    const Shape tasks{kept_.extent(), ceil_div(inner_.extent(), wide_lanes_)};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      const Index outer = kept_.place(origin, k_.bounded(parts[0], tasks[0]));
      const Dim start = k_.bounded(parts[1], tasks[1]) * wide_lanes_;
      const Index rows = inner_.place(outer, k_.bounded(start + k_.lane(wide_lanes_), inner_.extent()));
      const bool ragged = may_leave_remainder(inner_.extent(), wide_lanes_);
      emit_stages(rows, ragged ? first_lanes(k_, inner_.extent() - start, wide_lanes_) : Lanes{wide_lanes_});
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

  DType held_dtype(const Member& member) const {
    return arithmetic_dtype(frame_.graph().type(member.value).dtype);
  }
  bool reduces(const Member& member) const { return frame_.graph()[member.value].is<ir::Reduce>(); }

  bool is_read_after(const Member& member, int stage) const {
    return std::ranges::any_of(group_.reads, [&](const fusion::Read& read) {
      return read.source == member.value && group_.find(read.reader)->stage > stage;
    });
  }

  void emit_stages(const Index& row, const Lanes& lanes) {
    Site site(frame_, lanes);
    for (stage_ = 0; stage_ <= last_stage_; ++stage_) {
      reductions_.clear();
      bool visits_points = false;
      for (const Member& member : group_.members) {
        if (member.stage != stage_) continue;
        if (reduces(member)) reductions_.push_back(&member);
        if (member.per_row && !reduces(member)) site.compute(member, row);
        visits_points |= !member.per_row || reduces(member);
      }
      if (!visits_points) continue;
      const Accumulators totals = start(along_rows_ ? lanes_ : wide_lanes_);
      if (along_rows_) {
        pass_along_row(site, row, totals);
      } else {
        pass_across_rows(site, row, totals);
      }
      for (std::size_t i = 0; i < totals.size(); ++i)
        site.provide(*reductions_[i], totals[i].result(lanes.count));
    }
    for (const Member& member : group_.members) {
      if (member.per_row) site.store(member, row);
    }
  }

  Accumulators start(int lanes) const {
    Accumulators accumulators;
    for (const Member* member : reductions_)
      accumulators.emplace_back(frame_, frame_.graph()[member->value], lanes);
    return accumulators;
  }

  // Runs `count` steps of `lanes` lanes, in blocks that each have accumulators of their own.
  void in_blocks(const Dim& count, int lanes, const Accumulators& totals,
                 const std::function<void(const Dim&, const Accumulators&)>& body) {
    k_.for_each(ceil_div(count, steps_per_block), [&](const Dim& block) {
      const Accumulators partials = start(lanes);
      const Dim first = block * steps_per_block;
      k_.for_each(min(count - first, steps_per_block),
                  [&](const Dim& step) { body(first + step, partials); });
      for (std::size_t i = 0; i < totals.size(); ++i) totals[i].absorb(partials[i]);
    });
  }

  void pass_along_row(const Site& site, const Index& row, const Accumulators& totals) {
    const Dim& length = inner_.extent();
    const Dim whole = length / wide_lanes_;
    const auto emit_piece = [&](const Dim& piece, const Accumulators& sums) {
      const Index start = reduced_.place(row, k_.bounded(piece, reduced_.extent()));
      const auto step_at = [&](const Dim& along, const Lanes& lanes) {
        const Dim position = piece * length + along;
        return Step{inner_.place(start, k_.bounded(along, length)), position, position, lanes};
      };
      in_blocks(whole, wide_lanes_, sums, [&](const Dim& step, const Accumulators& partials) {
        emit_step(site, step_at(step * wide_lanes_ + k_.lane(wide_lanes_), {wide_lanes_}), partials);
      });
      for_masked_vectors(k_, length % wide_lanes_, lanes_, may_leave_remainder(length, lanes_),
                         [&](const Dim& along, const Lanes& lanes) {
                           emit_step(site, step_at(whole * wide_lanes_ + along, lanes), sums);
                         });
    };
    if (reduced_.extent() == 1) {
      emit_piece(0, totals);
    } else {
      in_blocks(reduced_.extent(), lanes_, totals, emit_piece);
    }
  }

  void pass_across_rows(const Site& site, const Index& rows, const Accumulators& totals) {
    in_blocks(reduced_.extent(), wide_lanes_, totals, [&](const Dim& position, const Accumulators& partials) {
      const Index point = reduced_.place(rows, k_.bounded(position, reduced_.extent()));
      emit_step(site, {point, position, position * wide_lanes_ + k_.lane(wide_lanes_), site.lanes()},
                partials);
    });
  }

  void emit_step(const Site& row_site, const Step& step, const Accumulators& accumulators) {
    Site site = row_site.within(step.lanes);
    const Lanes saved_lanes = along_rows_ ? step.lanes : Lanes{wide_lanes_};
    for (const Member& member : group_.members) {
      if (member.per_row) continue;
      if (member.stage < stage_ && is_read_after(member, stage_ - 1)) {
        site.provide(member, kernel::from_storage(k_.load(saved_.at(member.value), step.slot, saved_lanes),
                                                  held_dtype(member)));
      } else if (member.stage == stage_) {
        const Value element = site.compute(member, step.point);
        if (const auto saved = saved_.find(member.value); saved != saved_.end()) {
          k_.store(saved->second, step.slot, kernel::to_storage(element, held_dtype(member)), saved_lanes);
        }
      }
    }
    for (std::size_t i = 0; i < accumulators.size(); ++i) {
      accumulators[i].add(site, step.point, step.position);
    }
    for (const Member& member : group_.members) {
      if (!member.per_row && member.stage == stage_) site.store(member, step.point);
    }
  }

  Frame& frame_;
  Builder& k_;
  const fusion::Group& group_;
  AxisSet inner_;
  AxisSet kept_;
  AxisSet reduced_;
  bool along_rows_;
  int lanes_;
  int wide_lanes_;
  int last_stage_ = 0;
  std::map<ir::Value, Buffer> saved_;  // the rows of members that a later stage reads

  int stage_ = 0;
  std::vector<const Member*> reductions_;  // of this stage
};

}  // namespace

void schedule_rows(Frame& frame, const Machine& machine) { RowSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
