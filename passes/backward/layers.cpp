// Closed forms for activations, norms and attention. Each keeps less of the forward pass than its parts
// would.
#include <numeric>

#include "sinter/graph/widened.hpp"
#include "sinter/passes/backward/rules.hpp"
#include "sinter/passes/engine/rewriter.hpp"

namespace sinter::passes::backward {
namespace {

GraphTensor gradient_for(const GraphTensor& x, const GraphTensor& stretched) {
  return cast(sum_to(stretched, x.shape()), x.dtype());
}

// relu(z) -> g where the result is positive. The next layer keeps that result anyway, so after a matmul with
// its bias z is never stored.
std::optional<Chain> relu(const Forward& graph, Value last) {
  const Node& node = graph[last];
  if (!node.is(Function::maximum) || !graph.is_number(node.input(1), 0)) return std::nullopt;
  return Chain{{node.input(0)}, {node.input(1)}, [](const BackwardCall& call) {
                 return InputGradients{where(call.output <= 0, 0, call.gradient)};
               }};
}

// z * sigmoid(z) -> g * s * (1 + z * (1 - s)), with s recomputed
std::optional<Chain> swish(const Forward& graph, Value last) {
  if (!graph[last].is(Function::mul)) return std::nullopt;
  for (const auto& [z, gate] : both_orders(graph[last])) {
    if (!graph[gate].is(Function::sigmoid) || graph[gate].input(0) != z) continue;
    return Chain{{z}, {gate}, [](const BackwardCall& call) {
                   const GraphTensor s = sigmoid(call.inputs[0]);
                   return InputGradients{call.gradient * (s + call.output * (1 - s))};
                 }};
  }
  return std::nullopt;
}

// With n = norm(x) = c * r, where c is x less any mean, and h the gradient of n:
// dx = r * (h - mean(h) - n * mean(h * n)), without mean(h) for an RMS norm. Only x is kept.
InputGradients norm_gradients(const BackwardCall& call, int axis, double epsilon, bool centres,
                              bool has_weight) {
  const GraphTensor x = widened(call.inputs[0]);
  const GraphTensor g = widened(call.gradient);
  std::vector<int> axes(x.rank() - axis);
  std::iota(axes.begin(), axes.end(), axis);
  const GraphTensor centred = centres ? x - mean(x, axes, true) : x;
  const GraphTensor scale = 1 / sqrt(mean(square(centred), axes, true) + epsilon);
  const GraphTensor normalized = centred * scale;
  const GraphTensor h = has_weight ? g * widened(call.inputs[1]) : g;
  const GraphTensor direct = centres ? h - mean(h, axes, true) : h;
  const GraphTensor along = mean(h * normalized, axes, true);
  InputGradients gradients{gradient_for(call.inputs[0], scale * (direct - normalized * along))};
  if (has_weight) gradients.emplace_back(gradient_for(call.inputs[1], g * normalized));
  return gradients;
}

// norm(x), or norm(x) * weight
template <typename Norm>
std::optional<Chain> norm(const Forward& graph, Value last) {
  Chain chain;
  Value normalized = last;
  if (graph[last].is(Function::mul)) {
    const std::size_t slot = graph[graph[last].input(0)].template is<Norm>() ? 0 : 1;
    normalized = graph[last].input(slot);
    chain = {{graph[last].input(1 - slot)}, {normalized}};
  }
  const Node* node = graph.producer<Norm>(normalized);
  if (node == nullptr || node->type != graph[last].type) return std::nullopt;
  chain.inputs.insert(chain.inputs.begin(), node->input(0));
  chain.backward = [op = *node->template as<Norm>()](const BackwardCall& call) {
    return norm_gradients(call, op.axis, op.epsilon, std::is_same_v<Norm, ir::LayerNorm>,
                          call.inputs.size() > 1);
  };
  return chain;
}

// With the weights p recomputed, the scores' gradient is p * (g v^T - sum(g * y)).
InputGradients attention_gradients(const BackwardCall& call, double scale) {
  const std::vector<GraphTensor>& in = call.inputs;
  const GraphTensor q = widened(in[0]);
  const GraphTensor k = widened(in[1]);
  const GraphTensor g = widened(call.gradient);
  const GraphTensor expected = sum(g * widened(call.output), -1, true);
  const GraphTensor scores = matmul(q, transpose(k)) * scale;
  const GraphTensor weights = softmax(in.size() > 3 ? scores + widened(in[3]) : scores);
  const GraphTensor of_values = gradient_for(in[2], matmul(transpose(weights), g));
  const GraphTensor of_scores = weights * (matmul(g, transpose(widened(in[2]))) - expected);
  const GraphTensor of_queries = gradient_for(in[0], matmul(of_scores, k) * scale);
  InputGradients gradients{of_queries, gradient_for(in[1], matmul(transpose(of_scores), q) * scale),
                           of_values};
  if (in.size() > 3) gradients.emplace_back(gradient_for(in[3], of_scores));
  return gradients;
}

std::optional<Chain> attention(const Forward& graph, Value last) {
  const Node* node = graph.producer<ir::Attention>(last);
  if (node == nullptr) return std::nullopt;
  return Chain{node->operands, {}, [scale = node->as<ir::Attention>()->scale](const BackwardCall& call) {
                 return attention_gradients(call, scale);
               }};
}

}  // namespace

std::vector<Rule> layer_rules() {
  return {
      {"relu-gradient", relu},
      {"swish-gradient", swish},
      {"layer-norm-gradient", norm<ir::LayerNorm>},
      {"rms-norm-gradient", norm<ir::RmsNorm>},
      {"attention-gradient", attention},
  };
}

}  // namespace sinter::passes::backward
