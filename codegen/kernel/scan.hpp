// What every schedule of a scan kernel needs: the algebra that lets stretches of a line be scanned apart.
#pragma once

#include "sinter/codegen/kernel/site.hpp"

namespace sinter::kernel {

// What a stretch of a line does, in each lane: the scan's result if the line began with the stretch, and for
// a linear scan also the product of its factors.
using Stretch = std::vector<Value>;

// A Stretch that can leave a loop or a branch.
class StretchVariable {
 public:
  explicit StretchVariable(const Stretch& initial);

  Stretch get() const;
  void set(const Stretch& stretch) const;

 private:
  std::vector<Variable> parts_;
};

Stretch select(Value condition, const Stretch& a, const Stretch& b);

// Floats are combined in f64, so that the rounding error does not grow with the length of the line.
class Scanner {
 public:
  explicit Scanner(Frame& frame);

  int axis() const { return op_.axis; }
  const Dim& length() const { return frame_.group().space[op_.axis]; }
  bool reverse() const { return op_.reverse; }
  // Which of `count` parts of a line, numbered as they lie in memory, the scan takes at `turn`.
  Dim in_turn(const Dim& turn, const Dim& count) const { return op_.reverse ? count - 1 - turn : turn; }

  // The stretch of no elements.
  Stretch empty(int lanes = 1) const;
  // The one element at `point`, and no element in the inactive lanes.
  Stretch element(Site& site, const Index& point) const;
  Stretch join(const Stretch& earlier, const Stretch& later) const;

  // For lanes that run along the line. Joins each to those that the scan takes before it.
  Stretch scan_lanes(Stretch stretch) const;
  // The lane that the scan takes last.
  Stretch last_lane(Stretch stretch) const;

  // Computes and stores the kernel's members at `point`, given the line up to and including it.
  void finish(Site& site, const Index& point, const Stretch& so_far) const;

 private:
  Frame& frame_;
  const fusion::Member& member_;
  const ir::Node& node_;
  const ir::Scan& op_;
  DType dtype_;  // of a Stretch
};

}  // namespace sinter::kernel
