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
    return std::get_if<T>(&op);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  bool is(Function function) const { return is<Elementwise>() && as<Elementwise>()->function == function; }
  bool is(Reduction reduction) const { return is<Reduce>() && as<Reduce>()->reduction == reduction; }
};

// The node as an error names it: "gather (model.cpp:41)".
std::string describe(const Node& node);

struct Output {
  std::string name;
  Value value;
};

class Graph {
 public:
  // Appends `node`, giving it its type and, unless it has one, an id. Throws if the op's type rule does, and
  // then changes nothing. References to other nodes stay valid.
  Value add(Node node);
  // Appends a node for `op`.
  Value add(Op op, std::vector<Value> operands, Origins origins = {});
  void add_output(std::string name, Value value);
  // Ignored if the same relation is already required.
  void require(Requirement requirement);
  void set_name(Value value, std::string name);

  const Node& operator[](Value value) const { return nodes_[position(value)]; }
  const TensorType& type(Value value) const { return (*this)[value].type; }
  std::size_t size() const { return nodes_.size(); }
  // Every node's value, operands first.
  std::vector<Value> values() const;

  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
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
