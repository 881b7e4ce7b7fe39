// A reduction in progress: a partial result for each lane.
#pragma once

#include "sinter/codegen/kernel/site.hpp"

namespace sinter::kernel {

class Accumulator {
 public:
  // Empty, for the Reduce `node`.
  Accumulator(Frame& frame, const ir::Node& node, int lanes);

  // Takes in the operand's element at `index` in each active lane. `position` is its place in its row, and
  // rises from one call to the next.
  void add(Site& site, const Index& index, const Dim& position) const;
  // Takes in another's partial results. It may have more lanes.
  void absorb(const Accumulator& other) const;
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
};

}  // namespace sinter::kernel
