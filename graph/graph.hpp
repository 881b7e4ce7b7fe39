// Graph and GraphTensor: how a user builds, runs and compiles a computation. The ops are in ops.hpp.
#pragma once

#include <source_location>

#include "sinter/graph/types/tensor.hpp"

namespace sinter {

namespace ir {
class Graph;
enum class Value : std::int32_t;
}  // namespace ir

struct Compilation;
struct GraphState;

// The line that builds an op. Errors cite it.
using Location = std::source_location;

// A cheap handle to one tensor of a Graph. It stays valid when the graph is compiled, extended or moved.
class GraphTensor {
 public:
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  // A negative axis counts from the end.
  Dim dim(int axis, Location location = Location::current()) const;

  // Gives an input its value for `Graph::execute`.
  GraphTensor set(Tensor value) const;
  // The same from literals, converted to the input's dtype. A flat list also fills a static shape of any
  // rank.
  GraphTensor set(std::initializer_list<double> values) const;
  GraphTensor set(std::initializer_list<std::initializer_list<double>> rows) const;

  // Makes this tensor the graph's next output. The default name is `output_N`.
  GraphTensor retrieve(std::string name = {}) const;
  // Names the node, for dumps.
  GraphTensor named(std::string name) const;

  // What the last `Graph::execute` computed for a retrieved tensor.
  Tensor value() const;
  template <typename T = float>
  std::vector<T> data() const {
    const Tensor tensor = value();
    const std::span<const T> elements = tensor.data<T>();
    return {elements.begin(), elements.end()};
  }

 private:
  friend struct GraphState;
  GraphTensor(std::shared_ptr<GraphState> state, ir::Value value) : state_(std::move(state)), value_(value) {}

  std::shared_ptr<GraphState> state_;
  ir::Value value_;
};

// A lazy computation: building it computes nothing. One thread at a time may use a graph and its tensors.
class Graph {
 public:
  Graph();
  // Continues from a parsed or rewritten graph.
  explicit Graph(ir::Graph graph);
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;

  // A size that each run's inputs decide. Asking for a name again gives the same symbol.
  Dim dim(const std::string& name);
  Dim dim(const std::string& name, Interval bounds);

  GraphTensor input(std::string name, Shape shape, DType dtype = DType::f32,
                    Location location = Location::current());
  GraphTensor constant(Tensor value, Location location = Location::current());
  GraphTensor scalar(double value, DType dtype = DType::f32, Location location = Location::current());
  // A scalar that holds `dim`'s value in each run.
  GraphTensor dim_value(const Dim& dim, DType dtype = DType::i64, Location location = Location::current());
  // The i64 vector 0, 1, ..., length - 1.
  GraphTensor iota(const Dim& length, Location location = Location::current());

  std::vector<GraphTensor> inputs() const;
  std::vector<GraphTensor> outputs() const;
  // The input, output or named node. Throws if there is none.
  GraphTensor find(std::string_view name) const;

  // Computes every retrieved tensor from the inputs' values: by the reference evaluator until a back end's
  // compiler has been applied, and by its code from then on.
  void execute();

  // Applies the compiler objects in order, to a copy of the graph as it now is. If one throws, nothing
  // changes.
  template <typename... Compilers>
  void compile(const Compilers&... compilers) {
    compile_with({[&](Compilation& compilation) { compilers.apply(compilation); }...});
  }

  // The nodes as they were built, before any pass.
  const ir::Graph& ir() const;

 private:
  friend struct GraphState;
  void compile_with(const std::vector<std::function<void(Compilation&)>>& compilers);

  std::shared_ptr<GraphState> state_;
};

}  // namespace sinter
