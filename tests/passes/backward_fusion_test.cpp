// Each rule must fire, leave less than the unfused gradient does, and give the same values.
#include <cmath>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/modules/nn/losses.hpp"
#include "sinter/modules/optim/optim.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

using Function = std::function<GraphTensor(const GraphTensor&)>;

struct Outcome {
  PassReport report;        // of both halves of the pass
  std::size_t nodes = 0;    // once gradients are expanded
  std::int64_t stored = 0;  // elements that kernels write
  ir::Graph graph;
};

Outcome optimize(const Graph& cx, PassOptions options = {}) {
  Outcome outcome;
  options.verify = true;
  options.after_pass = [&](PassReport report, const ir::Graph& graph) {
    if (report.pass == "differentiate") outcome.nodes = graph.size();
    if (report.pass != "backward-fusion") return;
    outcome.report.rewrites.merge(report.rewrites);
    outcome.report.declined.merge(report.declined);
  };
  outcome.graph = passes::optimize(cx.ir(), options);
  const fusion::Plan plan = fusion::fuse(outcome.graph);
  for (const fusion::Group& group : plan.groups) {
    for (const fusion::Member& member : group.members)
      outcome.stored +=
          member.stored ? element_count(plan.graph.type(member.value).shape).evaluate({{"n", 4}}) : 0;
  }
  return outcome;
}

void check_same_values(const Graph& cx, const ir::Graph& optimized) {
  Random random(1);
  std::vector<Tensor> inputs;
  for (const GraphTensor& input : cx.inputs())
    inputs.push_back(random.tensor(input.dtype(), evaluate(input.shape(), {{"n", 4}})));
  const std::vector<Tensor> expected = reference::evaluate(cx.ir(), inputs);
  const std::vector<Tensor> actual = reference::evaluate(optimized, inputs);
  for (std::size_t output = 0; output < expected.size(); ++output) {
    double worst = 0;
    for (std::int64_t i = 0; i < expected[output].size(); ++i) {
      const double wanted = expected[output].as_double(i);
      const double error = std::abs(actual[output].as_double(i) - wanted) / (1 + std::abs(wanted));
      worst = error <= worst ? worst : error;
      REQUIRE(!std::isnan(error));
    }
    CHECK_MESSAGE(worst < 1e-9, "output ", output);
  }
}

GraphTensor input(const GraphTensor& beside, const char* name, Shape shape) {
  return beside.graph().input(name, std::move(shape), DType::f64);
}

// The gradients of `function` with respect to all its inputs, and with `order` 2 those of their squares too.
Graph gradients_of(const Function& function, int order = 1) {
  Graph cx;
  const GraphTensor y = function(cx.input("x", {4, 6}, DType::f64)).retrieve();
  const std::vector<GraphTensor> xs = cx.inputs();
  GraphTensor squares = cx.scalar(0, DType::f64);
  for (const GraphTensor& gradient : grad(y, xs, input(y, "seed", y.shape())))
    squares = squares + sum(square(gradient.retrieve()));
  for (const GraphTensor& gradient : order == 2 ? grad(squares, xs) : std::vector<GraphTensor>{})
    gradient.retrieve();
  return cx;
}

enum class Saves { nodes, memory };

void check_rule(const std::string& rule, const Function& function, Saves saves = Saves::nodes) {
  CAPTURE(rule);
  const Graph cx = gradients_of(function);
  const Outcome fused = optimize(cx);
  const Outcome plain = optimize(cx, {.backward_fusion = {.enabled = false}});
  CHECK(fused.report.rewrites.contains(rule));
  CHECK(plain.report.rewrites.empty());
  if (saves == Saves::nodes) {
    CHECK(fused.nodes < plain.nodes);
  } else {
    CHECK(fused.stored < plain.stored);
  }
  check_same_values(cx, fused.graph);
  const Graph twice = gradients_of(function, 2);
  check_same_values(twice, optimize(twice).graph);
}

void check_no_match(const std::string& rule, const Function& function) {
  const Graph cx = gradients_of(function);
  const Outcome outcome = optimize(cx);
  CHECK_MESSAGE(!outcome.report.rewrites.contains(rule), rule);
  check_same_values(cx, outcome.graph);
}

GraphTensor picks(const GraphTensor& x, const Extents& extents, const std::vector<std::int64_t>& values) {
  return x.graph().constant(Tensor::of<std::int64_t>(extents, values));
}

GraphTensor linear(const GraphTensor& x, const char* weight, const char* bias) {
  const GraphTensor product = matmul(x, input(x, weight, {6, 6}));
  return product + input(x, bias, {6});
}

TEST_CASE("chains whose gradient collapses") {
  check_rule("neg-of-neg", [](const GraphTensor& x) { return neg(neg(x)); });
  check_rule("reciprocal-of-reciprocal", [](const GraphTensor& x) { return reciprocal(reciprocal(exp(x))); });
  check_rule("log-of-exp", [](const GraphTensor& x) { return log(exp(x)); });
  check_rule("permute-of-permute", [](const GraphTensor& x) { return transpose(transpose(x)); });
  check_rule("permute-of-permute", [](const GraphTensor& x) {
    return permute(permute(reshape(x, {2, 3, 4}), {1, 2, 0}), {0, 2, 1});
  });
  check_rule("reshape-of-reshape", [](const GraphTensor& x) { return reshape(reshape(x, {24}), {2, 12}); });
  check_rule("reshape-of-reshape", [](const GraphTensor& x) { return squeeze(unsqueeze(x, 1), 1); });
  check_rule("reshape-of-reshape",
             [](const GraphTensor& x) { return unsqueeze(squeeze(sum(x, 1, true), 1), 1); });
  check_no_match("log-of-exp", [](const GraphTensor& x) { return log(exp(x) + 1); });
  check_no_match("reciprocal-of-reciprocal", [](const GraphTensor& x) { return reciprocal(2 / exp(x)); });
}

TEST_CASE("a long chain collapses whole") {
  const Function chain = [](const GraphTensor& x) {
    return neg(transpose(log(reshape(neg(neg(exp(flatten(transpose(neg(x)))))), {6, 4}))));
  };
  check_rule("neg-of-neg", chain);
  const Graph cx = gradients_of(chain);
  const ir::Graph graph = optimize(cx).graph;
  CHECK(graph[graph.outputs()[1].value].name == "seed");
}

TEST_CASE("softmax into cross-entropy") {
  const auto rows = [](const GraphTensor& x) { return picks(x, {4, 1}, {5, 0, -2, 3}); };
  check_rule(
      "cross-entropy", [&](const GraphTensor& x) { return gather_elements(log_softmax(x), rows(x), 1); },
      Saves::memory);
  check_rule(
      "cross-entropy", [&](const GraphTensor& x) { return gather_elements(log(softmax(x)), rows(x), 1); },
      Saves::memory);
  check_rule(
      "cross-entropy", [&](const GraphTensor& x) { return log(gather_elements(softmax(x), rows(x), 1)); },
      Saves::memory);
  check_rule(
      "cross-entropy",
      [](const GraphTensor& x) { return nn::cross_entropy(x, picks(x, {4}, {5, 0, -100, 3})); },
      Saves::memory);
  check_rule("log-of-softmax",
             [](const GraphTensor& x) { return sum(log(softmax(x, 0)) * input(x, "t", {4, 6})); });
  check_no_match("cross-entropy",
                 [&](const GraphTensor& x) { return gather_elements(log_softmax(x, 0), rows(x), 1); });
  check_no_match("cross-entropy", [](const GraphTensor& x) {
    return gather_elements(log_softmax(x), picks(x, {1, 2}, {1, 4}), 1);
  });
}

TEST_CASE("sigmoid into binary cross-entropy") {
  const auto spelled = [](const GraphTensor& x, double whole) {
    const GraphTensor t = input(x, "t", {6});
    const GraphTensor p = sigmoid(x);
    return log1p(-p) * (whole - t) + t * log(p);
  };
  check_rule("binary-cross-entropy", [&](const GraphTensor& x) { return spelled(x, 1); });
  check_rule("binary-cross-entropy", [](const GraphTensor& x) {
    return nn::binary_cross_entropy(sigmoid(x), input(x, "t", {4, 6}));
  });
  check_rule("log-of-sigmoid", [](const GraphTensor& x) { return log(sigmoid(x)); });
  check_rule("log-of-sigmoid", [](const GraphTensor& x) { return log(1 - sigmoid(x)); });
  check_no_match("binary-cross-entropy", [&](const GraphTensor& x) { return spelled(x, 2); });
  check_no_match("log-of-sigmoid", [](const GraphTensor& x) { return log1p(sigmoid(x)); });
}

TEST_CASE("a matmul with bias and activation") {
  check_rule(
      "relu-gradient", [](const GraphTensor& x) { return linear(relu(linear(x, "w1", "b1")), "w2", "b2"); },
      Saves::memory);
  check_rule(
      "swish-gradient", [](const GraphTensor& x) { return linear(swish(linear(x, "w1", "b1")), "w2", "b2"); },
      Saves::memory);
  check_no_match("relu-gradient", [](const GraphTensor& x) { return maximum(x, 0.5); });
}

TEST_CASE("the norms") {
  check_rule("layer-norm-gradient", [](const GraphTensor& x) { return layer_norm(x, {.axis = 0}); });
  check_rule("layer-norm-gradient",
             [](const GraphTensor& x) { return layer_norm(x, {input(x, "w", {6}), input(x, "b", {6})}); });
  check_rule("rms-norm-gradient", [](const GraphTensor& x) { return rms_norm(x, {input(x, "w", {6})}); });
  check_rule("rms-norm-gradient",
             [](const GraphTensor& x) { return rms_norm(x) * input(x, "w", {3, 1, 6}); });
}

TEST_CASE("attention keeps no scores from the forward pass") {
  const Function attend = [](const GraphTensor& x) {
    const GraphTensor k = input(x, "k", {2, 7, 6});
    const GraphTensor v = input(x, "v", {7, 3});
    return attention(x, k, v, {.mask = input(x, "bias", {7}), .causal = true});
  };
  check_rule("attention-gradient", attend);
  const Graph cx = gradients_of(attend);
  const fusion::Plan plan = fusion::fuse(optimize(cx).graph);
  const auto forward = std::ranges::find(plan.groups, fusion::Family::attention, &fusion::Group::family);
  REQUIRE(forward != plan.groups.end());
  for (const fusion::Group& group : std::span(plan.groups.begin(), forward + 1)) {
    for (const fusion::Member& member : group.members)
      CHECK(plan.graph.type(member.value).shape != Shape{2, 4, 7});
  }
}

TEST_CASE("a cheap value is recomputed, not saved") {
  check_rule(
      "recompute-cheap-values", [](const GraphTensor& x) { return tanh(linear(sin(x * 3 + 1), "w", "b")); },
      Saves::memory);
  check_no_match("recompute-cheap-values", [](const GraphTensor& x) { return linear(x * 3 + 1, "w", "b"); });
}

TEST_CASE("a gradient with a second consumer, a hook or a request is kept") {
  check_rule("neg-of-neg", [](const GraphTensor& x) {
    const GraphTensor h = neg(x);
    return neg(h) * sin(h);
  });
  for (const bool hooked : {false, true}) {
    Graph cx;
    const GraphTensor x = cx.input("x", {3}, DType::f64);
    const GraphTensor h = neg(x);
    if (hooked) h.register_hook([](const GraphTensor& g) { return g * 5; });
    for (const GraphTensor& gradient : grad(neg(h), hooked ? std::vector{x} : std::vector{x, h}))
      gradient.retrieve();
    const Outcome outcome = optimize(cx);
    CHECK(outcome.report.declined.contains("neg-of-neg: a gradient within the chain is hooked or asked for"));
    const std::vector inputs{Tensor(DType::f64, {3})};
    CHECK(reference::evaluate(outcome.graph, inputs).back().as_double(0) == (hooked ? 5 : -1));
  }
}

TEST_CASE("a rule has a minimum size, which a symbolic size passes, and can be turned off") {
  const auto fires = [](const Dim& size, const PassOptions& options) {
    Graph cx;
    const GraphTensor x = cx.input("x", {size});
    grad(log(exp(x)), x).retrieve();
    return optimize(cx, options).report.rewrites.contains("log-of-exp");
  };
  const PassOptions large{.backward_fusion = {.min_elements = {{"log-of-exp", 100}}}};
  CHECK(!fires(99, large));
  CHECK(fires(100, large));
  CHECK(fires(Dim::symbol("n"), large));
  CHECK(!fires(100, {.disabled_rules = {"log-of-exp"}}));
  CHECK(!fires(100, {.disabled_passes = {"backward-fusion"}}));
  CHECK_ERROR(fires(1, {.backward_fusion = {.min_elements = {{"log-exp", 1}}}}), invalid_argument,
              "no backward rule 'log-exp'");
}

TEST_CASE("a user's rule") {
  const auto with = [](const BackwardRule& rule) {
    return PassOptions{.backward_fusion = {.rules = {rule}}};
  };
  // log(exp(x) + c)
  BackwardRule softplus{"softplus", {"exp", "add", "log"}, [](const BackwardCall& call) {
                          const GraphTensor inverse = exp(-call.output);
                          return InputGradients{call.gradient * exp(call.inputs[0] - call.output),
                                                sum_to(call.gradient * inverse, call.inputs[1].shape())};
                        }};
  const Graph cx =
      gradients_of([](const GraphTensor& x) { return log(exp(input(x, "c", {6})) * 2 + exp(x)); }, 2);
  const Outcome outcome = optimize(cx, with(softplus));
  CHECK(outcome.report.rewrites.at("softplus") == 1);
  check_same_values(cx, outcome.graph);

  const Graph rows = gradients_of([](const GraphTensor& x) { return log(softmax(x, 1)); });
  const auto decline = [](const BackwardCall&) { return InputGradients{}; };
  const Outcome declined = optimize(rows, with({"mine", {"softmax axis=1", "log"}, decline}));
  CHECK(declined.report.declined.contains("mine: its backward declines"));
  CHECK(declined.report.rewrites.contains("log-of-softmax"));
  CHECK(optimize(rows, with({"mine", {"softmax axis=0", "log"}, decline})).report.declined.empty());

  CHECK_ERROR(optimize(rows, with({"mine", {"softmux"}, decline})), invalid_argument,
              "names no op in 'softmux'");
  softplus.backward = [](const BackwardCall& call) { return InputGradients{call.gradient, call.gradient}; };
  CHECK_ERROR(optimize(cx, with({"short", {"log"}, softplus.backward})), invalid_argument,
              "2 gradients for 1 inputs");
  const auto misshapen = [](const BackwardCall& call) { return InputGradients{sum(call.gradient)}; };
  CHECK_ERROR(optimize(cx, with({"flat", {"log"}, misshapen})), shape_mismatch, "the backward rule 'flat'");
}

TEST_CASE("an optimiser's updates join the kernels that make their gradients") {
  const auto kernels = [](bool steps) {
    Graph cx;
    GraphTensor h = cx.input("x", {cx.dim("n"), 96});
    std::vector<GraphTensor> parameters;
    for (int layer = 0; layer < 4; ++layer) {
      parameters.push_back(cx.parameter("", Tensor(DType::f32, {96, 96})));
      h = matmul(h, transpose(parameters.back()));
      parameters.push_back(cx.parameter("", Tensor(DType::f32, {96})));
      h = tanh(h + parameters.back());
    }
    if (steps) {
      optim::AdamW(parameters).minimize(sum(h));
    } else {
      for (const GraphTensor& gradient : grad(sum(h), parameters)) gradient.retrieve();
    }
    return fusion::fuse(passes::optimize(cx.ir())).groups.size();
  };
  CHECK(kernels(true) == kernels(false) + 1);  // for the step's count and the sizes that follow from it
}

}  // namespace
}  // namespace sinter::test
