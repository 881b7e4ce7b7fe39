#include "sinter/codegen/kernel/reductions.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"

namespace sinter::kernel {
namespace {

using ir::Reduction;

constexpr std::int64_t steps_per_block = 1024;

bool reduces(const Frame& frame, const fusion::Member& member) {
  return frame.graph()[member.value].is<ir::Reduce>();
}

}  // namespace

Accumulator::Accumulator(Frame& frame, const ir::Node& node, int lanes)
    : reduction_(node.as<ir::Reduce>()->reduction), operand_(node.input(0)) {
  Builder& k = frame.builder();
  value_ =
      k.variable(k.splat(literal(k, identity_of(reduction_, frame.graph().type(operand_).dtype)), lanes));
  // Beyond any real position, so that an element which equals the identity still wins.
  if (gives_index(reduction_))
    position_ = k.variable(k.splat(k.integer(DType::i64, Interval::unbounded), lanes));
  empty_ = get();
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

std::vector<Value> Accumulator::parts() const {
  const Partial partial = get();
  return position_ ? std::vector{partial.value, partial.position} : std::vector{partial.value};
}

void Accumulator::absorb(std::span<const Value> parts) const {
  set(combine(get(), {parts.front(), parts.back()}));
}

Reductions::Reductions(Frame& frame, int stage, int lanes) : frame_(frame), stage_(stage) {
  for (const fusion::Member& member : frame.group().members) {
    if (member.stage != stage || !reduces(frame, member)) continue;
    members_.push_back(&member);
    accumulators_.emplace_back(frame, frame.graph()[member.value], lanes);
  }
}

void Reductions::add(Site& site, const Index& point, const Dim& position) const {
  for (const Accumulator& accumulator : accumulators_) accumulator.add(site, point, position);
}

void Reductions::provide(Site& site) const {
  for (std::size_t i = 0; i < members_.size(); ++i)
    site.provide(*members_[i], accumulators_[i].result(site.lanes().count));
}

void Reductions::in_blocks(const Dim& count, int lanes,
                           const std::function<void(const Dim&, const Reductions&)>& body) const {
  Builder& k = frame_.builder();
  k.for_each(ceil_div(count, steps_per_block), [&](const Dim& block) {
    const Reductions partials(frame_, stage_, lanes);
    const Dim first = block * steps_per_block;
    k.for_each(min(count - first, steps_per_block), [&](const Dim& step) { body(first + step, partials); });
    for (std::size_t i = 0; i < accumulators_.size(); ++i) accumulators_[i].absorb(partials.accumulators_[i]);
  });
}

void for_each_stage(Frame& frame, Site& site, const Index& row, const std::function<Reductions(int)>& pass) {
  const std::vector<fusion::Member>& members = frame.group().members;
  const int last = std::ranges::max(members, {}, &fusion::Member::stage).stage;
  for (int stage = 0; stage <= last; ++stage) {
    bool visits_points = false;
    for (const fusion::Member& member : members) {
      if (member.stage != stage) continue;
      if (member.per_row && !reduces(frame, member)) {
        site.compute(member, row);
      } else {
        visits_points = true;
      }
    }
    if (visits_points) pass(stage).provide(site);
  }
}

void store_row_members(Frame& frame, Site& site, const Index& row) {
  for (const fusion::Member& member : frame.group().members) {
    if (member.per_row) site.store(member, row);
  }
}

}  // namespace sinter::kernel
