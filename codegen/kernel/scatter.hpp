// What every schedule of a scatter kernel needs: which updates may land on a line of the result, and how.
#pragma once

#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::kernel {

// Each line along the axis has a list of `entries()` indices and updates, in the order in which they apply.
// Where a `point` stands for its line, its place on the axis does not matter.
class Scatterer {
 public:
  explicit Scatterer(Frame& frame);

  int axis() const { return op_.axis; }
  const Dim& length() const { return frame_.group().space[op_.axis]; }
  const AxisSet& axes_before() const { return before_; }
  const AxisSet& axes_after() const { return after_; }
  const Dim& entries() const { return entries_; }
  // Whether all lines have the same indices.
  bool shares_indices() const { return !op_.elements; }
  // The lines that have a list: the result's shape or a corner of it, with 1 on the axis.
  const Shape& listed_lines() const { return listed_lines_; }
  // Of an element in progress: a 16-bit float stays in f32 until all its updates are in.
  DType held_dtype() const { return arithmetic_dtype(node_.type.dtype); }

  // Runs `body` if the line has a list.
  void if_listed(const Index& point, const Builder::Body& body) const;
  // The i64 place on the axis that an entry names. A bad index is reported, and gives 0.
  Value destination(Site& site, const Index& point, const Dim& entry) const;

  // The element before any update, and after one more.
  Value initial(Site& site, const Index& point) const { return site.element(node_.input(0), point); }
  Value updated(Value element, Site& site, const Index& point, const Dim& entry) const;
  // Computes and stores the kernel's members at `point`, given the element after its last update.
  void finish(Site& site, const Index& point, Value element) const;

 private:
  Index update_index(Index point, const Dim& entry) const;

  Frame& frame_;
  const ir::Node& node_;
  const ir::Scatter& op_;
  const Shape& indices_shape_;
  AxisSet before_;
  AxisSet after_;
  Dim entries_;
  Shape listed_lines_;
};

}  // namespace sinter::kernel
