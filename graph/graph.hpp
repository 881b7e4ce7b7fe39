// Graph and GraphTensor: how a user builds, runs and compiles a computation. The ops are in ops.hpp.
#pragma once

#include <source_location>

#include "sinter/graph/types/state.hpp"

namespace sinter {

namespace ir {
class Graph;
enum class Value : std::int32_t;
}  // namespace ir

class Graph;
struct Compilation;
struct GradientHooks;
struct GraphState;
struct TensorCell;

// The line that builds an op. Errors cite it.
using Location = std::source_location;

// Removes a hook. Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  HookHandle() = default;
  explicit HookHandle(std::function<void()> remove) : remove_(std::move(remove)) {}

  void remove() const {
    if (remove_) remove_();
  }

 private:
  std::function<void()> remove_;
};

// A cheap handle to one tensor of a Graph. It stays valid when the graph is compiled, extended or moved. Its
// copies are the same tensor, so an in-place op on one shows in all.
class GraphTensor {
 public:
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  // A negative axis counts from the end.
  Dim dim(int axis, Location location = Location::current()) const;
  // Another handle to the graph that holds it.
  Graph graph() const;
  // How many in-place ops have changed it.
  int version() const;

  // Gives an input its value for `Graph::execute`, or changes state now.
  GraphTensor set(Tensor value) const;
  // The same from literals, converted to the tensor's dtype. A flat list also fills a static shape of any
  // rank. That form is a template only so that `{{1}, {2}}` means rows.
  template <typename = void>
  GraphTensor set(std::initializer_list<double> values) const {
    return set_flat(values);
  }
  GraphTensor set(std::initializer_list<std::initializer_list<double>> rows) const;

  // Makes each run leave `value` in this state, in place of any earlier update. The handle still stands for
  // what the state holds when a run begins.
  void update(const GraphTensor& value, Location location = Location::current()) const;
  // What this state will hold after a run, by the updates so far.
  GraphTensor updated(Location location = Location::current()) const;

  // Makes this tensor the graph's next output. The default name is `output_N`.
  GraphTensor retrieve(std::string name = {}, Location location = Location::current()) const;
  // Names the node, for dumps and `Graph::find`.
  GraphTensor named(std::string name) const;
  // Empty if it has none.
  const std::string& name() const;

  // What state holds now, or what the last `Graph::execute` computed for a retrieved tensor.
  Tensor value() const;
  template <typename T = float>
  std::vector<T> data() const {
    const Tensor tensor = value();
    const std::span<const T> elements = tensor.data<T>();
    return {elements.begin(), elements.end()};
  }

  // Makes this a leaf, whose gradient `backward` finds, or stops it from being one.
  GraphTensor requires_grad(bool wanted, Location location = Location::current()) const;
  // Whether it is a leaf, or a gradient would flow from it to one.
  bool requires_grad() const;
  // The same value, with no gradient flowing back.
  GraphTensor detach(Location location = Location::current()) const;
  // Makes each run add this tensor's gradient to the `grad()` of every leaf that it depends on. `gradient` is
  // its own, by default all ones.
  void backward(const std::optional<GraphTensor>& gradient = {},
                Location location = Location::current()) const;
  // A leaf's gradient. It is state, named NAME.grad, which sums over runs until `clear_grad`. If the leaf has
  // a symbolic size, it is instead one run's gradient, to be retrieved.
  GraphTensor grad(Location location = Location::current()) const;
  bool has_grad() const;
  // Sets the sum to zero now.
  void clear_grad() const;
  // Calls `hook` with this tensor's gradient whenever one is built. What it returns takes the gradient's
  // place. Hooks last as long as the Graph does.
  HookHandle register_hook(std::function<std::optional<GraphTensor>(const GraphTensor&)> hook,
                           Location location = Location::current()) const;

 private:
  friend struct GraphState;
  explicit GraphTensor(std::shared_ptr<TensorCell> cell) : cell_(std::move(cell)) {}

  GraphTensor set_flat(std::initializer_list<double> values) const;

  std::shared_ptr<TensorCell> cell_;
};

// `hidden: f32[batch,4]`, followed by the value if it has one.
std::string to_string(const GraphTensor& tensor);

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

  // A tensor that lasts from run to run. An empty name is replaced by `state_N`.
  GraphTensor state(std::string name, Tensor initial, Location location = Location::current());
  // State that requires a gradient.
  GraphTensor parameter(std::string name, Tensor initial, Location location = Location::current());
  // The values of all those, which `execute` works on.
  State state() const;
  // Restarts the random numbers: both the initial values of modules that are yet to be made, and each run's
  // draws. The first seed is 0.
  void seed(std::uint64_t seed);

  std::vector<GraphTensor> inputs() const;
  std::vector<GraphTensor> outputs() const;
  // The input, state, output or named node. Throws if there is none.
  GraphTensor find(std::string_view name) const;
  // The arithmetic of one run, before any pass. A multiplication with its addition counts as two.
  Dim flops() const;

  // A graph of just these outputs and the inputs that they need. It shares this one's state but has none of
  // its updates or taps: the evaluation of a model that this graph trains.
  Graph extract(const std::vector<GraphTensor>& outputs, Location location = Location::current()) const;

  // Computes every retrieved tensor from the inputs' values, calls the taps and updates the state: by the
  // reference evaluator until a back end's compiler has been applied, and by its code from then on.
  void execute();

  // Applies the compiler objects in order, to a copy of the graph as it now is. If one throws, nothing
  // changes. State that the graph does not update is folded in like a constant. Should it change, `execute`
  // applies copies of the same objects again, and from then on reads it in each run.
  template <typename... Compilers>
  void compile(const Compilers&... compilers) {
    compile_with({[compilers](Compilation& compilation) { compilers.apply(compilation); }...});
  }

  // The nodes as they were built, before any pass.
  const ir::Graph& ir() const;

 private:
  friend struct GraphState;
  Graph(std::shared_ptr<GraphState> state, std::shared_ptr<GradientHooks> hooks);
  void compile_with(std::vector<std::function<void(Compilation&)>> compilers);

  std::shared_ptr<GraphState> state_;
  // Owned here, since a hook may hold tensors, and those hold the rest.
  std::shared_ptr<GradientHooks> hooks_;
};

}  // namespace sinter
