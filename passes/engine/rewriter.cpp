#include "sinter/passes/engine/rewriter.hpp"

#include "sinter/graph/reference/evaluate.hpp"

namespace sinter::passes {

const Node* Rewriter::producer(Value value, Function function) const {
  return graph_[value].is(function) ? &graph_[value] : nullptr;
}

const Node* Rewriter::producer(Value value, ir::Reduction reduction) const {
  return graph_[value].is(reduction) ? &graph_[value] : nullptr;
}

const Tensor* Rewriter::tensor(Value value) const {
  const auto* constant = graph_[value].as<ir::Constant>();
  return constant == nullptr ? nullptr : &constant->value;
}

std::optional<double> Rewriter::scalar(Value value) const {
  const Tensor* contents = tensor(unstretched(value));
  if (contents == nullptr || contents->size() != 1) return std::nullopt;
  return contents->as_double(0);
}

Value Rewriter::unstretched(Value value) const {
  const Node* stretch = producer<ir::Broadcast>(value);
  if (stretch == nullptr) return value;
  // A symbolic size that is required to be 1 stretches only once a broadcast has spelled it as 1.
  const Shape& from = shape(stretch->input(0));
  const bool implicit =
      std::equal(from.rbegin(), from.rend(), shape(value).rbegin(),
                 [](const Dim& source, const Dim& target) { return source == 1 || target != 1; });
  return implicit ? stretch->input(0) : value;
}

Value Rewriter::make(ir::Op op, std::vector<Value> operands) {
  return graph_.draft(std::move(op), std::move(operands), graph_[root_].origins);
}

Value Rewriter::fold(ir::Op op, std::vector<Value> operands) {
  std::vector<Tensor> contents;
  contents.reserve(operands.size());
  for (const Value operand : operands) contents.push_back(*tensor(operand));
  return constant(reference::evaluate_node(graph_[make(std::move(op), std::move(operands))], contents));
}

Value Rewriter::constant(Tensor value) { return make(ir::Constant{std::move(value)}, {}); }

Value Rewriter::scalar_like(Value model, double value) {
  return constant(Tensor::scalar(type(model).dtype, value));
}

Value Rewriter::apply(Function function, std::vector<Value> operands) {
  return make(ir::Elementwise{function}, std::move(operands));
}

Value Rewriter::cast(Value x, DType dtype) { return type(x).dtype == dtype ? x : make(ir::Cast{dtype}, {x}); }

Value Rewriter::reshape(Value x, Shape shape) {
  return type(x).shape == shape ? x : make(ir::Reshape{std::move(shape)}, {x});
}

Value Rewriter::broadcast(Value x, Shape shape) {
  return type(x).shape == shape ? x : make(ir::Broadcast{std::move(shape)}, {x});
}

Value Rewriter::permute(Value x, std::vector<int> axes) {
  if (const Node* inner = producer<ir::Permute>(x)) {
    for (int& axis : axes) axis = inner->as<ir::Permute>()->axes[axis];
    x = inner->input(0);
  }
  return std::ranges::is_sorted(axes) ? x : make(ir::Permute{std::move(axes)}, {x});
}

Value Rewriter::decline(std::string_view reason) {
  reason_ = reason;
  return no_match;
}

}  // namespace sinter::passes
