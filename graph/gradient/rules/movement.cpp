// Gradients of the ops that move elements: each moves the gradient back.
#include "sinter/graph/gradient/rules/rules.hpp"

namespace sinter::gradient {
namespace {

using ir::Combine;

GraphTensor zero_like(const GraphTensor& x) { return x.graph().scalar(0, x.dtype()); }

// A scatter's ways of reading and writing at its indices.
struct Places {
  const ir::Scatter& op;
  const GraphTensor& indices;

  GraphTensor read(const GraphTensor& data) const {
    return op.elements ? gather_elements(data, indices, op.axis) : gather(data, indices, op.axis);
  }
  GraphTensor write(Combine combine, const GraphTensor& data, const GraphTensor& updates) const {
    return make(ir::Scatter{combine, op.axis, op.elements}, {data, indices, updates});
  }
};

// Of several replacements of one element, only the last counts.
GraphTensor replacement_gradient(const Places& places, const Step& step) {
  const GraphTensor& updates = step[2];
  if (step.slot == 0) return places.write(Combine::replace, step.g, zeros_like(updates));
  Graph graph = updates.graph();
  const GraphTensor numbers = reshape(graph.iota(element_count(updates.shape())), updates.shape());
  const GraphTensor last = places.write(Combine::replace, zeros(graph, step.y.shape(), DType::i64), numbers);
  return where(equal(places.read(last), numbers), places.read(step.g), 0);
}

// The product of the other factors, found without dividing by a zero. A lone zero among them stays a factor,
// which second derivatives need.
GraphTensor product_gradient(const Places& places, const Step& step) {
  const GraphTensor& updates = step[2];
  if (step.slot == 0) return places.write(Combine::mul, step.g, updates);
  const GraphTensor is_zero = equal(updates, 0);
  const GraphTensor nonzero = where(is_zero, 1, updates);
  const GraphTensor own_zeros = cast(is_zero, DType::i64);
  Graph graph = updates.graph();
  const GraphTensor all_zeros =
      places.write(Combine::add, zeros(graph, step.y.shape(), DType::i64), own_zeros);
  const GraphTensor others = places.read(places.write(Combine::mul, step[0] * step.g, nonzero)) / nonzero;
  const GraphTensor other_zeros = places.read(all_zeros) - own_zeros;
  const GraphTensor zero = where(is_zero, updates, 0);
  const GraphTensor lone_zero = places.read(places.write(Combine::add, zeros_like(step.y), zero)) - zero;
  return others * where(equal(other_zeros, 0), 1, where(equal(other_zeros, 1), lone_zero, 0));
}

// Ties share the gradient evenly.
GraphTensor extremum_gradient(const Places& places, const Step& step) {
  const GraphTensor data_wins = cast(equal(step[0], step.y), step.y.dtype());
  const GraphTensor update_wins = cast(equal(step[2], places.read(step.y)), step.y.dtype());
  const GraphTensor share = step.g / places.write(Combine::add, data_wins, update_wins);
  return step.slot == 0 ? share * data_wins : places.read(share) * update_wins;
}

}  // namespace

Contribution rule(const ir::Reshape&, const Step& step) { return reshape(step.g, step.x().shape()); }

Contribution rule(const ir::Permute& op, const Step& step) {
  std::vector<int> inverse(op.axes.size());
  for (int axis = 0; axis < std::ssize(op.axes); ++axis) inverse[op.axes[axis]] = axis;
  return permute(step.g, inverse);
}

Contribution rule(const ir::Broadcast&, const Step& step) { return sum_to(step.g, step.x().shape()); }

Contribution rule(const ir::Slice& op, const Step& step) {
  const Dim& length = step.x().shape()[op.axis];
  if (op.step > 0) return make(ir::Pad{op.axis, op.start, length, op.step}, {step.g, zero_like(step.g)});
  const Dim lowest = op.start + (op.size - 1) * op.step;
  return make(ir::Pad{op.axis, lowest, length, -op.step}, {flip(step.g, op.axis), zero_like(step.g)});
}

Contribution rule(const ir::Pad& op, const Step& step) {
  if (step.slot == 0) return make(ir::Slice{op.axis, op.start, step.x().shape()[op.axis], op.step}, {step.g});
  Graph graph = step.g.graph();
  const GraphTensor is_fill =
      make(op, {zeros(graph, step[0].shape(), DType::boolean), graph.scalar(1, DType::boolean)});
  return sum(where(is_fill, step.g, 0));
}

Contribution rule(const ir::Concat& op, const Step& step) {
  Dim start = 0;
  for (const GraphTensor& piece : step.operands.first(step.slot)) start = start + piece.shape()[op.axis];
  return make(ir::Slice{op.axis, start, step.x().shape()[op.axis]}, {step.g});
}

Contribution rule(const ir::Truncate&, const Step& step) {
  return make(ir::Pad{0, 0, step.x().shape().front()}, {step.g, zero_like(step.g)});
}

Contribution rule(const ir::Gather& op, const Step& step) {
  return make(ir::Scatter{Combine::add, op.axis, false}, {zeros_like(step.x()), step[1], step.g});
}

Contribution rule(const ir::GatherElements& op, const Step& step) {
  return make(ir::Scatter{Combine::add, op.axis, true}, {zeros_like(step.x()), step[1], step.g});
}

Contribution rule(const ir::Scatter& op, const Step& step) {
  const Places places{op, step[1]};
  switch (op.combine) {
    case Combine::add: return step.slot == 0 ? step.g : places.read(step.g);
    case Combine::replace: return replacement_gradient(places, step);
    case Combine::mul: return product_gradient(places, step);
    case Combine::max:
    case Combine::min: break;
  }
  return extremum_gradient(places, step);
}

}  // namespace sinter::gradient
