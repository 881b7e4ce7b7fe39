// Closed forms for the logarithms of softmax and sigmoid, of which the cross-entropies are made.
#include "sinter/passes/backward/rules.hpp"
#include "sinter/passes/engine/rewriter.hpp"

namespace sinter::passes::backward {
namespace {

// pick(log_softmax(x), i), pick(log(softmax(x)), i) or log(pick(softmax(x), i)), with one i for each row
// -> g * (onehot(i) - softmax(x))
std::optional<Chain> cross_entropy(const Forward& graph, Value last) {
  std::vector<Value> inner;
  const auto through_log = [&](Value value) {
    if (!graph[value].is(Function::log)) return value;
    return inner.emplace_back(graph[value].input(0));
  };
  const Node* pick = graph.producer<ir::GatherElements>(through_log(last));
  if (pick == nullptr) return std::nullopt;
  inner.push_back(pick->input(0));
  const Value scores = through_log(pick->input(0));
  const int axis = pick->as<ir::GatherElements>()->axis;
  const std::size_t logs = inner.size() - 1;
  const bool is_log = logs == 0;
  if (logs > 1 || graph[scores].op != (is_log ? ir::Op(ir::LogSoftmax{axis}) : ir::Softmax{axis}))
    return std::nullopt;
  Shape rows = graph[scores].type.shape;
  rows[axis] = 1;
  if (pick->type.shape != rows) return std::nullopt;
  return Chain{{graph[scores].input(0), pick->input(1), scores}, inner, [=](const BackwardCall& call) {
                 const GraphTensor& x = call.inputs[0];
                 Graph cx = x.graph();
                 Shape along(x.rank(), 1);
                 along[axis] = x.shape()[axis];
                 // The gather checks the indices, as the forward one is not run unless its result is used.
                 const GraphTensor classes = cx.iota(along[axis]);
                 const GraphTensor picked = equal(reshape(classes, along), gather(classes, call.inputs[1]));
                 const GraphTensor p = is_log ? exp(call.inputs[2]) : call.inputs[2];
                 return InputGradients{call.gradient * (cast(picked, x.dtype()) - p)};
               }};
}

// log(softmax(x)) -> g - softmax(x) * sum(g)
std::optional<Chain> log_of_softmax(const Forward& graph, Value last) {
  if (!graph[last].is(Function::log)) return std::nullopt;
  const Value p = graph[last].input(0);
  if (!graph[p].is<ir::Softmax>()) return std::nullopt;
  return Chain{
      {graph[p].input(0), p}, {p}, [axis = graph[p].as<ir::Softmax>()->axis](const BackwardCall& call) {
        return InputGradients{call.gradient - call.inputs[1] * sum(call.gradient, axis, true)};
      }};
}

constexpr double lowest_logarithm = -100;

// log(p) or log(1 - p), perhaps with the floor that `nn::binary_cross_entropy` puts under it.
struct Logarithm {
  Value p;
  bool of_complement = false;
  std::optional<Value> floor;
  std::vector<Value> nodes;  // but for p
};

std::optional<Logarithm> match_logarithm(const Forward& graph, Value value) {
  Logarithm found{.p = value};
  const auto descend = [&](std::size_t slot) {
    found.nodes.push_back(std::exchange(found.p, graph[found.p].input(slot)));
  };
  if (graph[value].is(Function::maximum) && graph.is_number(graph[value].input(1), lowest_logarithm)) {
    found.floor = graph[value].input(1);
    descend(0);
  }
  const bool adds_one = graph[found.p].is(Function::log1p);
  if (!adds_one && !graph[found.p].is(Function::log)) return std::nullopt;
  descend(0);
  if (const Node* guard = graph.producer(found.p, Function::where); guard != nullptr && found.floor) {
    const Value q = guard->input(2);
    const Node* test = graph.producer(guard->input(0), Function::equal);
    const Node* detached = graph.producer<ir::Detach>(guard->input(1));
    if (adds_one || test == nullptr || test->input(0) != q || !graph.is_number(test->input(1), 0) ||
        detached == nullptr || detached->input(0) != q)
      return std::nullopt;
    descend(2);
  }
  const Node& node = graph[found.p];
  found.of_complement =
      adds_one ? node.is(Function::neg) : node.is(Function::sub) && graph.is_number(node.input(0), 1);
  if (found.of_complement) descend(node.operands.size() - 1);
  if (!graph[found.p].is(Function::sigmoid) || (adds_one && !found.of_complement)) return std::nullopt;
  return found;
}

// t * log(p) + (1 - t) * log(1 - p), with p = sigmoid(x) -> g * (t - p), or 0 where a floor holds
std::optional<Chain> match_terms(const Forward& graph, Value first, Value second) {
  if (!graph[first].is(Function::mul) || !graph[second].is(Function::mul)) return std::nullopt;
  for (const auto& [t, log_p] : both_orders(graph[first])) {
    for (const auto& [rest, log_rest] : both_orders(graph[second])) {
      const Node* complement = graph.producer(rest, Function::sub);
      if (complement == nullptr || !graph.is_number(complement->input(0), 1) || complement->input(1) != t)
        continue;
      const std::optional<Logarithm> a = match_logarithm(graph, log_p);
      const std::optional<Logarithm> b = match_logarithm(graph, log_rest);
      if (!a || !b || a->p != b->p || a->of_complement || !b->of_complement ||
          a->floor.has_value() != b->floor.has_value())
        continue;
      Chain chain{{graph[a->p].input(0), t, a->p, log_p, log_rest}, {first, second, rest, a->p}};
      for (const Logarithm* each : {&*a, &*b}) {
        chain.inner.insert(chain.inner.end(), each->nodes.begin(), each->nodes.end());
        if (!each->floor) continue;
        chain.inputs.push_back(*each->floor);
        chain.inner.push_back(*each->floor);
      }
      chain.backward = [](const BackwardCall& call) {
        const std::vector<GraphTensor>& in = call.inputs;
        GraphTensor slope = in[1] - in[2];
        if (in.size() > 5) slope = where((in[3] <= in[5]) | (in[4] <= in[6]), 0, slope);
        const GraphTensor of_logit = sum_to(call.gradient * slope, in[0].shape());
        return InputGradients{of_logit, sum_to(call.gradient * (in[3] - in[4]), in[1].shape())};
      };
      return chain;
    }
  }
  return std::nullopt;
}

std::optional<Chain> binary_cross_entropy(const Forward& graph, Value last) {
  if (!graph[last].is(Function::add)) return std::nullopt;
  const std::optional<Chain> chain = match_terms(graph, graph[last].input(0), graph[last].input(1));
  return chain ? chain : match_terms(graph, graph[last].input(1), graph[last].input(0));
}

// log(sigmoid(x)) -> g * (1 - p), and log(1 - sigmoid(x)) -> -g * p
std::optional<Chain> log_of_sigmoid(const Forward& graph, Value last) {
  std::optional<Logarithm> found = match_logarithm(graph, last);
  if (!found || found->floor) return std::nullopt;
  found->nodes.front() = found->p;
  return Chain{{graph[found->p].input(0), found->p},
               found->nodes,
               [rest = found->of_complement](const BackwardCall& call) {
                 return InputGradients{call.gradient * (rest ? -call.inputs[1] : 1 - call.inputs[1])};
               }};
}

}  // namespace

std::vector<Rule> loss_rules() {
  return {
      {"cross-entropy", cross_entropy},
      {"log-of-softmax", log_of_softmax},
      {"binary-cross-entropy", binary_cross_entropy},
      {"log-of-sigmoid", log_of_sigmoid},
  };
}

}  // namespace sinter::passes::backward
