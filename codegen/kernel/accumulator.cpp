#include "sinter/codegen/kernel/accumulator.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"

namespace sinter::kernel {

using ir::Reduction;

Accumulator::Accumulator(Frame& frame, const ir::Node& node, int lanes)
    : reduction_(node.as<ir::Reduce>()->reduction), operand_(node.input(0)) {
  Builder& k = frame.builder();
  value_ =
      k.variable(k.splat(literal(k, identity_of(reduction_, frame.graph().type(operand_).dtype)), lanes));
  // Beyond any real position, so that an element which equals the identity still wins.
  if (gives_index(reduction_))
    position_ = k.variable(k.splat(k.integer(DType::i64, Interval::unbounded), lanes));
}

Accumulator::Partial Accumulator::get() const {
  const Value value = value_.get();
  return {value, position_ ? position_->get() : value};
}

void Accumulator::set(const Partial& partial) const {
  value_.set(partial.value);
  if (position_) position_->set(partial.position);
}

Accumulator::Partial Accumulator::combine(const Partial& a, const Partial& b) const {
  switch (reduction_) {
    case Reduction::sum: return {a.value + b.value, a.position};
    case Reduction::prod: return {a.value * b.value, a.position};
    case Reduction::max: return {maximum(a.value, b.value), a.position};
    case Reduction::min: return {minimum(a.value, b.value), a.position};
    case Reduction::argmax:
    case Reduction::argmin: break;
  }
  const Value beyond = reduction_ == Reduction::argmax ? b.value > a.value : b.value < a.value;
  const Value better = beyond | (is_nan(b.value) & ~is_nan(a.value));
  const Value tied = equal(a.value, b.value) | (is_nan(a.value) & is_nan(b.value));
  const Value wins = better | (tied & (b.position < a.position));
  return {select(wins, b.value, a.value), select(wins, b.position, a.position)};
}

void Accumulator::add(Site& site, const Index& index, const Dim& position) const {
  const Partial old = get();
  Partial next = old;
  if (reduction_ == Reduction::sum) {
    next.value = site.add_element(old.value, operand_, index);
  } else {
    const Value element = site.element(operand_, index);
    next = combine(old, {element, position_ ? element.builder->index(position) : element});
  }
  if (const std::optional<Value>& mask = site.lanes().mask) {
    next.value = select(*mask, next.value, old.value);
    if (position_) next.position = select(*mask, next.position, old.position);
  }
  set(next);
}

Accumulator::Partial Accumulator::fold(int lanes) const {
  Partial partial = get();
  while (partial.value.lanes() > lanes) {
    const int half = partial.value.lanes() / 2;
    const auto part = [&](int first) {
      const Value value = extract(partial.value, first, half);
      return Partial{value, position_ ? extract(partial.position, first, half) : value};
    };
    const Partial low = part(0);
    partial = combine(low, part(half));
  }
  return partial;
}

void Accumulator::absorb(const Accumulator& other) const {
  const Partial own = get();
  set(combine(own, other.fold(value_.type.lanes)));
}

Value Accumulator::result(int lanes) const {
  const Partial partial = fold(lanes);
  return position_ ? partial.position : partial.value;
}

}  // namespace sinter::kernel
