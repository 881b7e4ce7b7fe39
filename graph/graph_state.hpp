// What a Graph and its tensors share. Code that builds graphs on a user's behalf, such as an importer,
// reaches the IR through it.
#pragma once

#include <set>

#include "sinter/graph/compiler.hpp"
#include "sinter/graph/graph.hpp"
#include "sinter/graph/ir/builder.hpp"

namespace sinter {

// What a tensor has in common with its views. An in-place op on one of them puts the others out of date.
struct TensorFamily {
  ir::Value base;
  int version = 0;
  std::string changed_at;
};

// What the copies of a GraphTensor share.
struct TensorCell {
  std::shared_ptr<GraphState> state;
  ir::Value value;
  ir::Value source;  // what it was before any in-place op
  std::shared_ptr<TensorFamily> family;
  int version = 0;
};

struct GraphState : std::enable_shared_from_this<GraphState> {
  // The state that keys each run's random draws.
  static constexpr std::string_view random_key_name = "random_key";

  ir::Graph graph;
  std::map<std::string, Dim, std::less<>> symbols;
  // While this is set, new nodes and errors cite it instead of the C++ line.
  std::string origin;
  // While this is set, they cite it as well.
  std::string module_path;
  int no_grad_depth = 0;

  // By the source of each tensor that requires a gradient: the node that it was when it became a leaf.
  // Gradients reach that one from whatever in-place ops have made of it since.
  std::map<ir::Value, ir::Value> leaves;
  // By a leaf's source: the state that sums its gradient, or else the gradient itself.
  std::map<ir::Value, ir::Value> gradients;
  std::weak_ptr<GradientHooks> hooks;
  bool has_hooks = false;

  std::uint64_t seed = 0;
  std::uint64_t seeds_taken = 0;

  State state;
  std::map<ir::Value, Tensor> input_values;
  std::vector<Tensor> output_values;

  struct Compiled {
    Compilation compilation;
    std::vector<std::function<void(Compilation&)>> compilers;
    std::vector<ir::Output> roots;  // of the graph that was compiled
    std::vector<FoldedState> folded;
  };
  std::optional<Compiled> compiled;
  std::set<std::string, std::less<>> changing_state;  // that has changed since it was folded

  // Throws for a graph that has been moved from.
  static GraphState& of(const Graph& graph);
  static GraphState& of(const GraphTensor& tensor) { return *cell_of(tensor).state; }
  static TensorCell& cell_of(const GraphTensor& tensor);
  Graph as_graph() { return {shared_from_this(), hooks.lock()}; }

  std::string place(Location location) const;
  ir::Builder builder(Location location) { return ir::Builder(graph, {place(location)}); }
  GraphTensor handle(ir::Value value);
  // A handle that is a view of `base`.
  GraphTensor view(ir::Value value, const GraphTensor& base);
  // Throws if `tensor` belongs to another graph, or is out of date.
  ir::Value value_of(const GraphTensor& tensor, Location location) const;
  // The same for an op to read. In a no-grad scope it is detached.
  ir::Value operand(const GraphTensor& tensor, Location location);
  // Appends `op` applied to `operands`.
  GraphTensor make(ir::Op op, std::span<const GraphTensor> operands, Location location);

  // One more seed of the sequence that `Graph::seed` starts.
  std::uint64_t take_seed();
  // The u64 scalar that differs from run to run.
  GraphTensor random_key(Location location);

  // The graph as it is run: only its live nodes, with its draws numbered and its state as it now is. State
  // that is not updated, and that `folds` accepts, becomes constant.
  struct Snapshot {
    ir::Graph graph;
    std::vector<FoldedState> folded;
  };
  Snapshot snapshot(const std::function<bool(const std::string& name)>& folds = {}) const;
};

// Appends `op` to the graph of its operands, of which there is at least one.
inline GraphTensor make_op(ir::Op op, const std::vector<GraphTensor>& operands, Location location) {
  return GraphState::of(operands.front()).make(std::move(op), operands, location);
}

// Throws "op: problem: x's type (place)".
[[noreturn]] void reject(ErrorCode code, std::string_view op, std::string_view problem, const GraphTensor& x,
                         Location location);

// `axis` as a position among `rank` axes, counting from the end if it is negative. The error cites `op` and
// `x`.
int resolve_axis(std::string_view op, const GraphTensor& x, int axis, int rank, Location location);

// A u64 that shares no pattern with those of nearby seeds.
std::uint64_t scramble_seed(std::uint64_t seed);

}  // namespace sinter
