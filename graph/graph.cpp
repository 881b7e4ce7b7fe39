#include "sinter/graph/graph.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/gradient/hooks.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/state_store.hpp"
#include "sinter/graph/types/suggest.hpp"

namespace sinter {
namespace {

using Role = ir::Output::Role;

bool same_ports(const std::vector<Port>& a, const std::vector<Port>& b) {
  return std::ranges::equal(
      a, b, [](const Port& x, const Port& y) { return x.name == y.name && x.type == y.type; });
}

bool same_interface(const ir::Graph& a, const ir::Graph& b) {
  const Signature first = a.signature();
  const Signature second = b.signature();
  return same_ports(first.inputs, second.inputs) && same_ports(first.outputs, second.outputs);
}

// Notes the folded state that has changed, and tells whether there is any.
bool note_changed_state(GraphState& state) {
  StateStore& store = StateStore::of(state.state);
  const StateStore::Lock lock(store, false);
  bool changed = false;
  for (const FoldedState& folded : state.compiled->folded) {
    if (store.find(folded.name).stamp() == folded.stamp) continue;
    state.changing_state.insert(folded.name);
    changed = true;
  }
  return changed;
}

}  // namespace

Graph::Graph() : Graph(std::make_shared<GraphState>(), std::make_shared<GradientHooks>()) {
  state_->hooks = hooks_;
}

Graph::Graph(std::shared_ptr<GraphState> state, std::shared_ptr<GradientHooks> hooks)
    : state_(std::move(state)), hooks_(std::move(hooks)) {}

Graph::Graph(ir::Graph graph) : Graph() {
  for (const Dim& symbol : graph.signature().symbols())
    state_->symbols.emplace(*symbol.symbol_name(), symbol);
  state_->state = initial_state(graph);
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

GraphTensor Graph::state(std::string name, Tensor initial, Location location) {
  GraphState& state = GraphState::of(*this);
  const auto is_taken = [&] { return state.graph.find_input(name) || state.state.contains(name); };
  if (name.empty()) {
    for (std::size_t n = state.graph.state().size(); name.empty() || is_taken(); ++n)
      name = fmt::format("state_{}", n);
  } else if (is_taken()) {
    fail(ErrorCode::invalid_argument, "state: the name '{}' is taken ({})", name, state.place(location));
  }
  state.state.set(name, initial);
  return state.handle(state.graph.add({.op = ir::Input{.initial = std::move(initial)},
                                       .origins = {state.place(location)},
                                       .name = std::move(name)}));
}

GraphTensor Graph::parameter(std::string name, Tensor initial, Location location) {
  if (!is_float(initial.dtype())) {
    fail(ErrorCode::type_mismatch, "parameter: only floats have gradients: {} ({})", initial.type(),
         GraphState::of(*this).place(location));
  }
  return state(std::move(name), std::move(initial), location).requires_grad(true, location);
}

State Graph::state() const { return GraphState::of(*this).state; }

void Graph::seed(std::uint64_t seed) {
  GraphState& state = GraphState::of(*this);
  state.seed = seed;
  state.seeds_taken = 0;
  if (const std::optional<ir::Value> key = state.graph.find_input(GraphState::random_key_name))
    state.handle(*key).set(Tensor::of<std::uint64_t>({}, {scramble_seed(seed)}));
}

std::vector<GraphTensor> Graph::inputs() const {
  std::vector<GraphTensor> tensors;
  for (const ir::Value input : ir().inputs()) tensors.push_back(state_->handle(input));
  return tensors;
}

std::vector<GraphTensor> Graph::outputs() const {
  std::vector<GraphTensor> tensors;
  for (const ir::Output& output : ir().outputs(Role::result)) tensors.push_back(state_->handle(output.value));
  return tensors;
}

GraphTensor Graph::find(std::string_view name) const {
  if (const std::optional<ir::Value> input = ir().find_input(name)) return state_->handle(*input);
  for (const ir::Output& output : ir().outputs(Role::result)) {
    if (output.name == name) return state_->handle(output.value);
  }
  const std::optional<ir::Value> value = ir().find(name);
  if (value) return state_->handle(*value);
  std::vector<std::string> names;
  for (const ir::Value each : ir().values()) names.push_back(ir()[each].name);
  for (const ir::Output& output : ir().outputs(Role::result)) names.push_back(output.name);
  fail(ErrorCode::invalid_argument, "the graph has no tensor named '{}'.{}", name, did_you_mean(name, names));
}

Dim Graph::flops() const {
  const ir::Graph graph = gradient::differentiate(prune(ir()));
  Dim total = 0;
  for (const ir::Value value : graph.values()) total = total + graph.flops(value);
  return total;
}

Graph Graph::extract(const std::vector<GraphTensor>& outputs, Location location) const {
  const GraphState& state = GraphState::of(*this);
  const std::span<const ir::Output> results = ir().outputs(Role::result);
  std::vector<ir::Output> roots;
  for (const GraphTensor& output : outputs) {
    const ir::Value value = state.value_of(output, location);
    const auto result = std::ranges::find(results, value, &ir::Output::value);
    const std::string& name = result == results.end() ? ir()[value].name : result->name;
    const bool usable = !name.empty() && std::ranges::count(roots, name, &ir::Output::name) == 0;
    roots.push_back({usable ? name : fmt::format("output_{}", roots.size()), value});
  }
  ir::Graph part = subgraph(ir(), roots);
  if (part.find_input(GraphState::random_key_name)) {  // or every run would draw the same
    const std::span<const ir::Output> updates = ir().outputs(Role::update);
    const auto advance = std::ranges::find(updates, GraphState::random_key_name, &ir::Output::name);
    if (advance != updates.end()) roots.push_back(*advance);
    part = subgraph(ir(), roots);
  }
  Graph extracted(std::move(part));
  extracted.state_->state = state.state;
  return extracted;
}

void Graph::execute() {
  GraphState& state = GraphState::of(*this);
  state.output_values.clear();  // a failed run leaves no stale results
  if (state.compiled && (state.compiled->compilation.graph.inputs().size() != ir().inputs().size() ||
                         state.compiled->roots != ir().outputs())) {
    fail(ErrorCode::invalid_argument,
         "execute: the graph has gained inputs, outputs or updates since it was compiled. Compile it again");
  }
  std::vector<Tensor> inputs;
  for (const ir::Value input : ir().inputs()) {
    const auto found = state.input_values.find(input);
    if (found == state.input_values.end()) {
      fail(ErrorCode::invalid_argument, "execute: input '{}' has no value. Call set on it", ir()[input].name);
    }
    inputs.push_back(found->second);
  }
  if (!state.compiled) {
    state.output_values = reference::evaluate(state.snapshot().graph, inputs, state.state);
    return;
  }
  if (note_changed_state(state)) compile_with(state.compiled->compilers);
  const Compilation& compilation = state.compiled->compilation;
  state.output_values = compilation.executor ? compilation.executor->execute(inputs)
                                             : reference::evaluate(compilation.graph, inputs, state.state);
}

void Graph::compile_with(std::vector<std::function<void(Compilation&)>> compilers) {
  GraphState& state = GraphState::of(*this);
  auto [graph, folded] = state.snapshot([](const std::string&) { return true; });
  Compilation compilation{std::move(graph), state.state, nullptr};
  verify(compilation.graph);
  for (const auto& apply : compilers) {
    if (compilation.executor)
      fail(ErrorCode::invalid_argument, "compile: a back end's compiler must come last");
    apply(compilation);
    if (!same_interface(compilation.graph, ir())) {
      fail(ErrorCode::invalid_argument, "compile: a compiler changed the graph's inputs or outputs");
    }
  }
  state.compiled = {std::move(compilation), std::move(compilers), ir().outputs(), std::move(folded)};
}

const ir::Graph& Graph::ir() const { return GraphState::of(*this).graph; }

}  // namespace sinter
