#include "sinter/graph/graph.hpp"

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/convert.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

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

bool same_ports(const std::vector<Port>& a, const std::vector<Port>& b) {
  return std::ranges::equal(
      a, b, [](const Port& x, const Port& y) { return x.name == y.name && x.type == y.type; });
}

bool same_interface(const ir::Graph& a, const ir::Graph& b) {
  const Signature first = a.signature();
  const Signature second = b.signature();
  return same_ports(first.inputs, second.inputs) && same_ports(first.outputs, second.outputs);
}

}  // namespace

GraphState& GraphState::of(const Graph& graph) {
  if (!graph.state_) fail(ErrorCode::invalid_argument, "this Graph has been moved from");
  return *graph.state_;
}

std::string GraphState::place(Location location) const {
  if (!origin.empty()) return origin;
  const std::string_view path = location.file_name();
  return fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), location.line());
}

ir::Value GraphState::value_of(const GraphTensor& tensor, Location location) const {
  if (tensor.state_.get() != this) {
    fail(ErrorCode::invalid_argument, "the operands belong to different graphs ({})", place(location));
  }
  return tensor.value_;
}

GraphTensor GraphState::make(ir::Op op, std::span<const GraphTensor> operands, Location location) {
  std::vector<ir::Value> values;
  values.reserve(operands.size());
  for (const GraphTensor& operand : operands) values.push_back(value_of(operand, location));
  return handle(builder(location).make(std::move(op), std::move(values)));
}

int resolve_axis(std::string_view op, const GraphTensor& x, int axis, int rank, Location location) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::invalid_argument, "{}: there is no axis {}: {} ({})", op, axis, x.type(),
         GraphState::of(x).place(location));
  }
  return axis < 0 ? axis + rank : axis;
}

const TensorType& GraphTensor::type() const { return state_->graph.type(value_); }

Dim GraphTensor::dim(int axis, Location location) const {
  return shape()[resolve_axis("dim", *this, axis, rank(), location)];
}

GraphTensor GraphTensor::set(Tensor value) const {
  const ir::Node& node = state_->graph[value_];
  if (!node.is<ir::Input>()) {
    fail(ErrorCode::invalid_argument, "set: {} is not an input. Only a tensor from Graph::input can change",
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
  state_->input_values.insert_or_assign(value_, std::move(value));
  return *this;
}

GraphTensor GraphTensor::set(std::initializer_list<double> values) const {
  Extents extents{std::ssize(values)};
  if (is_static(shape()) && element_count(shape()) == extents[0]) extents = evaluate(shape());
  return set(from_literals(state_->graph[value_], std::move(extents), values));
}

GraphTensor GraphTensor::set(std::initializer_list<std::initializer_list<double>> rows) const {
  const std::int64_t width = rows.size() == 0 ? 0 : std::ssize(*rows.begin());
  std::vector<double> values;
  for (const std::initializer_list<double>& row : rows) {
    if (std::ssize(row) != width)
      fail(ErrorCode::shape_mismatch, "set: the rows have {} and {} values", width, row.size());
    values.insert(values.end(), row);
  }
  return set(from_literals(state_->graph[value_], {std::ssize(rows), width}, values));
}

GraphTensor GraphTensor::retrieve(std::string name) const {
  const std::vector<ir::Output>& outputs = state_->graph.outputs();
  if (name.empty()) {
    if (std::ranges::count(outputs, value_, &ir::Output::value) > 0) return *this;
    for (std::size_t n = outputs.size();
         name.empty() || std::ranges::count(outputs, name, &ir::Output::name) > 0; ++n) {
      name = fmt::format("output_{}", n);
    }
  }
  const auto taken = std::ranges::find(outputs, name, &ir::Output::name);
  if (taken == outputs.end()) {
    state_->graph.add_output(std::move(name), value_);
  } else if (taken->value != value_) {
    fail(ErrorCode::invalid_argument, "retrieve: there is already an output '{}'", name);
  }
  return *this;
}

GraphTensor GraphTensor::named(std::string name) const {
  state_->graph.set_name(value_, std::move(name));
  return *this;
}

Tensor GraphTensor::value() const {
  const std::vector<ir::Output>& outputs = state_->graph.outputs();
  const std::size_t index = std::ranges::find(outputs, value_, &ir::Output::value) - outputs.begin();
  if (index < state_->output_values.size()) return state_->output_values[index];
  fail(ErrorCode::invalid_argument, "{} has no value. {}", describe(state_->graph[value_]),
       index < outputs.size() ? "Call Graph::execute first" : "Call retrieve on it, then Graph::execute");
}

Graph::Graph() : state_(std::make_shared<GraphState>()) {}

Graph::Graph(ir::Graph graph) : Graph() {
  for (const Dim& symbol : graph.signature().symbols())
    state_->symbols.emplace(*symbol.symbol_name(), symbol);
  state_->graph = std::move(graph);
}

Dim Graph::dim(const std::string& name) {
  return GraphState::of(*this).symbols.try_emplace(name, Dim::symbol(name)).first->second;
}

Dim Graph::dim(const std::string& name, Interval bounds) {
  const Dim& symbol =
      GraphState::of(*this).symbols.try_emplace(name, Dim::symbol(name, bounds)).first->second;
  if (symbol.bounds() != bounds)
    fail(ErrorCode::invalid_argument, "the size '{}' already has other bounds", name);
  return symbol;
}

GraphTensor Graph::input(std::string name, Shape shape, DType dtype, Location location) {
  GraphState& state = GraphState::of(*this);
  return state.handle(state.graph.add({.op = ir::Input{{dtype, std::move(shape)}},
                                       .origins = {state.place(location)},
                                       .name = std::move(name)}));
}

GraphTensor Graph::constant(Tensor value, Location location) {
  return GraphState::of(*this).make(ir::Constant{std::move(value)}, {}, location);
}

GraphTensor Graph::scalar(double value, DType dtype, Location location) {
  return constant(Tensor::scalar(dtype, value), location);
}

GraphTensor Graph::dim_value(const Dim& dim, DType dtype, Location location) {
  GraphState& state = GraphState::of(*this);
  return state.handle(state.builder(location).dim_value(dim, dtype));
}

GraphTensor Graph::iota(const Dim& length, Location location) {
  return GraphState::of(*this).make(ir::Iota{length}, {}, location);
}

std::vector<GraphTensor> Graph::inputs() const {
  std::vector<GraphTensor> tensors;
  for (const ir::Value input : ir().inputs()) tensors.push_back(state_->handle(input));
  return tensors;
}

std::vector<GraphTensor> Graph::outputs() const {
  std::vector<GraphTensor> tensors;
  for (const ir::Output& output : ir().outputs()) tensors.push_back(state_->handle(output.value));
  return tensors;
}

GraphTensor Graph::find(std::string_view name) const {
  for (const ir::Value input : ir().inputs()) {
    if (ir()[input].name == name) return state_->handle(input);
  }
  for (const ir::Output& output : ir().outputs()) {
    if (output.name == name) return state_->handle(output.value);
  }
  const std::optional<ir::Value> value = ir().find(name);
  if (!value) fail(ErrorCode::invalid_argument, "the graph has no tensor named '{}'", name);
  return state_->handle(*value);
}

void Graph::execute() {
  GraphState& state = GraphState::of(*this);
  state.output_values.clear();  // a failed run leaves no stale results
  if (state.compiled && (state.compiled->graph.inputs().size() != ir().inputs().size() ||
                         state.compiled->graph.outputs().size() != ir().outputs().size())) {
    fail(ErrorCode::invalid_argument,
         "execute: the graph has gained inputs or outputs since it was compiled. Compile it again");
  }
  std::vector<Tensor> inputs;
  for (const ir::Value input : ir().inputs()) {
    const auto found = state.input_values.find(input);
    if (found == state.input_values.end()) {
      fail(ErrorCode::invalid_argument, "execute: input '{}' has no value. Call set on it", ir()[input].name);
    }
    inputs.push_back(found->second);
  }
  if (state.compiled && state.compiled->executor) {
    state.output_values = state.compiled->executor->execute(inputs);
  } else {
    state.output_values = reference::evaluate(state.compiled ? state.compiled->graph : ir(), inputs);
  }
}

void Graph::compile_with(const std::vector<std::function<void(Compilation&)>>& compilers) {
  Compilation compilation{prune(ir()), nullptr};
  verify(compilation.graph);
  for (const auto& apply : compilers) {
    if (compilation.executor)
      fail(ErrorCode::invalid_argument, "compile: a back end's compiler must come last");
    apply(compilation);
    if (!same_interface(compilation.graph, ir())) {
      fail(ErrorCode::invalid_argument, "compile: a compiler changed the graph's inputs or outputs");
    }
  }
  state_->compiled = std::move(compilation);
}

const ir::Graph& Graph::ir() const { return GraphState::of(*this).graph; }

}  // namespace sinter
