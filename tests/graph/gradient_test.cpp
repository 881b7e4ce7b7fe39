// How gradients are asked for, steered and observed. tests/compiled runs such graphs on each back end.
#include "sinter/graph/gradient.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/tests/graph/evaluated.hpp"

using namespace sinter;

namespace {

using Tensors = std::vector<GraphTensor>;
using Replacement = std::optional<GraphTensor>;

// Squares its input, and claims that the slope is 10.
CustomFunction false_square() {
  return {[](const Tensors& x) { return square(x[0]); },
          [](const BackwardCall& call) { return InputGradients{call.gradient * 10}; }};
}

GraphTensor opaque_copy(const GraphTensor& x) {
  return host_call({x}, x.type(), [](std::span<const TensorView> in, const MutableTensorView& out) {
    std::copy_n(static_cast<const float*>(in[0].data), out.extents[0], static_cast<float*>(out.data));
  });
}

}  // namespace

TEST_CASE("grad takes a seed, any tensor as x, and gives zeros for one that y does not use") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor unused = given(graph, {5, 6, 7});
  const GraphTensor h = x * 3;
  const GraphTensor y = square(h);
  const Tensors gradients = grad(y, {x, h, y, unused, x}, given(graph, {1, -2}));
  CHECK(evaluated(gradients[0]) == floats({18, -72}));
  CHECK(evaluated(gradients[1]) == floats({6, -24}));
  CHECK(evaluated(gradients[2]) == floats({1, -2}));
  CHECK(evaluated(gradients[3]) == floats({0, 0, 0}));
  CHECK(evaluated(gradients[4]) == floats({18, -72}));
  CHECK(evaluated(grad(h, y)) == floats({0, 0}));
  CHECK(grad(y, {}).empty());
}

TEST_CASE("gradients of any order are ordinary tensors") {
  Graph graph;
  const GraphTensor x = given(graph, {2, -1});
  GraphTensor y = pow(x, 4);
  for (const Tensor& expected :
       {floats({32, -4}), floats({48, 12}), floats({48, -24}), floats({24, 24}), floats({0, -0.0})}) {
    y = grad(y, x);
    CHECK(evaluated(abs(y - graph.constant(expected))) == floats({0, 0}));
  }
}

TEST_CASE("a divisor's gradient does not need its square to be in range") {
  Graph graph;
  const GraphTensor x = given(graph, {0x1p100, 0x1p-100});
  const GraphTensor seed = given(graph, {0x1p100, 0x1p-100});
  CHECK(evaluated(grad(1 / x, x, seed)) == floats({-0x1p-100, -0x1p100}));
}

TEST_CASE("a request that makes no sense is refused at its line") {
  Graph graph;
  Graph other;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor whole = cast(x, DType::i32);
  CHECK_ERROR(grad(whole, x), type_mismatch, "only floats have gradients: i32[2] (" + HERE);
  CHECK_ERROR(grad(x, whole), type_mismatch, "only floats have gradients");
  CHECK_ERROR(whole.requires_grad(true), type_mismatch, "only floats have gradients");
  CHECK_ERROR(whole.backward(), type_mismatch, "only floats have gradients");
  CHECK_ERROR(grad(x, x, given(graph, {1, 2, 3})), shape_mismatch, HERE);
  CHECK_ERROR(grad(x, x, cast(x, DType::f64)), type_mismatch, "must have its tensor's dtype");
  CHECK_ERROR(grad(x, given(other, {1})), invalid_argument, "different graphs");
  CHECK_ERROR(x.backward(), invalid_argument, "nothing that requires a gradient");
  CHECK_ERROR(x.grad(), invalid_argument, "not a leaf");
  CHECK_ERROR(x.requires_grad(true).grad(), invalid_argument, "no backward has reached it");
  CHECK_ERROR(graph.parameter("p", Tensor(DType::i32, {1})), type_mismatch, "only floats have gradients");
}

TEST_CASE("ties share a gradient, a ReLU passes none at 0, and integers pass none") {
  Graph graph;
  const GraphTensor x = given(graph, {0, 2, 2, -1});
  CHECK(evaluated(grad(max(x), x)) == floats({0, 0.5, 0.5, 0}));
  CHECK(evaluated(grad(minimum(x, 2), x)) == floats({1, 0.5, 0.5, 1}));
  CHECK(evaluated(grad(relu(x), x)) == floats({0, 1, 1, 0}));
  CHECK(evaluated(grad(abs(x), x)) == floats({0, 1, 1, -1}));
  CHECK(evaluated(grad(cast(cast(x, DType::i32), DType::f32) + x, x)) == floats({1, 1, 1, 1}));
}

TEST_CASE("detach and a no-grad scope stop gradients, and keep values") {
  Graph graph;
  const GraphTensor x = given(graph, {2, 3}).requires_grad(true);
  CHECK(evaluated(grad(x * x.detach(), x)) == floats({2, 3}));
  std::optional<GraphTensor> quiet;
  {
    const NoGrad outer(graph);
    {
      const NoGrad inner(graph);
    }
    quiet = square(x) + mean(x) + false_square()({x});
  }
  CHECK(evaluated(*quiet) == floats({10.5, 20.5}));
  CHECK(evaluated(grad(*quiet * x, x)) == floats({10.5, 20.5}));
  CHECK(x.requires_grad());
  CHECK((x + 1).requires_grad());
  CHECK_FALSE(quiet->requires_grad());
  CHECK_FALSE(x.detach().requires_grad());
  CHECK_FALSE((x < 1).requires_grad());
  CHECK_FALSE((x.requires_grad(false) + 1).requires_grad());
}

TEST_CASE("backward reaches only the leaves that it depends on") {
  Graph graph;
  const GraphTensor used = graph.parameter("used", floats({1, 2}));
  const GraphTensor frozen = graph.parameter("frozen", floats({3, 4})).requires_grad(false);
  const GraphTensor idle = graph.parameter("idle", floats({5, 6}));
  const GraphTensor inner = (used * frozen).requires_grad(true);
  square(inner).backward();
  graph.execute();
  CHECK(used.grad().value() == floats({18, 64}));
  CHECK(graph.state().get("used.grad") == floats({18, 64}));
  CHECK(inner.grad().value() == floats({6, 16}));
  CHECK_FALSE(frozen.has_grad());
  CHECK_FALSE(idle.has_grad());
  idle.clear_grad();
}

TEST_CASE("a custom function's backward replaces the derivative, for each use and each sweep") {
  Graph graph;
  const GraphTensor x = given(graph, {2, 3});
  const GraphTensor y = false_square()({false_square()({x})});
  CHECK(evaluated(y) == floats({16, 81}));
  CHECK(evaluated(grad(y, x)) == floats({100, 100}));
  CHECK(evaluated(grad(y * 2 + x, x)) == floats({201, 201}));
}

TEST_CASE("a custom backward may skip inputs, and may find its answer with grad") {
  Graph graph;
  const GraphTensor x = given(graph, {2, 3});
  const GraphTensor scale = given(graph, {5, 7});
  const auto formula = [](const Tensors& in) { return cube(in[0]) * in[1] * cast(in[2], DType::f32); };
  const CustomFunction recomputed{formula, [&](const BackwardCall& call) {
                                    return InputGradients{
                                        grad(formula(call.inputs), call.inputs[0], call.gradient), {}, {}};
                                  }};
  const GraphTensor y = recomputed({x, scale, graph.scalar(2, DType::i32)});
  const Tensors gradients = grad(y * 3, {x, scale});
  CHECK(evaluated(gradients[0]) == floats({360, 1134}));
  CHECK(evaluated(gradients[1]) == floats({0, 0}));
  CHECK(evaluated(grad(gradients[0], x)) == floats({360, 756}));
}

TEST_CASE("a custom backward that does not fit is refused") {
  Graph graph;
  const GraphTensor x = given(graph, {2, 3});
  const auto with = [&](const std::function<InputGradients(const BackwardCall&)>& backward) {
    return CustomFunction{false_square().forward, backward}({x});
  };
  CHECK_ERROR(with({}), invalid_argument, "needs a forward and a backward");
  CHECK_ERROR(with([](const BackwardCall&) { return InputGradients{}; }), invalid_argument,
              "0 gradients for 1 inputs");
  CHECK_ERROR(with([](const BackwardCall& call) { return InputGradients{sum(call.gradient)}; }),
              shape_mismatch, "must have its tensor's shape");
  with([](const BackwardCall& call) { return InputGradients{call.gradient.retrieve()}; });
  CHECK_ERROR(graph.execute(), invalid_argument, "Use a hook to see it");
}

TEST_CASE("a host call has a gradient only inside a custom function") {
  Graph graph;
  const GraphTensor x = given(graph, {2, 3});
  const CustomFunction wrapped{
      [](const Tensors& in) { return opaque_copy(in[0]); },
      [](const BackwardCall& call) { return InputGradients{opaque_copy(call.gradient)}; }};
  CHECK(evaluated(grad(square(wrapped({x})), x)) == floats({4, 6}));
  CHECK(evaluated(grad(x * opaque_copy(x.detach()), x)) == floats({2, 3}));
  grad(opaque_copy(x), x).retrieve();
  CHECK_ERROR(graph.execute(), unsupported, "has no gradient");
}

TEST_CASE("hooks run once for each gradient, later tensors' first and then in order of registration") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor h = x * 2;
  const GraphTensor aside = x + 1;
  const GraphTensor y = h * h + h;
  std::string calls;
  const auto note = [&](const GraphTensor& tensor, char mark) {
    return tensor.register_hook([&calls, mark](const GraphTensor&) {
      calls += mark;
      return Replacement{};
    });
  };
  note(x, 'x');
  const HookHandle first = note(h, '1');
  note(aside, 'a');
  note(y, 'y');
  note(h, '2');
  CHECK(evaluated(grad(y, x)) == floats({10, 18}));
  graph.execute();
  CHECK(std::exchange(calls, "") == "y12x");
  grad(y, h);
  CHECK(std::exchange(calls, "") == "y12");
  first.remove();
  first.remove();
  grad(y, x);
  CHECK(calls == "y2x");
}

TEST_CASE("a hook sees the whole gradient, and what it returns goes on") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2}).requires_grad(true);
  const GraphTensor h = x * 2;
  const GraphTensor y = h * h + h + x;
  Tensors seen;
  const HookHandle scaling = h.register_hook([&](const GraphTensor& g) { return seen.emplace_back(g) * 10; });
  h.register_hook([&](const GraphTensor& g) { return seen.emplace_back(g) + 1; });
  y.backward();
  CHECK(evaluated(seen.at(0)) == floats({5, 9}));
  CHECK(x.grad().value() == floats({103, 183}));
  CHECK(evaluated(seen.at(1)) == floats({50, 90}));
  CHECK(evaluated(grad(y, h)) == floats({51, 91}));
  scaling.remove();
  CHECK(evaluated(grad(y, x)) == floats({13, 21}));
}

TEST_CASE("a hook may change its gradient in place, and is differentiated like any op") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor y = cube(x);
  const HookHandle hook = x.register_hook([](const GraphTensor& g) {
    square_(g);
    return Replacement{};
  });
  const GraphTensor first = grad(y, x);
  hook.remove();
  CHECK(evaluated(first) == floats({9, 144}));
  CHECK(evaluated(grad(first, x)) == floats({36, 288}));
}

TEST_CASE("a hook that does not fit is refused, and its handle outlives the graph") {
  HookHandle handle;
  {
    Graph graph;
    const GraphTensor x = given(graph, {1, 2});
    CHECK_ERROR(x.register_hook({}), invalid_argument, "the hook is empty");
    handle = x.register_hook([x](const GraphTensor& g) { return sum(g * x); });
    CHECK_ERROR(grad(x, x), shape_mismatch, "must have its tensor's shape");
  }
  handle.remove();
}

TEST_CASE("requests survive graph text, and text that misuses them is refused") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  x.register_hook([](const GraphTensor& g) { return g + 1; });
  grad(false_square()({x}) * x.detach(), x).retrieve();
  Graph parsed(text::parse(text::print(graph.ir())));
  parsed.inputs().front().set({1, 2});
  parsed.execute();
  CHECK(parsed.outputs().front().value() == floats({11, 21}));

  const auto expand = [](const std::string& statements) {
    gradient::differentiate(text::parse("x = input f32[2]; y = exp x; " + statements + "; return g"));
  };
  CHECK_ERROR(expand("g = gradient y x"), invalid_argument, "must be a backward");
  CHECK_ERROR(expand("g = custom_gradient y"), invalid_argument, "must be an upstream");
  CHECK_ERROR(expand("s = backward y x; a = gradient s x; t = replace_gradient s y a; g = gradient t x"),
              invalid_argument, "after it has been passed on");
}

TEST_CASE("a chain of 20,000 nodes has a gradient") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  GraphTensor y = x;
  for (int i = 0; i < 10'000; ++i) y = x - -y;
  CHECK(evaluated(grad(y, x)) == floats({10'001, 10'001}));
}
