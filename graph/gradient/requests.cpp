// The calls that ask for gradients. They add only request nodes, which `differentiate` later expands.
#include "sinter/graph/gradient.hpp"
#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/gradient/hooks.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

using ir::Value;

std::vector<Value> values_of(const GraphState& state, const std::vector<GraphTensor>& tensors,
                             Location location) {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const GraphTensor& tensor : tensors) values.push_back(state.value_of(tensor, location));
  return values;
}

// The nodes at which the tensors' gradients are complete. A leaf stays one tensor through in-place ops.
std::vector<Value> gradient_nodes(const GraphState& state, const std::vector<GraphTensor>& tensors,
                                  Location location) {
  std::vector<Value> nodes = values_of(state, tensors, location);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto leaf = state.leaves.find(GraphState::cell_of(tensors[i]).source);
    if (leaf != state.leaves.end()) nodes[i] = leaf->second;
  }
  return nodes;
}

void expect_float(std::string_view op, const GraphTensor& x, Location location) {
  if (!is_float(x.dtype())) reject(ErrorCode::type_mismatch, op, "only floats have gradients", x, location);
}

std::shared_ptr<GradientHooks> hooks_of(const GraphState& state, Location location) {
  std::shared_ptr<GradientHooks> hooks = state.hooks.lock();
  if (!hooks)
    fail(ErrorCode::invalid_argument, "hooks need their Graph, which is gone ({})", state.place(location));
  return hooks;
}

// The hooks between `y` and `xs`, in the order in which a sweep meets them.
std::vector<GradientHooks::Entry> hooks_between(const GraphState& state, Value y, std::span<const Value> xs,
                                                Location location) {
  if (!state.has_hooks) return {};
  const ir::ValueMap<bool> before = gradient::upstream_of(state.graph, std::array{y});
  const ir::ValueMap<bool> after = gradient::downstream_of(state.graph, xs);
  const auto is_between = [&](Value value) { return before[value] && after[value]; };
  std::vector<GradientHooks::Entry> found;
  for (const auto& [number, entry] : hooks_of(state, location)->entries) {
    if (std::ranges::any_of(entry.values, is_between) || std::ranges::any_of(entry.witnesses, is_between))
      found.push_back(entry);
  }
  std::ranges::stable_sort(found, std::greater{},
                           [](const GradientHooks::Entry& entry) { return std::ranges::min(entry.values); });
  return found;
}

// Returns the sweep that goes on with what the hook has left.
Value run_hook(GraphState& state, const GradientHooks::Entry& entry, Value sweep, Location location) {
  ir::Builder build = state.builder(location);
  std::vector<GraphTensor> gradients;
  gradients.reserve(entry.values.size());
  for (const Value value : entry.values)
    gradients.push_back(state.handle(build.make(ir::Gradient{}, {sweep, value})));
  const std::vector<Value> given = values_of(state, gradients, location);
  entry.hook(gradients);
  if (gradients.size() != given.size()) {
    fail(ErrorCode::invalid_argument, "a hook returned {} gradients for {} tensors ({})", gradients.size(),
         given.size(), state.place(location));
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Value left = state.value_of(gradients[i], location);
    if (left != given[i]) sweep = build.make(ir::ReplaceGradient{}, {sweep, entry.values[i], left});
  }
  return sweep;
}

std::vector<Value> leaf_nodes(const GraphState& state) {
  std::vector<Value> nodes;
  nodes.reserve(state.leaves.size());
  for (const auto& [source, node] : state.leaves) nodes.push_back(node);
  return nodes;
}

// Adds to what `grad()` gives for the leaf.
void accumulate(GraphState& state, Value source, const GraphTensor& gradient, Location location) {
  const ir::Node& leaf = state.graph[source];
  auto found = state.gradients.find(source);
  if (!is_static(leaf.type.shape)) {
    const bool first = found == state.gradients.end();
    const GraphTensor total = first ? gradient : Operand(state.handle(found->second), location) + gradient;
    state.gradients[source] = state.value_of(total, location);
    return;
  }
  if (found == state.gradients.end()) {
    const std::string name = leaf.is<ir::Input>() ? leaf.name + ".grad" : "";
    const GraphTensor sum =
        state.as_graph().state(name, {leaf.type.dtype, evaluate(leaf.type.shape)}, location);
    found = state.gradients.emplace(source, state.value_of(sum, location)).first;
  }
  const GraphTensor sum = state.handle(found->second);
  const GraphTensor total = Operand(sum.updated(), location) + gradient;
  sum.update(reshape(total, sum.shape(), location), location);
}

}  // namespace

std::vector<GraphTensor> grad(const GraphTensor& y, const std::vector<GraphTensor>& xs,
                              const std::optional<GraphTensor>& gradient, Location location) {
  GraphState& state = GraphState::of(y);
  expect_float("grad", y, location);
  for (const GraphTensor& x : xs) expect_float("grad", x, location);
  const Value end = state.value_of(y, location);
  const std::vector<Value> starts = gradient_nodes(state, xs, location);
  const std::vector<GradientHooks::Entry> hooks = hooks_between(state, end, starts, location);
  const Value seed = state.value_of(gradient ? *gradient : ones_like(y, location), location);
  Value sweep = state.builder(location).make(ir::Backward{}, {end, seed});
  for (const GradientHooks::Entry& entry : hooks) sweep = run_hook(state, entry, sweep, location);
  std::vector<GraphTensor> gradients;
  gradients.reserve(starts.size());
  for (const Value x : starts)
    gradients.push_back(state.handle(state.builder(location).make(ir::Gradient{}, {sweep, x})));
  return gradients;
}

NoGrad::NoGrad(const Graph& graph) : state_(GraphState::of(graph).shared_from_this()) {
  ++state_->no_grad_depth;
}

NoGrad::~NoGrad() { --state_->no_grad_depth; }

GraphTensor CustomFunction::operator()(const std::vector<GraphTensor>& inputs, Location location) const {
  if (!forward || !backward)
    fail(ErrorCode::invalid_argument, "a custom function needs a forward and a backward ({}:{})",
         location.file_name(), location.line());
  // Handles of their own, which in-place ops in the forward cannot change.
  std::vector<GraphTensor> originals;
  originals.reserve(inputs.size());
  for (const GraphTensor& input : inputs) {
    GraphState& state = GraphState::of(input);
    originals.push_back(state.handle(state.operand(input, location)));
  }
  const GraphTensor result = forward(inputs);
  GraphState& state = GraphState::of(result);
  expect_float("custom function", result, location);
  ir::Builder build = state.builder(location);
  const Value output = build.make(ir::Detach{}, {state.value_of(result, location)});
  std::vector<Value> operands{build.make(ir::Upstream{}, {output})};
  const std::vector<Value> sources = values_of(state, originals, location);
  const InputGradients gradients =
      backward({originals, state.handle(output), state.handle(operands.front())});
  if (gradients.size() != inputs.size()) {
    fail(ErrorCode::invalid_argument, "custom function: the backward gave {} gradients for {} inputs ({})",
         gradients.size(), inputs.size(), state.place(location));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (gradients[i]) operands.insert(operands.end(), {sources[i], state.value_of(*gradients[i], location)});
  }
  return state.handle(build.make(ir::CustomGradient{}, std::move(operands)));
}

HookHandle hook_gradients(const std::vector<GraphTensor>& tensors, const std::vector<GraphTensor>& witnesses,
                          GradientHook hook, Location location) {
  GraphState& state = GraphState::of(tensors.front());
  for (const GraphTensor& tensor : tensors) expect_float("register_hook", tensor, location);
  const std::shared_ptr<GradientHooks> hooks = hooks_of(state, location);
  const int number = hooks->next++;
  hooks->entries.emplace(number,
                         GradientHooks::Entry{gradient_nodes(state, tensors, location),
                                              gradient_nodes(state, witnesses, location), std::move(hook)});
  state.has_hooks = true;
  return HookHandle([owner = state.hooks, number] {
    if (const std::shared_ptr<GradientHooks> alive = owner.lock()) alive->entries.erase(number);
  });
}

GraphTensor identity(const GraphTensor& x, Location location) {
  return make_op(ir::Reshape{x.shape()}, {x}, location);
}

HookHandle GraphTensor::register_hook(std::function<std::optional<GraphTensor>(const GraphTensor&)> hook,
                                      Location location) const {
  if (!hook) reject(ErrorCode::invalid_argument, "register_hook", "the hook is empty", *this, location);
  const auto on_only = [hook = std::move(hook)](std::vector<GraphTensor>& gradients) {
    if (std::optional<GraphTensor> replacement = hook(gradients.front()))
      gradients.front() = *std::move(replacement);
  };
  return hook_gradients({*this}, {}, on_only, location);
}

GraphTensor GraphTensor::requires_grad(bool wanted, Location location) const {
  GraphState& state = GraphState::of(*this);
  if (wanted) {
    expect_float("requires_grad", *this, location);
    state.leaves.try_emplace(cell_->source, state.value_of(*this, location));
  } else {
    state.leaves.erase(cell_->source);
  }
  return *this;
}

bool GraphTensor::requires_grad() const {
  const GraphState& state = GraphState::of(*this);
  return state.leaves.contains(cell_->source) ||
         gradient::downstream_of(state.graph, leaf_nodes(state))[cell_->value];
}

GraphTensor GraphTensor::detach(Location location) const { return make_op(ir::Detach{}, {*this}, location); }

void GraphTensor::backward(const std::optional<GraphTensor>& gradient, Location location) const {
  GraphState& state = GraphState::of(*this);
  expect_float("backward", *this, location);
  const ir::ValueMap<bool> reached =
      gradient::upstream_of(state.graph, std::array{state.value_of(*this, location)});
  std::vector<Value> sources;
  std::vector<GraphTensor> leaves;
  for (const auto& [source, node] : state.leaves) {
    if (!reached[node]) continue;
    sources.push_back(source);
    leaves.push_back(state.handle(node));
  }
  if (leaves.empty())
    reject(ErrorCode::invalid_argument, "backward", "it depends on nothing that requires a gradient", *this,
           location);
  const std::vector<GraphTensor> gradients = sinter::grad(*this, leaves, gradient, location);
  for (std::size_t i = 0; i < sources.size(); ++i) accumulate(state, sources[i], gradients[i], location);
}

bool GraphTensor::has_grad() const { return GraphState::of(*this).gradients.contains(cell_->source); }

GraphTensor GraphTensor::grad(Location location) const {
  GraphState& state = GraphState::of(*this);
  if (!has_grad()) {
    reject(ErrorCode::invalid_argument, "grad",
           state.leaves.contains(cell_->source) ? "no backward has reached it"
                                                : "it is not a leaf that requires a gradient",
           *this, location);
  }
  const Value stored = state.gradients.at(cell_->source);
  if (!is_static(shape())) return state.handle(stored);
  GraphTensor total = state.handle(stored).updated();
  total.cell_->source = stored;
  total.cell_->family->base = stored;
  return total;
}

void GraphTensor::clear_grad() const {
  if (has_grad() && is_static(shape())) grad().set(Tensor(dtype(), evaluate(shape())));
}

}  // namespace sinter
