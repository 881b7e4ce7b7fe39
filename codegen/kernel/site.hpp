// Lowers graph nodes to the instructions for one element, or one vector of elements. This is where op
// semantics and index arithmetic become kernel IR, once for every schedule.
#pragma once

#include "sinter/codegen/kernel/frame.hpp"

namespace sinter::kernel {

// One place in a loop nest. It remembers what it has computed, so it must not outlive its scope.
class Site {
 public:
  explicit Site(Frame& frame, Lanes lanes = {}) : frame_(&frame), lanes_(lanes) {}

  const Lanes& lanes() const { return lanes_; }
  // A site in a scope within this one's, which starts out knowing the same.
  Site within(const Lanes& lanes) const;
  // Says that what is computed here is thrown away unless `condition` holds, so that a bad index is then no
  // error.
  void matters_only_if(Value condition) { matters_ = condition; }

  // The element of `value` at `index`: a member's provided one, or loaded, or computed in line.
  Value element(ir::Value value, const Index& index);
  // `addend + element(value, index)`, as an FMA where the numerics allow one.
  Value add_element(Value addend, ir::Value value, const Index& index);

  // `given`, an index of a gather or a scatter, as an i64 from 0 to below `extent`. One out of range is
  // reported, and gives 0.
  Value checked_index(const ir::Node& node, Value given, const Dim& extent) const;

  // Says what a member's element at this site is.
  void provide(const fusion::Member& member, Value element);
  // Computes and provides the element at `point` of a member that is neither a reduction nor a contraction.
  Value compute(const fusion::Member& member, const Index& point);
  // Writes a provided element to the member's buffer, if it has one.
  void store(const fusion::Member& member, const Index& point);
  // Computes each member that has not been provided, then stores them all. No store comes before a load,
  // which is what lets an output take an input's place.
  void finish_members(const Index& point);

 private:
  struct Known {
    ir::Value value;
    std::optional<Index> index;  // none for a member, which is only ever read at its own
    Value element;
  };

  std::optional<Value> recall(ir::Value value, const Index& index) const;
  Value lower(const ir::Node& node, const Index& index);
  Value operand(const ir::Node& node, std::size_t slot, const Index& index, const Dim& gathered = {});
  Value lower_elementwise(const ir::Node& node, const Index& index);
  bool is_private_product(ir::Value value, const Shape& shape) const;
  Value lower_gather(const ir::Node& node, int axis, const Index& index);
  Value lower_concat(const ir::Node& node, int axis, const Index& index);
  Value lower_pad(const ir::Node& node, const ir::Pad& pad, const Index& index);
  Value active(Value condition) const;

  Frame* frame_;
  Lanes lanes_;
  std::optional<Value> matters_;
  std::vector<Known> known_;
};

}  // namespace sinter::kernel
