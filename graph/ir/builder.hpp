// Shorthand for appending nodes, shared by decompositions and passes.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::ir {

// Gives each new node the current origins. A cast or a view that would change nothing returns its operand.
class Builder {
 public:
  explicit Builder(Graph& graph, Origins origins = {}) : graph_(&graph), origins_(std::move(origins)) {}

  const Graph& graph() const { return *graph_; }
  const TensorType& type(Value value) const { return graph_->type(value); }
  void set_origins(Origins origins) { origins_ = std::move(origins); }

  Value make(Op op, std::vector<Value> operands) {
    return graph_->add(std::move(op), std::move(operands), origins_);
  }

  Value constant(Tensor value) { return make(Constant{std::move(value)}, {}); }
  // A scalar with the dtype of `model`.
  Value scalar_like(Value model, double value) { return constant(Tensor::scalar(type(model).dtype, value)); }
  // A scalar holding `dim`.
  Value dim_value(const Dim& dim, DType dtype);

  Value apply(Function function, std::vector<Value> operands) {
    return make(Elementwise{function}, std::move(operands));
  }
  Value add(Value a, Value b) { return apply(Function::add, {a, b}); }
  Value sub(Value a, Value b) { return apply(Function::sub, {a, b}); }
  Value mul(Value a, Value b) { return apply(Function::mul, {a, b}); }
  Value div(Value a, Value b) { return apply(Function::div, {a, b}); }
  Value cast(Value x, DType dtype);

  Value reshape(Value x, Shape shape);
  Value broadcast(Value x, Shape shape);
  Value permute(Value x, std::vector<int> axes);
  // Swaps the last two axes.
  Value transpose(Value x);

  Value reduce(Reduction reduction, Value x, std::vector<int> axes) {
    return make(Reduce{reduction, std::move(axes)}, {x});
  }
  // The sum divided by the count.
  Value mean(Value x, const std::vector<int>& axes);
  Value matmul(Value a, Value b) { return make(MatMul{}, {a, b}); }

 private:
  Graph* graph_;
  Origins origins_;
};

}  // namespace sinter::ir
