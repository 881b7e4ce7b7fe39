// The graph IR: immutable nodes in one array, each after its operands.
#pragma once

#include <deque>

#include "sinter/graph/ir/op.hpp"

namespace sinter::ir {

// Where a node came from: ONNX node names or `file:line`. The first is the one that errors cite.
using Origins = std::vector<std::string>;

struct Node {
  static constexpr std::int64_t no_id = -1;

  Op op;
  std::vector<Value> operands;
  Origins origins;
  std::string name;         // optional, except for an input
  std::int64_t id = no_id;  // stays with the node through passes, unlike its position
  TensorType type;

  Value input(std::size_t index) const { return operands[index]; }

  // The op's attributes if it is a `T`, else null.
  template <typename T>
  const T* as() const {
    return op.as<T>();
  }
  template <typename T>
  bool is() const {
    return op.is<T>();
  }
  bool is_state() const { return is<Input>() && as<Input>()->initial; }
  // Whether it is a matmul that does not widen its operands.
  bool is_plain_matmul() const { return is<MatMul>() && !as<MatMul>()->to; }
  bool is(Function function) const { return is<Elementwise>() && as<Elementwise>()->function == function; }
  bool is(Reduction reduction) const { return is<Reduce>() && as<Reduce>()->reduction == reduction; }
};

// The node as an error names it: "gather (model.cpp:41)".
std::string describe(const Node& node);

// A root of the graph.
struct Output {
  enum class Role {
    result,  // the caller gets it
    effect,  // it is computed for the sake of computing it, as a tap is
    update,  // after the run, the state `name` holds it
  };

  std::string name;
  Value value;
  Role role = Role::result;

  bool operator==(const Output&) const = default;
};

class Graph {
 public:
  // Appends `node`, giving it its type and, unless it has one, an id. Throws if the op's type rule does, and
  // then changes nothing. References to other nodes stay valid.
  Value add(Node node);
  // Appends a node for `op`.
  Value add(Op op, std::vector<Value> operands, Origins origins = {});
  // An update takes the place of an earlier one of the same state.
  void add_output(std::string name, Value value, Output::Role role = Output::Role::result);
  // Ignored if the same relation is already required.
  void require(Requirement requirement);
  void set_name(Value value, std::string name);
  // For state, and a tensor of its type.
  void set_initial(Value state, Tensor value) {
    nodes_[position(state)].op.as<Input>()->initial = std::move(value);
  }

  const Node& operator[](Value value) const { return nodes_[position(value)]; }
  const TensorType& type(Value value) const { return (*this)[value].type; }
  std::size_t size() const { return nodes_.size(); }
  // Every node's value, operands first.
  std::vector<Value> values() const;

  // The Input nodes that the caller binds, and those that are state.
  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Value>& state() const { return state_; }
  // In the order of their roles, so the results come first.
  const std::vector<Output>& outputs() const { return outputs_; }
  std::span<const Output> outputs(Output::Role role) const;
  // The input or state of that name.
  std::optional<Value> find_input(std::string_view name) const;
  const std::vector<Requirement>& requirements() const { return requirements_; }
  // The last node of that name.
  std::optional<Value> find(std::string_view name) const;

  Signature signature() const;
  Dim flops(Value value) const;

  // A graph with no nodes that will never reuse one of this graph's ids.
  Graph successor() const;

 private:
  void check_input_name(const std::string& name) const;

  std::deque<Node> nodes_;
  std::vector<Value> inputs_;
  std::vector<Value> state_;
  std::map<std::string, Value, std::less<>> inputs_by_name_;
  std::vector<Output> outputs_;
  std::vector<Requirement> requirements_;
  std::int64_t next_id_ = 0;
};

// Something for each node of a graph, looked up by its Value.
template <typename T>
class ValueMap {
 public:
  ValueMap() = default;
  explicit ValueMap(const Graph& graph, const T& initial = {}) : items_(graph.size(), initial) {}

  decltype(auto) operator[](Value value) { return items_[position(value)]; }
  decltype(auto) operator[](Value value) const { return items_[position(value)]; }
  // Makes room for the nodes that `graph` has gained.
  void grow(const Graph& graph, const T& initial = {}) { items_.resize(graph.size(), initial); }

 private:
  std::vector<T> items_;
};

}  // namespace sinter::ir
