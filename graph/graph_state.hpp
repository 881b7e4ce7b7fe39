// What a Graph and its tensors share. Code that builds graphs on a user's behalf, such as an importer,
// reaches the IR through it.
#pragma once

#include "sinter/graph/compiler.hpp"
#include "sinter/graph/graph.hpp"
#include "sinter/graph/ir/builder.hpp"

namespace sinter {

struct GraphState : std::enable_shared_from_this<GraphState> {
  ir::Graph graph;
  std::map<std::string, Dim, std::less<>> symbols;
  // While this is set, new nodes and errors cite it instead of the C++ line.
  std::string origin;

  std::map<ir::Value, Tensor> input_values;
  std::vector<Tensor> output_values;
  std::optional<Compilation> compiled;

  // Throws for a graph that has been moved from.
  static GraphState& of(const Graph& graph);
  static GraphState& of(const GraphTensor& tensor) { return *tensor.state_; }

  std::string place(Location location) const;
  ir::Builder builder(Location location) { return ir::Builder(graph, {place(location)}); }
  GraphTensor handle(ir::Value value) { return {shared_from_this(), value}; }
  // Throws if `tensor` belongs to another graph.
  ir::Value value_of(const GraphTensor& tensor, Location location) const;
  // Appends `op` applied to `operands`.
  GraphTensor make(ir::Op op, std::span<const GraphTensor> operands, Location location);
};

// Appends `op` to the graph of its operands, of which there is at least one.
inline GraphTensor make_op(ir::Op op, const std::vector<GraphTensor>& operands, Location location) {
  return GraphState::of(operands.front()).make(std::move(op), operands, location);
}

// `axis` as a position among `rank` axes, counting from the end if it is negative. The error cites `op` and
// `x`.
int resolve_axis(std::string_view op, const GraphTensor& x, int axis, int rank, Location location);

}  // namespace sinter
