#include "sinter/tests/support/bounds/analysis.hpp"

#include <numeric>

#include "sinter/graph/ir/builder.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::test {
namespace {

std::vector<Bounded> analyse_bounded(const ir::Graph& graph, std::vector<Bounded> inputs,
                                     const Bindings& bindings);

// Moves bounds as the op moves elements, by applying it to the elements' positions in `pool`. The operand at
// `indices` is passed as it is.
std::vector<Bound> move_bounds(const Step& step, std::span<const Bound> pool,
                               std::optional<std::size_t> indices = {}) {
  std::vector<Tensor> operands;
  std::int64_t first = 0;
  for (const Bounded* operand : step.operands) {
    if (operands.size() == indices) {
      operands.push_back(operand->value);
      continue;
    }
    const std::span<std::int64_t> positions =
        operands.emplace_back(DType::i64, operand->value.extents()).mutable_data<std::int64_t>();
    std::iota(positions.begin(), positions.end(), first);
    first += std::ssize(positions);
  }
  const Tensor moved = step.apply(operands, DType::i64);
  std::vector<Bound> bounds(moved.size());
  std::ranges::transform(moved.data<std::int64_t>(), bounds.begin(), [&](std::int64_t i) { return pool[i]; });
  return bounds;
}

std::vector<Bound> bound_movement(const Step& step) {
  std::vector<Bound> pool;
  for (const Bounded* operand : step.operands) {
    pool.insert(pool.end(), operand->bounds.begin(), operand->bounds.end());
  }
  return move_bounds(step, pool);
}

std::vector<Bound> bound_gather(const Step& step) {
  std::vector<Bound> bounds = move_bounds(step, step[0].bounds, 1);
  // How many neighbouring elements of the result one index chooses.
  std::int64_t run = 1;
  if (const auto* gather = step.node.as<ir::Gather>()) {
    run = element_count(std::span(step[0].value.extents()).subspan(gather->axis + 1));
  }
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (!step[1].bounds[i / run % step[1].bounds.size()].known) bounds[i] = Bound::unknown();
  }
  return bounds;
}

// The decomposition is analysed in the arithmetic dtype: its last cast is not one that the graph asked for.
std::vector<Bound> bound_composite(const Step& step) {
  ir::Graph graph;
  ir::Builder build(graph, step.node.origins);
  std::vector<ir::Value> values;
  std::vector<Bounded> inputs;
  for (const Bounded* operand : step.operands) {
    inputs.push_back({operand->value.cast(arithmetic_dtype(operand->value.dtype())), operand->bounds});
    values.push_back(
        graph.add({.op = ir::Input{inputs.back().value.type()}, .name = fmt::format("x{}", values.size())}));
  }
  graph.add_output("result", decompose(step.node.op, build, values));
  return broadcast_bounds(analyse_bounded(graph, std::move(inputs), {}).front(), step.result.extents());
}

// The last node of a mean of 16-bit floats, which is spelled as an f32 sum and quotient between two casts.
// These casts only say how the mean accumulates, so like any 16-bit result it may stay in f32.
bool ends_half_mean(const ir::Graph& graph, const ir::Node& node) {
  if (!node.is<ir::Cast>() || !is_half(node.type.dtype)) return false;
  const ir::Node& quotient = graph[node.input(0)];
  if (!quotient.is(ir::Function::div) || !graph[quotient.input(0)].is(ir::Reduction::sum)) return false;
  const ir::Node& terms = graph[graph[quotient.input(0)].input(0)];
  return terms.is<ir::Cast>() && graph.type(terms.input(0)).dtype == node.type.dtype;
}

// Whether the node gives the result of a softmax, which may be spelled out.
bool gives_weights(const ir::Graph& graph, const ir::Node& node) {
  if (is_view(node.op) || node.is<ir::Cast>()) return gives_weights(graph, graph[node.input(0)]);
  return node.is<ir::Softmax>() || (node.is(ir::Function::div) && graph[node.input(0)].is(ir::Function::exp));
}

// A known bound holds either NaN or numbers, never both. Attention clears the weights that its bias makes
// NaN, but may pass on a NaN from a query.
std::vector<Bound> bound_nan_test(const ir::Graph& graph, const Step& step) {
  const bool may_pass_nan = step.after_nan_matmul && gives_weights(graph, graph[step.node.input(0)]);
  std::vector<Bound> bounds = Bounded::exactly(step.result).bounds;
  for (std::size_t i = 0; i < bounds.size(); ++i)
    bounds[i].known = step[0].bounds[i].known && !(may_pass_nan && step[0].bounds[i].is_nan());
  return bounds;
}

bool is_product(const ir::Node& node) { return node.is(ir::Function::mul) || node.is(ir::Function::div); }

// Whether a factor of the product is a sum with a term of `erf` or `tanh`, as in GELU.
bool has_gelu_step(const ir::Graph& graph, const ir::Node& node, bool in_sum = false, int depth = 0) {
  constexpr int max_depth = 6;
  if (node.is(ir::Function::erf) || node.is(ir::Function::tanh)) return in_sum;
  const bool opens_sum = !in_sum && node.is(ir::Function::add);
  if (depth == max_depth || !(opens_sum || is_product(node))) return false;
  return std::ranges::any_of(node.operands, [&](ir::Value operand) {
    return has_gelu_step(graph, graph[operand], in_sum || opens_sum, depth + 1);
  });
}

// x * (1 + erf(x / sqrt(2))) overflows for an x that GELU itself leaves finite.
std::vector<Bound> bound_gelu_product(const Step& step) {
  std::vector<Bound> bounds = bound_elementwise(step);
  const std::vector<Bound> a = broadcast_bounds(step[0], step.result.extents());
  const std::vector<Bound> b = broadcast_bounds(step[1], step.result.extents());
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (a[i].is_finite() && b[i].is_finite() && !bounds[i].is_finite()) bounds[i] = Bound::unknown();
  }
  return bounds;
}

// The gradient of a max or a min asks which elements equal it.
bool finds_extreme(const ir::Graph& graph, const ir::Node& node) {
  if (!node.is(ir::Function::equal)) return false;
  const ir::Node& extreme = graph[node.input(1)];
  return (extreme.is(ir::Reduction::max) || extreme.is(ir::Reduction::min)) &&
         extreme.input(0) == node.input(0);
}

// However inexact it is, an element that has no rival in its row is the extreme.
std::vector<Bound> bound_finding_extreme(const Step& step) {
  std::vector<Bound> bounds = bound_elementwise(step);
  const ir::Strides rows = ir::broadcast_strides(step[1].value.extents(), step.result.rank());
  std::vector<int> rivals(step[1].bounds.size());
  ir::for_each_offset(step.result.extents(), rows, [&](std::int64_t i, std::int64_t row) {
    if (!bounds[i].known || step.result.as_integer(i) != 0) ++rivals[row];
  });
  ir::for_each_offset(step.result.extents(), rows, [&](std::int64_t i, std::int64_t row) {
    if (rivals[row] == 1 && step[1].bounds[row].is_finite()) bounds[i].known = true;
  });
  return bounds;
}

std::vector<Bound> all_held_in(std::vector<Bound> bounds, DType dtype) {
  for (Bound& bound : bounds) bound = held_in(bound, dtype);
  return bounds;
}

std::vector<Bound> bound_step(const ir::Graph& graph, const Step& step) {
  const ir::Node& node = step.node;
  if (node.operands.empty()) return Bounded::exactly(step.result).bounds;
  if (node.is<ir::RandomBits>())
    return std::vector(step.result.size(), Bound{.known = step[0].bounds[0].known});
  if (is_composite(node.op)) return all_held_in(bound_composite(step), node.type.dtype);
  if (ends_half_mean(graph, node)) return all_held_in(step[0].bounds, node.type.dtype);
  if (is_view(node.op) || node.is<ir::Concat>() || node.is<ir::Pad>()) return bound_movement(step);
  if (node.is<ir::Gather>() || node.is<ir::GatherElements>()) return bound_gather(step);
  if (node.is(ir::Function::not_equal) && node.input(0) == node.input(1)) return bound_nan_test(graph, step);
  if (finds_extreme(graph, node)) return bound_finding_extreme(step);
  if (node.is(ir::Function::mul) && has_gelu_step(graph, node)) return bound_gelu_product(step);
  if (node.is<ir::Elementwise>()) return bound_elementwise(step);
  if (node.is<ir::Cast>()) return bound_cast(step);
  if (node.is<ir::Reduce>()) return bound_reduction(step);
  if (node.is<ir::Scan>()) return bound_scan(step);
  if (node.is<ir::ArgSort>()) return bound_argsort(step);
  if (node.is<ir::Scatter>()) return bound_scatter(step);
  if (node.is<ir::MatMul>()) return bound_matmul(step, step[0].value.extents().back());
  if (node.is<ir::Conv>()) return bound_convolution(step);
  fail(ErrorCode::internal, "the error analysis has no rule for {}", describe(node));
}

std::vector<Bounded> analyse_bounded(const ir::Graph& graph, std::vector<Bounded> inputs,
                                     const Bindings& bindings) {
  const ir::ValueMap<bool> live = live_nodes(graph);
  ir::ValueMap<Bounded> results(graph);
  ir::ValueMap<bool> after_matmul(graph);
  ir::ValueMap<bool> after_nan_matmul(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) results[graph.inputs()[i]] = std::move(inputs[i]);
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    if (node.is_state()) results[value] = Bounded::exactly(*node.as<ir::Input>()->initial);
    if (!live[value] || node.is<ir::Input>()) continue;
    std::vector<const Bounded*> operands;
    std::vector<Tensor> tensors;
    for (const ir::Value operand : node.operands) {
      operands.push_back(&results[operand]);
      tensors.push_back(results[operand].value);
      if (after_matmul[operand] || graph[operand].is<ir::MatMul>() || graph[operand].is<ir::Conv>())
        after_matmul[value] = true;
      if (after_nan_matmul[operand] ||
          (graph[operand].is<ir::MatMul>() && std::ranges::any_of(results[operand].bounds, &Bound::is_nan)))
        after_nan_matmul[value] = true;
    }
    const Tensor result = reference::evaluate_node(node, tensors, bindings);
    results[value] = {result, bound_step(graph, {node, std::move(operands), result, bindings,
                                                 after_matmul[value], after_nan_matmul[value]})};
  }
  std::vector<Bounded> outputs;
  outputs.reserve(graph.outputs().size());
  for (const ir::Output& output : graph.outputs()) {
    if (output.role != ir::Output::Role::effect) outputs.push_back(results[output.value]);
  }
  return outputs;
}

}  // namespace

std::vector<Bound> broadcast_bounds(const Bounded& operand, const Extents& extents) {
  std::vector<Bound> bounds(element_count(extents));
  ir::for_each_offset(
      extents, ir::broadcast_strides(operand.value.extents(), static_cast<int>(extents.size())),
      [&](std::int64_t position, std::int64_t offset) { bounds[position] = operand.bounds[offset]; });
  return bounds;
}

std::vector<Bounded> analyse(const ir::Graph& graph, std::span<const Tensor> inputs) {
  const Bindings bindings = reference::bind_inputs(graph, inputs);
  std::vector<Bounded> exact(inputs.size());
  std::ranges::transform(inputs, exact.begin(), Bounded::exactly);
  return analyse_bounded(graph, std::move(exact), bindings);
}

}  // namespace sinter::test
