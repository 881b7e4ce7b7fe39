// What every schedule of a row kernel needs: its stages, and its reductions in progress.
#pragma once

#include "sinter/codegen/kernel/site.hpp"

namespace sinter::kernel {

// One reduction's partial result for each lane.
class Accumulator {
 public:
  // Empty, for the Reduce `node`.
  Accumulator(Frame& frame, const ir::Node& node, int lanes);

  void clear() const { set(empty_); }
  // Takes in the operand's element at `index` in each active lane. `position` is its place in its row, and
  // rises from one call to the next.
  void add(Site& site, const Index& index, const Dim& position) const;
  // Takes in another's partial results. It may have more lanes.
  void absorb(const Accumulator& other) const;
  // The state as plain values, and the taking in of another's, for when it must travel between threads.
  std::vector<Value> parts() const;
  void absorb(std::span<const Value> parts) const;
  // The result for each lane, after combining them down to `lanes`.
  Value result(int lanes) const;

 private:
  // `position` is used only by argmax and argmin.
  struct Partial {
    Value value;
    Value position;
  };

  Partial get() const;
  void set(const Partial& partial) const;
  Partial combine(const Partial& a, const Partial& b) const;
  Partial fold(int lanes) const;

  ir::Reduction reduction_;
  ir::Value operand_;
  Variable value_;
  std::optional<Variable> position_;
  Partial empty_;
};

// The reductions of one stage, side by side.
class Reductions {
 public:
  Reductions(Frame& frame, int stage, int lanes);

  int stage() const { return stage_; }
  const std::vector<Accumulator>& accumulators() const { return accumulators_; }
  void add(Site& site, const Index& point, const Dim& position) const;
  // Gives `site` the results.
  void provide(Site& site) const;

  // Runs `count` steps of `lanes` lanes. Each block of steps has partial results of its own, which then join
  // these, so that a long row's rounding error stays small.
  void in_blocks(const Dim& count, int lanes,
                 const std::function<void(const Dim& step, const Reductions& partials)>& body) const;

 private:
  Frame& frame_;
  int stage_;
  std::vector<const fusion::Member*> members_;
  std::vector<Accumulator> accumulators_;
};

// Takes a row, or a vector of rows, through the stages of a row kernel. In each, `site` computes the members
// that have one element a row, and then `pass` visits the row's points and returns the finished reductions.
void for_each_stage(Frame& frame, Site& site, const Index& row,
                    const std::function<Reductions(int stage)>& pass);
// Afterwards, stores the members that have one element a row.
void store_row_members(Frame& frame, Site& site, const Index& row);

}  // namespace sinter::kernel
