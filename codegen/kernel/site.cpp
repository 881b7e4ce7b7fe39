#include "sinter/codegen/kernel/site.hpp"

#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/elements.hpp"
#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/random_bits.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/appends.hpp"

namespace sinter::kernel {

using ir::Function;

Site Site::within(const Lanes& lanes) const {
  Site inner = *this;
  inner.lanes_ = lanes;
  return inner;
}

std::optional<Value> Site::recall(ir::Value value, const Index& index) const {
  for (const Known& known : known_) {
    if (known.value == value && (!known.index || *known.index == index)) return known.element;
  }
  return std::nullopt;
}

Value Site::element(ir::Value value, const Index& index) {
  if (const std::optional<Value> known = recall(value, index)) return *known;
  const ir::Node& node = frame_->graph()[value];
  if (frame_->group().find(value) != nullptr)
    fail(ErrorCode::internal, "{} is read before its kernel computes it", describe(node));
  Value result;
  if (const Binding* panels = frame_->panels_of(value)) {
    const int width = panels->panel_width;
    const int interleave = panels->interleave;
    const Dim step = index[1] / width * ceil_div(node.type.shape[0], interleave) + index[0] / interleave;
    const Dim offset = (step * width + index[1] % width) * interleave + index[0] % interleave;
    result = from_storage(frame_->builder().load(frame_->buffer(*panels), offset, lanes_),
                          panels->panel_dtype(node.type.dtype));
  } else if (frame_->plan().in_memory(value)) {
    const Dim offset = fusion::linearize(index, node.type.shape);
    result = from_storage(frame_->builder().load(frame_->buffer({value}), offset, lanes_), node.type.dtype);
  } else {
    result = lower(node, index);
    // All users of a 16-bit value must see the same number, or no element of `x` might equal `max(x)`.
    const bool is_rounded = is_view(node.op) || node.is<ir::Cast>() || node.is<ir::Constant>();
    if (frame_->plan().uses[value] > 1 && !is_rounded) result = round_to(result, node.type.dtype);
  }
  known_.push_back({value, index, result});
  return result;
}

Value Site::add_element(Value addend, ir::Value value, const Index& index) {
  const ir::Node& node = frame_->graph()[value];
  if (!is_private_product(value, node.type.shape)) return addend + element(value, index);
  const Value factor = operand(node, 0, index);
  return fma(factor, operand(node, 1, index), addend);
}

void Site::provide(const fusion::Member& member, Value element) {
  // The kernel's other members must see the number that a store gives to other kernels.
  if (frame_->group().members.size() > 1 && (member.stored || frame_->plan().uses[member.value] > 1))
    element = round_to(element, frame_->graph().type(member.value).dtype);
  known_.push_back({member.value, std::nullopt, element});
}

Value Site::compute(const fusion::Member& member, const Index& point) {
  provide(member, lower(frame_->graph()[member.value], frame_->index_of(member, point)));
  return known_.back().element;
}

void Site::store(const fusion::Member& member, const Index& point) {
  if (!member.stored) return;
  const TensorType& type = frame_->graph().type(member.value);
  const Dim offset = fusion::linearize(frame_->index_of(member, point), type.shape);
  const Value stored = to_storage(element(member.value, {}), type.dtype);
  frame_->builder().store(frame_->buffer({member.value}), offset, stored, lanes_);
}

void Site::finish_members(const Index& point) {
  for (const fusion::Member& member : frame_->group().members) {
    if (!recall(member.value, {})) compute(member, point);
  }
  for (const fusion::Member& member : frame_->group().members) store(member, point);
}

Value Site::operand(const ir::Node& node, std::size_t slot, const Index& index, const Dim& gathered) {
  return element(node.input(slot), fusion::operand_index(frame_->graph(), node, slot, index, gathered));
}

Value Site::lower(const ir::Node& node, const Index& index) {
  Builder& k = frame_->builder();
  if (is_view(node.op)) return operand(node, 0, index);
  if (node.is<ir::Elementwise>()) return lower_elementwise(node, index);
  if (node.is<ir::Gelu>()) return gelu(operand(node, 0, index));
  if (node.is<ir::Cast>())
    return cast(operand(node, 0, index), frame_->graph().type(node.input(0)).dtype, node.type.dtype);
  if (const auto* constant = node.as<ir::Constant>()) return literal(k, constant->value);
  if (node.is<ir::Iota>()) return k.index(index.front());
  if (const auto* size = node.as<ir::DimValue>()) return k.index(size->dim);
  if (const auto* draw = node.as<ir::RandomBits>())
    return random_bits(*draw, operand(node, 0, index), fusion::linearize(index, node.type.shape));
  if (const auto* pad = node.as<ir::Pad>()) return lower_pad(node, *pad, index);
  if (const auto* concat = node.as<ir::Concat>()) return lower_concat(node, concat->axis, index);
  if (const std::optional<int> axis = fusion::gather_axis(node)) return lower_gather(node, *axis, index);
  if (const std::optional<ir::Slice> range = fusion::appended_range(frame_->graph(), node)) {
    Index entry = index;  // only the new ones are ever asked for
    entry[range->axis] = entry[range->axis] - range->start;
    return element(node.input(2), entry);
  }
  fail(ErrorCode::internal, "{} cannot be computed one element at a time", describe(node));
}

// A product that another node also sees must be rounded, or the two would disagree: in `x*c - max(x*c)` the
// largest element would not come out as 0.
bool Site::is_private_product(ir::Value value, const Shape& shape) const {
  const fusion::Plan& plan = frame_->plan();
  const ir::Node& node = plan.graph[value];
  return node.is(Function::mul) && is_float(node.type.dtype) && !plan.is_root[value] &&
         plan.uses[value] == 1 && node.type.shape == shape;
}

Value Site::lower_elementwise(const ir::Node& node, const Index& index) {
  const bool subtracts = node.is(Function::sub);
  const auto is_product = [&](ir::Value value) { return frame_->graph()[value].is(Function::mul); };
  // Of two products neither is fused, so that equal ones cancel exactly.
  if ((subtracts || node.is(Function::add)) && !std::ranges::all_of(node.operands, is_product)) {
    for (const std::size_t slot : {0, 1}) {
      if (!is_private_product(node.input(slot), node.type.shape)) continue;
      const ir::Node& product = frame_->graph()[node.input(slot)];
      const Value a = operand(product, 0, index);
      const Value b = operand(product, 1, index);
      const Value other = operand(node, 1 - slot, index);
      if (!subtracts) return fma(a, b, other);
      return slot == 0 ? fma(a, b, -other) : fma(-a, b, other);
    }
  }
  std::vector<Value> operands;
  operands.reserve(node.operands.size());
  for (std::size_t slot = 0; slot < node.operands.size(); ++slot)
    operands.push_back(operand(node, slot, index));
  return apply_function(node.as<ir::Elementwise>()->function, operands);
}

Value Site::active(Value condition) const {
  return lanes_.mask && condition.lanes() > 1 ? condition & *lanes_.mask : condition;
}

Value Site::checked_index(const ir::Node& node, Value given, const Dim& extent) const {
  Builder& k = frame_->builder();
  const Value wide = convert(given, DType::i64);
  const Value limit = k.index(extent);
  const Value wrapped = is_signed_integer(given.dtype()) ? select(wide < 0, wide + limit, wide) : wide;
  const Value valid = convert(wrapped, DType::u64) < convert(limit, DType::u64);
  const Value failed = active(~valid);
  k.branch(matters_ ? k.any(failed) & *matters_ : k.any(failed), [&] {
    // 0 is always valid, so it can stand for the lanes that did not fail.
    const auto either = [](Value a, Value b) { return select(equal(a, 0), b, a); };
    k.fault(frame_->add_check(node, extent), fold_lanes(select(failed, wide, 0), 1, either));
  });
  return select(valid, wrapped, 0);
}

Value Site::lower_gather(const ir::Node& node, int axis, const Index& index) {
  const Dim& extent = frame_->graph().type(node.input(0)).shape[axis];
  const Value place = checked_index(node, operand(node, 1, index), extent);
  return operand(node, 0, index, frame_->builder().as_index(place, extent));
}

// The operand is computed only in the lanes that hold one of its elements, and not at all if none does.
Value Site::lower_pad(const ir::Node& node, const ir::Pad& pad, const Index& index) {
  Builder& k = frame_->builder();
  const Dim& count = frame_->graph().type(node.input(0)).shape[pad.axis];
  const Dim span = max((count - 1) * pad.step + 1, 0);
  const Dim offset = index[pad.axis] - pad.start;
  const Value fill = operand(node, 1, index);
  if (span == 0 || provably_at_most(offset, -1) || provably_at_most(span, offset)) return fill;

  // As an unsigned number, a negative offset lies beyond the span.
  const Value distance = k.index(offset);
  Value inside = convert(distance, DType::u64) < convert(k.index(span), DType::u64);
  Dim position = k.bounded(offset, span);
  if (pad.step > 1) {
    const Dim unchecked = k.as_index(distance, span);
    inside = inside & equal(k.index(unchecked % pad.step), 0);
    position = k.bounded(unchecked / pad.step, count);
  }
  const bool uniform = inside.lanes() == 1;
  const Lanes lanes = uniform ? lanes_ : Lanes{lanes_.count, active(inside)};
  const Variable result = k.variable(k.splat(fill, lanes_.count));
  k.branch(uniform ? inside : k.any(*lanes.mask), [&] {
    const Value element = within(lanes).operand(node, 0, index, position);
    result.set(uniform ? element : select(inside, element, fill));
  });
  return result.get();
}

Value Site::lower_concat(const ir::Node& node, int axis, const Index& index) {
  Builder& k = frame_->builder();
  // A symbolic start is held as one value, since the sum of many symbols would be slow to simplify.
  std::vector<Dim> starts{0};
  for (const ir::Value piece : node.operands) {
    const Dim next = starts.back() + frame_->graph().type(piece).shape[axis];
    starts.push_back(next.is_static() ? next : k.as_index(k.index(next), Interval::unbounded));
  }
  const Variable result = k.variable(k.splat(k.constant(arithmetic_dtype(node.type.dtype), 0), lanes_.count));
  // A binary search. Each half runs if any active lane lies in it, so no lane reaches an empty piece.
  const std::function<void(const Lanes&, std::size_t, std::size_t)> search = [&](const Lanes& lanes,
                                                                                 std::size_t first,
                                                                                 std::size_t last) {
    Site site = within(lanes);
    if (last - first == 1) {
      const Value piece = site.operand(node, first, index, index[axis] - starts[first]);
      return result.set(lanes.mask ? select(*lanes.mask, piece, result.get()) : piece);
    }
    const std::size_t middle = (first + last) / 2;
    const Value before = k.index(index[axis]) < k.index(starts[middle]);
    if (before.lanes() == 1)
      return k.branch(before, [&] { search(lanes, first, middle); }, [&] { search(lanes, middle, last); });
    const Value left = site.active(before);
    const Value right = site.active(~before);
    k.branch(k.any(left), [&] { search({lanes.count, left}, first, middle); });
    k.branch(k.any(right), [&] { search({lanes.count, right}, middle, last); });
  };
  search(lanes_, 0, node.operands.size());
  return result.get();
}

}  // namespace sinter::kernel
