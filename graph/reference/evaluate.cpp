#include "sinter/graph/reference/evaluate.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/ir/builder.hpp"
#include "sinter/graph/ir/index_source.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/observe.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/graph/types/state_store.hpp"

namespace sinter::reference {
namespace {

Tensor evaluate_composite(const ir::Node& node, std::span<const Tensor> operands) {
  ir::Graph graph;
  ir::Builder build(graph, node.origins);
  std::vector<ir::Value> values;
  values.reserve(operands.size());
  for (const Tensor& operand : operands) values.push_back(build.constant(operand));
  graph.add_output("result", decompose(node.op, build, values));
  return evaluate(graph, {}).front();
}

Tensor evaluate_citing_inputs(const ir::Graph& graph, const ir::Node& node, std::span<const Tensor> operands,
                              const Bindings& bindings) {
  try {
    return evaluate_node(node, operands, bindings);
  } catch (const Error& error) {
    if (!node.is<ir::Gather>() && !node.is<ir::GatherElements>() && !node.is<ir::Scatter>()) throw;
    throw Error(error.code(), index_source(graph, node) + error.what());
  }
}

std::vector<Tensor> run(const ir::Graph& graph, std::span<const Tensor> inputs, const State& state,
                        const Observer& observer) {
  const std::span<const ir::Output> updates = graph.outputs(ir::Output::Role::update);
  StateStore& store = StateStore::of(state);
  const StateStore::Lock lock(store, !updates.empty());
  Bindings bindings = bind_inputs(graph, inputs);
  const Signature signature = graph.signature();
  const ir::ValueMap<bool> live = live_nodes(graph);
  std::vector<ir::Value> order = graph.values();
  std::erase_if(order, [&](ir::Value value) { return !live[value] || graph[value].is<ir::Input>(); });

  ir::ValueMap<int> uses_left(graph);
  for (const ir::Value value : order) {
    for (const ir::Value operand : graph[value].operands) ++uses_left[operand];
  }
  for (const ir::Output& output : graph.outputs()) ++uses_left[output.value];

  ir::ValueMap<std::optional<Tensor>> results(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) results[graph.inputs()[i]] = inputs[i];
  for (const ir::Value value : graph.state()) results[value] = store.find(graph[value].name).host();
  for (const ir::Value value : graph.values()) {
    if (observer && results[value]) observer(value, {}, *results[value], bindings);
  }
  for (const ir::Value value : order) {
    std::vector<Tensor> operands;
    for (const ir::Value operand : graph[value].operands) {
      operands.push_back(*results[operand]);
      if (--uses_left[operand] == 0) results[operand].reset();
    }
    if (const auto* truncate = graph[value].as<ir::Truncate>()) {
      const auto size = std::ranges::find(signature.found_sizes, truncate->size, &FoundSize::symbol);
      find_size(signature, size - signature.found_sizes.begin(), operands[1].as_integer(0),
                describe(graph[value]), bindings);
    }
    results[value] = evaluate_citing_inputs(graph, graph[value], operands, bindings);
    if (observer) observer(value, operands, *results[value], bindings);
  }

  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs().size());
  for (const ir::Output& output : graph.outputs(ir::Output::Role::result))
    outputs.push_back(*results[output.value]);
  for (const ir::Output& update : updates) store.find(update.name).set(*results[update.value]);
  return outputs;
}

}  // namespace

Tensor evaluate_node(const ir::Node& node, std::span<const Tensor> operands, const Bindings& bindings) {
  if (is_composite(node.op)) return evaluate_composite(node, operands);
  try {
    return evaluate_primitive(
        node.op, {operands, node.type.dtype, sinter::evaluate(node.type.shape, bindings), bindings});
  } catch (const Error& error) {
    if (const auto* call = node.as<ir::HostCall>(); call != nullptr && call->function)
      throw;  // the user's own
    fail(error.code(), "{}: {}", describe(node), error.what());
  }
}

Bindings bind_inputs(const ir::Graph& graph, std::span<const Tensor> inputs) {
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (const Tensor& input : inputs) views.push_back(input.view());
  Bindings bindings;
  graph.signature().bind(views, bindings);
  return bindings;
}

std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs) {
  return evaluate(graph, inputs, initial_state(graph));
}

std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs, const State& state) {
  if (gradient::has_requests(graph)) return evaluate(gradient::differentiate(graph), inputs, state);
  return run(graph, inputs, state, {});
}

void observe(const ir::Graph& graph, std::span<const Tensor> inputs, const Observer& observer) {
  run(graph, inputs, initial_state(graph), observer);
}

}  // namespace sinter::reference
