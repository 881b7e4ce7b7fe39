#include "sinter/codegen/kernel/vector_loops.hpp"

#include <bit>

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/graph/types/dim_terms.hpp"

namespace sinter::kernel {
namespace {

bool is_reduced(const fusion::Group& group, int axis) { return std::ranges::count(group.reduced, axis) > 0; }

std::vector<Dim> accessed_offsets(const Frame& frame) {
  std::vector<Dim> offsets;
  for (const fusion::Read& read : frame.group().reads) offsets.push_back(read.offset);
  for (const fusion::Member& member : frame.group().members) {
    if (member.stored)
      offsets.push_back(fusion::linearize(member.index, frame.graph().type(member.value).shape));
  }
  return offsets;
}

}  // namespace

int lanes_for(const Dim& extent, int widest) {
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(extent.bounds().high, 1, widest))));
}

Lanes first_lanes(Builder& k, const Dim& count, int lanes) {
  if (lanes == 1 || provably_at_most(lanes, count)) return {lanes};
  const Value limit = convert(k.index(min(count, lanes)), DType::i32);
  return {lanes, convert(k.index(k.lane(lanes)), DType::i32) < limit};
}

void for_vectors(Builder& k, const Dim& length, int lanes, bool ragged, const VectorBody& body) {
  const Dim whole = length / lanes;
  k.for_each(whole, [&](const Dim& vector) { body(vector * lanes + k.lane(lanes), {lanes}); });
  if (!ragged) return;
  const Dim rest = length % lanes;
  k.if_less(0, rest, [&] { body(whole * lanes + k.lane(lanes), first_lanes(k, rest, lanes)); });
}

void for_vectors(Builder& k, const Dim& length, int lanes, const VectorBody& body) {
  for_vectors(k, length, lanes, may_leave_remainder(length, lanes), body);
}

void for_masked_vectors(Builder& k, const Dim& length, int lanes, bool ragged, const VectorBody& body) {
  k.for_each(ceil_div(length, lanes), [&](const Dim& vector) {
    body(vector * lanes + k.lane(lanes),
         ragged ? first_lanes(k, length - vector * lanes, lanes) : Lanes{lanes});
  });
}

AxisSet::AxisSet(const Shape& space, std::vector<int> axes) : axes_(std::move(axes)) {
  for (const int axis : axes_) shape_.push_back(space[axis]);
  extent_ = element_count(shape_);
}

Index AxisSet::place(Index point, const Dim& position) const {
  const Index parts = fusion::delinearize(position, shape_);
  for (std::size_t i = 0; i < axes_.size(); ++i) point[axes_[i]] = parts[i];
  return point;
}

AxisSet vector_axes(const Frame& frame) {
  const fusion::Group& group = frame.group();
  const std::vector<Dim> offsets = accessed_offsets(frame);
  const Index counters = fusion::counters_over(group.space);
  const auto has_one_stride = [&](const AxisSet& axes) {
    const Dim position = fusion::private_counter("position", axes.extent());
    const Index point = axes.place(counters, position);
    return std::ranges::all_of(offsets, [&](const Dim& offset) {
      return stride_of(fusion::replace_counters(offset, counters, point), *position.symbol_name())
          .has_value();
    });
  };
  std::vector<int> chosen;
  for (int axis = static_cast<int>(group.space.size()) - 1; axis >= 0; --axis) {
    if (group.space[axis] == 1) continue;
    std::vector<int> wider = chosen;
    wider.insert(wider.begin(), axis);
    if (!chosen.empty() && (is_reduced(group, axis) != is_reduced(group, chosen.back()) ||
                            !has_one_stride({group.space, wider})))
      break;
    chosen = std::move(wider);
  }
  return {group.space, std::move(chosen)};
}

AxisSet outer_axes(const fusion::Group& group, const AxisSet& inner, bool reduced) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(group.space); ++axis) {
    if (!inner.contains(axis) && is_reduced(group, axis) == reduced) axes.push_back(axis);
  }
  return {group.space, std::move(axes)};
}

RowAxes::RowAxes(const Frame& frame)
    : inner(vector_axes(frame)),
      kept(outer_axes(frame.group(), inner, false)),
      reduced(outer_axes(frame.group(), inner, true)),
      along_rows(std::ranges::any_of(frame.group().reduced, [&](int axis) { return inner.contains(axis); })) {
}

}  // namespace sinter::kernel
