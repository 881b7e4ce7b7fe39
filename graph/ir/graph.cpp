#include "sinter/graph/ir/graph.hpp"

#include <set>

#include "sinter/graph/ir/limits.hpp"
#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::ir {
namespace {

std::vector<TensorType> operand_types(const Graph& graph, const Node& node) {
  std::vector<TensorType> types;
  types.reserve(node.operands.size());
  for (const Value operand : node.operands) {
    if (position(operand) >= graph.size())
      fail(ErrorCode::invalid_argument, "{}: an operand is not in the graph", describe(node));
    types.push_back(graph.type(operand));
  }
  return types;
}

void check_limits(const Graph& graph, const Node& node) {
  if (graph.size() == most_nodes) fail(ErrorCode::unsupported, "a graph of more than {} nodes", most_nodes);
  if (node.type.shape.size() > most_axes) {
    fail(ErrorCode::unsupported, "{} would have {} axes, and the limit is {}", describe(node),
         node.type.rank(), most_axes);
  }
  byte_count(node.type);  // throws if the size overflows
}

// Then they need no search through the graph, which would make many inputs take quadratic time.
bool has_sizes_of_last_input(const Graph& graph, const Node& input) {
  return std::ranges::all_of(input.type.shape, [&](const Dim& dim) {
    return dim.is_static() ||
           (!graph.inputs().empty() && std::ranges::count(graph.type(graph.inputs().back()).shape, dim) > 0);
  });
}

// A symbol gets its value in one way: from the inputs' shapes, or from one Truncate.
void check_found_sizes(const Graph& graph, const Node& node) {
  if (node.is<Input>() && !has_sizes_of_last_input(graph, node)) {
    if (const std::vector<Value> sources = SizeSources(graph).of(node); !sources.empty()) {
      fail(ErrorCode::invalid_argument, "input '{}' cannot have the size '{}', which {} finds during a run",
           node.name, graph.type(sources.front()).shape.front(), describe(graph[sources.front()]));
    }
  }
  const auto* truncate = node.as<Truncate>();
  if (truncate == nullptr) return;
  for (const Value value : graph.values()) {
    const Node& other = graph[value];
    if (!other.is<Input>() && !other.is<Truncate>()) continue;
    if (std::ranges::count(mentioned_symbols(other), truncate->size) == 0) continue;
    fail(ErrorCode::invalid_argument, "{} cannot define the size '{}', which {} already has", describe(node),
         truncate->size, other.is<Input>() ? fmt::format("input '{}'", other.name) : describe(other));
  }
}

}  // namespace

std::string describe(const Node& node) {
  if (node.origins.empty() && node.name.empty()) return std::string(name_of(node.op));
  return fmt::format("{} ({})", name_of(node.op), node.origins.empty() ? node.name : node.origins.front());
}

Value Graph::add(Node node) {
  Inference inference(name_of(node.op), operand_types(*this, node),
                      node.origins.empty() ? "" : node.origins.front());
  node.type = infer(node.op, inference);
  check_limits(*this, node);
  check_found_sizes(*this, node);
  const auto value = static_cast<Value>(nodes_.size());
  if (node.is<Input>()) {
    check_input_name(node.name);
    (node.is_state() ? state_ : inputs_).push_back(value);
    inputs_by_name_.emplace(node.name, value);
  }
  for (Requirement& requirement : inference.take_requirements()) require(std::move(requirement));
  if (node.id == Node::no_id) node.id = next_id_;
  next_id_ = std::max(next_id_, node.id + 1);
  nodes_.push_back(std::move(node));
  return value;
}

Value Graph::add(Op op, std::vector<Value> operands, Origins origins) {
  return add(Node{.op = std::move(op), .operands = std::move(operands), .origins = std::move(origins)});
}

void Graph::add_output(std::string name, Value value, Output::Role role) {
  if (position(value) >= size()) fail(ErrorCode::invalid_argument, "output '{}' is not in the graph", name);
  const auto peers = std::ranges::equal_range(outputs_, role, {}, &Output::role);
  if (role == Output::Role::update) {
    const std::optional<Value> state = find_input(name);
    if (!state || !(*this)[*state].is_state())
      fail(ErrorCode::invalid_argument, "there is no state '{}'", name);
    if (type(*state) != type(value)) {
      fail(type(*state).dtype == type(value).dtype ? ErrorCode::shape_mismatch : ErrorCode::type_mismatch,
           "state '{}' is {}, so it cannot become {}", name, type(*state), type(value));
    }
    if (const auto earlier = std::ranges::find(peers, name, &Output::name); earlier != peers.end()) {
      earlier->value = value;
      return;
    }
  }
  outputs_.insert(peers.end(), {std::move(name), value, role});
}

std::span<const Output> Graph::outputs(Output::Role role) const {
  return std::ranges::equal_range(outputs_, role, {}, &Output::role);
}

std::optional<Value> Graph::find_input(std::string_view name) const {
  const auto found = inputs_by_name_.find(name);
  return found == inputs_by_name_.end() ? std::nullopt : std::optional(found->second);
}

void Graph::require(Requirement requirement) {
  const bool known = std::ranges::any_of(requirements_, [&](const Requirement& other) {
    if (other.relation != requirement.relation) return false;
    return (other.left == requirement.left && other.right == requirement.right) ||
           (other.relation == Requirement::Relation::equal && other.left == requirement.right &&
            other.right == requirement.left);
  });
  if (!known) requirements_.push_back(std::move(requirement));
}

void Graph::set_name(Value value, std::string name) {
  Node& node = nodes_[position(value)];
  if (node.is<Input>() && name != node.name) {
    if (node.is_state()) fail(ErrorCode::invalid_argument, "state '{}' cannot be renamed", node.name);
    check_input_name(name);
    inputs_by_name_.erase(node.name);
    inputs_by_name_.emplace(name, value);
  }
  node.name = std::move(name);
}

void Graph::check_input_name(const std::string& name) const {
  if (name.empty()) fail(ErrorCode::invalid_argument, "an input needs a name");
  if (const std::optional<Value> other = find_input(name))
    fail(ErrorCode::invalid_argument, "there is already {} '{}'",
         (*this)[*other].is_state() ? "state" : "an input", name);
}

std::vector<Value> Graph::values() const {
  std::vector<Value> values(size());
  for (std::size_t i = 0; i < size(); ++i) values[i] = static_cast<Value>(i);
  return values;
}

std::optional<Value> Graph::find(std::string_view name) const {
  for (std::size_t i = size(); i-- > 0 && !name.empty();) {
    if (nodes_[i].name == name) return static_cast<Value>(i);
  }
  return std::nullopt;
}

Signature Graph::signature() const {
  Signature signature{.requirements = requirements_};
  for (const Value input : inputs_) {
    const Node& node = (*this)[input];
    signature.inputs.push_back({node.name, node.type, node.as<Input>()->pinned});
  }
  for (const Output& output : outputs(Output::Role::result))
    signature.outputs.push_back({output.name, type(output.value)});
  std::set<std::string_view> updated;
  for (const Output& update : outputs(Output::Role::update)) updated.insert(update.name);
  for (const Value state : state_) {
    const Node& node = (*this)[state];
    signature.state.push_back({node.name, node.type, updated.contains(node.name)});
  }
  for (const Node& node : nodes_) {
    if (const auto* truncate = node.as<Truncate>())
      signature.found_sizes.push_back({truncate->size, type(node.input(0)).shape[0]});
  }
  return signature;
}

Dim Graph::flops(Value value) const {
  const Node& node = (*this)[value];
  return ir::flops(node.op, {operand_types(*this, node), node.type});
}

Graph Graph::successor() const {
  Graph next;
  next.next_id_ = next_id_;
  return next;
}

}  // namespace sinter::ir
