// GraphTensor's members, apart from those about gradients.
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

using Role = ir::Output::Role;

const ir::Node& source_of(const GraphTensor& tensor) {
  const TensorCell& cell = GraphState::cell_of(tensor);
  return cell.state->graph[cell.source];
}

Tensor from_literals(const ir::Node& input, Extents extents, const std::vector<double>& values) {
  Tensor tensor = Tensor::of<double>(std::move(extents), values).cast(input.type.dtype);
  for (std::int64_t i = 0; i < tensor.size() && !is_float(tensor.dtype()); ++i) {
    if (!holds_exactly(tensor.dtype(), values[i])) {
      fail(ErrorCode::type_mismatch, "set: '{}' is {}, which cannot hold {}", input.name, input.type,
           values[i]);
    }
  }
  return tensor;
}

const std::string& state_name(std::string_view op, const GraphTensor& tensor, Location location) {
  if (!source_of(tensor).is_state())
    reject(ErrorCode::invalid_argument, op, "needs a tensor from Graph::state or Graph::parameter", tensor,
           location);
  return source_of(tensor).name;
}

// Among the results. One past the last if it is none of them.
std::size_t result_number(const TensorCell& cell) {
  const std::span<const ir::Output> results = cell.state->graph.outputs(Role::result);
  return std::ranges::find(results, cell.value, &ir::Output::value) - results.begin();
}

}  // namespace

const TensorType& GraphTensor::type() const { return source_of(*this).type; }

Dim GraphTensor::dim(int axis, Location location) const {
  return shape()[resolve_axis("dim", *this, axis, rank(), location)];
}

Graph GraphTensor::graph() const { return GraphState::of(*this).as_graph(); }

int GraphTensor::version() const { return GraphState::cell_of(*this).version; }

GraphTensor GraphTensor::set(Tensor value) const {
  const ir::Node& node = source_of(*this);
  if (!node.is<ir::Input>()) {
    fail(ErrorCode::invalid_argument, "set: {} is not an input or state. Only those can change",
         describe(node));
  }
  if (value.dtype() != dtype()) {
    fail(ErrorCode::type_mismatch, "set: '{}' must be {}, but the value is {}", node.name, type(),
         value.type());
  }
  const auto fits = [](const Dim& dim, std::int64_t extent) { return !dim.is_static() || dim == extent; };
  if (!std::ranges::equal(shape(), value.extents(), fits)) {
    fail(ErrorCode::shape_mismatch, "set: '{}' must be {}, but the value is {}", node.name, type(),
         value.type());
  }
  if (node.is_state()) {
    cell_->state->state.set(node.name, value);
    cell_->state->graph.set_initial(cell_->source, std::move(value));
  } else {
    cell_->state->input_values.insert_or_assign(cell_->source, std::move(value));
  }
  return *this;
}

GraphTensor GraphTensor::set_flat(std::initializer_list<double> values) const {
  Extents extents{std::ssize(values)};
  if (is_static(shape()) && element_count(shape()) == extents[0]) extents = evaluate(shape());
  return set(from_literals(source_of(*this), std::move(extents), values));
}

GraphTensor GraphTensor::set(std::initializer_list<std::initializer_list<double>> rows) const {
  const std::int64_t width = rows.size() == 0 ? 0 : std::ssize(*rows.begin());
  std::vector<double> values;
  for (const std::initializer_list<double>& row : rows) {
    if (std::ssize(row) != width)
      fail(ErrorCode::shape_mismatch, "set: the rows have {} and {} values", width, row.size());
    values.insert(values.end(), row);
  }
  return set(from_literals(source_of(*this), {std::ssize(rows), width}, values));
}

void GraphTensor::update(const GraphTensor& value, Location location) const {
  const std::string& name = state_name("update", *this, location);
  GraphState& state = *cell_->state;
  const ir::Value next = state.value_of(value, location);
  try {
    state.graph.add_output(name, next, Role::update);
  } catch (const Error& error) {
    fail(error.code(), "update: {} ({})", error.what(), state.place(location));
  }
}

GraphTensor GraphTensor::updated(Location location) const {
  const std::string& name = state_name("updated", *this, location);
  const std::span<const ir::Output> updates = cell_->state->graph.outputs(Role::update);
  const auto update = std::ranges::find(updates, name, &ir::Output::name);
  return cell_->state->handle(update == updates.end() ? cell_->source : update->value);
}

GraphTensor GraphTensor::retrieve(std::string name, Location location) const {
  GraphState& state = GraphState::of(*this);
  const ir::Value value = state.value_of(*this, location);
  const std::span<const ir::Output> outputs = state.graph.outputs(Role::result);
  if (name.empty()) {
    if (result_number(*cell_) < outputs.size()) return *this;
    for (std::size_t n = outputs.size();
         name.empty() || std::ranges::count(outputs, name, &ir::Output::name) > 0; ++n) {
      name = fmt::format("output_{}", n);
    }
  }
  const auto taken = std::ranges::find(outputs, name, &ir::Output::name);
  if (taken == outputs.end()) {
    state.graph.add_output(std::move(name), value);
  } else if (taken->value != value) {
    fail(ErrorCode::invalid_argument, "retrieve: there is already an output '{}'", name);
  }
  return *this;
}

GraphTensor GraphTensor::named(std::string name) const {
  GraphState::of(*this).graph.set_name(cell_->value, std::move(name));
  return *this;
}

const std::string& GraphTensor::name() const {
  const std::string& own = GraphState::of(*this).graph[cell_->value].name;
  return own.empty() ? source_of(*this).name : own;
}

Tensor GraphTensor::value() const {
  const GraphState& state = GraphState::of(*this);
  if (source_of(*this).is_state()) return state.state.get(source_of(*this).name);
  const std::size_t number = result_number(*cell_);
  if (number < state.output_values.size()) return state.output_values[number];
  fail(ErrorCode::invalid_argument, "{} has no value. {}", describe(state.graph[cell_->value]),
       number < state.graph.outputs(Role::result).size() ? "Call Graph::execute first"
                                                         : "Call retrieve on it, then Graph::execute");
}

std::string to_string(const GraphTensor& tensor) {
  const TensorCell& cell = GraphState::cell_of(tensor);
  const std::string head =
      fmt::format("{}{}{}", tensor.name(), tensor.name().empty() ? "" : ": ", tensor.type());
  const bool has_value =
      source_of(tensor).is_state() || result_number(cell) < cell.state->output_values.size();
  return has_value ? head + '\n' + to_string(tensor.value()) : head;
}

}  // namespace sinter
