// Symbolic shape evaluation. ONNX computes shapes with tensors, so the importer builds those operators like
// any others and works out here, from the IR nodes, what the small ones hold.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::onnx {

// A tensor's elements: numbers, or if any of them is symbolic, Dims in row-major order.
using Known = std::variant<Tensor, std::vector<Dim>>;

// Nothing if an element is not a whole number that fits a Dim.
std::optional<std::vector<Dim>> to_dims(const Known& known);

// Whether `dim` is small enough to compute with. Products and nested minima can double a Dim at each node.
bool is_manageable(const Dim& dim);

class KnownValues {
 public:
  // The graph may grow.
  explicit KnownValues(const ir::Graph& graph) : graph_(&graph) {}

  // What `value` holds, if it is a constant, or is small and follows from small known values; else null.
  const Known* find(ir::Value value);
  // The same for a value that a shape needs, which is worth evaluating far larger tensors for.
  const Known* demand(ir::Value value);
  // The inputs whose elements `value` depends on.
  std::vector<ir::Value> inputs_behind(ir::Value value);

 private:
  std::optional<Known> evaluate(const ir::Node& node, std::int64_t most_elements) const;
  std::optional<Dim> rounded_size(const ir::Node& node) const;
  // `value` and its ancestors, as far as they are unknown, operands first.
  std::vector<ir::Value> unknown_behind(ir::Value value);

  const ir::Graph* graph_;
  std::deque<std::optional<Known>> known_;  // by position
};

}  // namespace sinter::onnx
