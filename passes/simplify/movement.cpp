// Rules that shorten chains of views, and turn concatenations and gathers into views.
#include "sinter/passes/simplify/rules.hpp"

namespace sinter::passes {
namespace {

using ir::Broadcast;
using ir::Concat;
using ir::Permute;
using ir::Reshape;
using ir::Slice;

// A view that moves nothing -> x
Value identity_view(Rewriter& rewrite, const Node& view) {
  if (rewrite.type(view.input(0)) != view.type) return no_match;
  const auto* permute = view.as<Permute>();
  if (permute != nullptr && !std::ranges::is_sorted(permute->axes)) return no_match;
  // A slice as long as its axis is either the axis or its reverse.
  const auto* slice = view.as<Slice>();
  if (slice != nullptr && slice->step < 0 && slice->size != 1) return no_match;
  return view.input(0);
}

// view(broadcast(x)) -> broadcast(x), for an x of one element
Value view_of_uniform(Rewriter& rewrite, const Node& view) {
  const Node* stretch = rewrite.producer<Broadcast>(view.input(0));
  if (stretch == nullptr || element_count(rewrite.shape(stretch->input(0))) != 1) return no_match;
  return rewrite.reshape(stretch->input(0), {});
}

// reshape(reshape(x, a), b) -> reshape(x, b)
Value merge_reshapes(Rewriter& rewrite, const Node& outer) {
  const Node* inner = rewrite.producer<Reshape>(outer.input(0));
  if (inner == nullptr) return no_match;
  return rewrite.reshape(inner->input(0), outer.type.shape);
}

// permute(permute(x, p), q) -> permute(x, p∘q)
Value merge_permutes(Rewriter& rewrite, const Node& outer) {
  if (rewrite.producer<Permute>(outer.input(0)) == nullptr) return no_match;
  return rewrite.permute(outer.input(0), outer.as<Permute>()->axes);
}

// permute(x) -> reshape(x), where only axes of size 1 change places
Value permute_as_reshape(Rewriter& rewrite, const Node& node) {
  std::vector<int> axes = node.as<Permute>()->axes;
  std::erase_if(axes, [&](int axis) { return rewrite.shape(node.input(0))[axis] == 1; });
  return std::ranges::is_sorted(axes) ? rewrite.reshape(node.input(0), node.type.shape) : no_match;
}

// broadcast(broadcast(x, a), b) -> broadcast(x, b)
Value merge_broadcasts(Rewriter& rewrite, const Node& outer) {
  const Value x = rewrite.unstretched(outer.input(0));
  return x == outer.input(0) ? no_match : rewrite.broadcast(x, outer.type.shape);
}

// x[a::s][b::t] -> x[a + b*s :: s*t]
Value merge_slices(Rewriter& rewrite, const Node& node) {
  const Node* source = rewrite.producer<Slice>(node.input(0));
  if (source == nullptr) return no_match;
  const Slice& inner = *source->as<Slice>();
  const Slice& outer = *node.as<Slice>();
  if (inner.axis != outer.axis) return no_match;
  const std::int64_t step = (Dim(inner.step) * outer.step).value();
  return rewrite.make(Slice{outer.axis, inner.start + outer.start * inner.step, outer.size, step},
                      {source->input(0)});
}

// slice(concat(..., x, ...)) -> slice(x), where the slice lies within x
Value slice_of_concat(Rewriter& rewrite, const Node& node) {
  constexpr std::size_t most_pieces = 256;  // each slice searches them, and time must stay linear
  const Node* concat = rewrite.producer<Concat>(node.input(0));
  Slice slice = *node.as<Slice>();
  if (concat == nullptr || concat->as<Concat>()->axis != slice.axis) return no_match;
  if (concat->operands.size() > most_pieces) return rewrite.decline("there are too many pieces to search");
  const Dim span = (slice.size - 1) * slice.step;
  for (const Value piece : concat->operands) {
    const Dim& length = rewrite.shape(piece)[slice.axis];
    const Dim low = slice.step > 0 ? slice.start : slice.start + span;
    const Dim high = slice.step > 0 ? slice.start + span : slice.start;
    if (provably_at_most(0, low) && provably_at_most(high + 1, length)) return rewrite.make(slice, {piece});
    slice.start = slice.start - length;
  }
  return no_match;
}

// concat(x, empty, y) -> concat(x, y) and concat(x) -> x
Value trim_concat(Rewriter& rewrite, const Node& node) {
  std::vector<Value> pieces = node.operands;
  std::erase_if(pieces, [&](Value piece) { return rewrite.shape(piece)[node.as<Concat>()->axis] == 0; });
  if (pieces.size() == 1) return pieces.front();
  return pieces.empty() || pieces == node.operands ? no_match : rewrite.make(node.op, pieces);
}

// The integers `start`, `start + step`, ... in row-major order.
struct Progression {
  Dim start;
  std::int64_t step = 1;
};

// Only for non-negative entries, since a negative index counts from the end.
std::optional<Progression> progression_in(const Tensor& entries) {
  if (entries.size() == 0) return std::nullopt;
  std::int64_t step = 1;
  for (std::int64_t i = 0; i < entries.size(); ++i) {
    if (entries.as_integer(i) < 0) return std::nullopt;
    if (i == 0) continue;
    const std::int64_t difference = entries.as_integer(i) - entries.as_integer(i - 1);
    if (difference == 0 || (i > 1 && difference != step)) return std::nullopt;
    step = difference;
  }
  return Progression{entries.as_integer(0), step};
}

// For an iota or a constant, or a slice of a row of either, under any reshapes.
std::optional<Progression> progression_of(const Rewriter& rewrite, Value indices) {
  const auto unshaped = [&](Value x) { return rewrite[x].is<Reshape>() ? rewrite[x].input(0) : x; };
  Value source = unshaped(indices);
  Slice slice;
  if (const auto* part = rewrite[source].as<Slice>()) {
    slice = *part;
    const Shape& whole = rewrite.shape(rewrite[source].input(0));
    if (element_count(whole) != whole[slice.axis]) return std::nullopt;
    source = unshaped(rewrite[source].input(0));
  }
  std::optional<Progression> all;
  if (rewrite[source].is<ir::Iota>()) all = Progression{};
  if (const Tensor* entries = rewrite.tensor(source)) all = progression_in(*entries);
  if (!all) return std::nullopt;
  return Progression{all->start + slice.start * all->step, (Dim(all->step) * slice.step).value()};
}

// gather(x, [a, a + s, ...]) -> reshape(x[a::s]), and the same for one index, which may be negative.
// Indices that may leave the axis become a requirement on the sizes.
Value gather_as_slice(Rewriter& rewrite, const Node& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int axis = node.as<ir::Gather>()->axis;
  std::optional<Progression> picks = progression_of(rewrite, indices);
  const Tensor* one = rewrite.tensor(indices);
  if (!picks && one != nullptr && one->size() == 1 && is_signed_integer(one->dtype())) {
    picks = Progression{rewrite.shape(data)[axis] + one->as_integer(0)};
  }
  if (!picks) return no_match;
  const Slice slice{axis, picks->start, element_count(rewrite.shape(indices)), picks->step};
  return rewrite.reshape(rewrite.make(slice, {data}), node.type.shape);
}

}  // namespace

std::vector<Rule> movement_rules() {
  return {
      {"identity-view", "reshape permute broadcast slice", identity_view},
      {"view-of-uniform", "reshape permute slice", view_of_uniform},
      {"merge-reshapes", "reshape", merge_reshapes},
      {"merge-permutes", "permute", merge_permutes},
      {"permute-as-reshape", "permute", permute_as_reshape},
      {"merge-broadcasts", "broadcast", merge_broadcasts},
      {"merge-slices", "slice", merge_slices},
      {"slice-of-concat", "slice", slice_of_concat},
      {"trim-concat", "concat", trim_concat},
      {"gather-as-slice", "gather", gather_as_slice},
  };
}

}  // namespace sinter::passes
