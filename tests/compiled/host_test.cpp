// What stops a run for the host: taps, host calls and sizes that the run finds. Each case runs uncompiled and
// on the target, with passes on and off.
#include <cfenv>
#include <cmath>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/gradient.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/random.hpp"
#include "sinter/tests/support/ways.hpp"

namespace sinter::test {
namespace {

using Tensors = std::vector<Tensor>;
using Run = std::function<Tensors(const Tensors&)>;

Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }
Tensor integers(Extents extents, const std::vector<std::int64_t>& values) {
  return Tensor::of(std::move(extents), values);
}

Executable compile_here(const Graph& graph, bool passes = true) {
  PassOptions options{.verify = true};
  for (const passes::PassInfo& pass : passes::list_passes()) {
    if (!passes) options.disabled_passes.insert(pass.name);
  }
  return compile(graph, {.target = native_target(), .passes = options});
}

// Gives `check` each way of running the graph, and the state that it works on, which starts afresh.
void in_each_way(const Graph& graph, const std::function<void(const Run&, const State&)>& check) {
  {
    INFO("uncompiled");
    const State state = initial_state(graph.ir());
    check([&](const Tensors& inputs) { return reference::evaluate(graph.ir(), inputs, state); }, state);
  }
  for (const bool passes : {true, false}) {
    CAPTURE(passes);
    Context context = compile_here(graph, passes).make_context();
    check([&](const Tensors& inputs) { return context.run(inputs); }, context.state());
  }
}

// What taps have delivered.
struct Log {
  auto callback() {
    return [this](const Tensor& value) { seen.push_back(value); };
  }
  Tensors take() { return std::exchange(seen, {}); }

  Tensors seen;
};

void check_equal(const Tensors& actual, const Tensors& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i);
    CHECK(actual[i] == expected[i]);
  }
}

TEST_CASE("each tap fires once a run, in program order, whatever it is on") {
  Graph cx;
  Log log;
  const auto watch = [&](const GraphTensor& tensor) { return tap(tensor, log.callback()); };
  const GraphTensor x = cx.input("x", {cx.dim("n")});
  const GraphTensor early = x * 2;
  const GraphTensor late = watch(early + 1);
  watch(watch(early));
  watch(x);
  watch(cx.scalar(7));
  watch(cx.constant(floats({1, 2})) * 3);
  watch(cx.constant(floats({5, 5})));
  watch(flip(x, 0));
  watch(slice(early, 0, {0, 0}));
  watch(cast(cx.iota(2), DType::f16));
  watch(x > 1);
  sum(-watch(-late)).retrieve("y");

  in_each_way(cx, [&](const Run& run, const State&) {
    const Tensor halves = floats({0, 1}).cast(DType::f16);
    for (int repeat = 0; repeat < 3; ++repeat) {
      check_equal(run({floats({1, 2})}), {Tensor::scalar(DType::f32, 8)});
      check_equal(log.take(), {floats({3, 5}), floats({2, 4}), floats({2, 4}), floats({1, 2}),
                               Tensor::scalar(DType::f32, 7), floats({3, 6}), floats({5, 5}), floats({2, 1}),
                               floats({}), halves, floats({0, 1}).cast(DType::boolean), floats({-3, -5})});
    }
    run({floats({})});
    CHECK(log.take().size() == 12);
  });
}

TEST_CASE("taps see state before its update, and gradients, and one that throws changes nothing") {
  Graph cx;
  Log log;
  bool throws = false;
  const GraphTensor w = cx.parameter("w", floats({1, 2}));
  const GraphTensor h = w * cx.input("x", {2});
  h.register_hook([&](const GraphTensor& gradient) { return tap(gradient, log.callback()); });
  w.update(w - grad(sum(h * h), {w}).front());
  tap(w, log.callback());
  tap(w.updated(), [&](const Tensor& value) {
    if (throws) throw std::domain_error("from the tap");
    log.seen.push_back(value);
  });

  in_each_way(cx, [&](const Run& run, const State& state) {
    CHECK(run({floats({1, 2})}).empty());
    check_equal(log.take(), {floats({2, 8}), floats({1, 2}), floats({-1, -14})});
    throws = true;
    CHECK_THROWS_AS(run({floats({1, 2})}), std::domain_error);
    throws = false;
    log.take();
    CHECK(state.get("w") == floats({-1, -14}));
    run({floats({1, 0})});
    check_equal(log.take(), {floats({-2, -0.0F}), floats({-1, -14}), floats({1, -14})});
    CHECK(state.get("w") == floats({1, -14}));
  });
}

// Adds every element but the first of `a` to the first of `b`, counting on a zeroed result.
void add_tail(std::span<const TensorView> operands, const MutableTensorView& result) {
  const auto* a = static_cast<const float*>(operands[0].data);
  const float b = *static_cast<const float*>(operands[1].data);
  for (std::int64_t i = 1; i < result.extents[0]; ++i) static_cast<float*>(result.data)[i] += a[i] + b;
}

TEST_CASE("a host call's result feeds kernels, outputs, updates and gradients") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("n")});
  const GraphTensor total = cx.state("total", floats({1, 1}));
  const GraphTensor first = host_call({x * 2, cx.scalar(10)}, x.type(), add_tail).retrieve("first");
  (host_call({first, sum(x)}, x.type(), add_tail) + x).retrieve("second");
  total.update(host_call({total, sum(x)}, total.type(), add_tail));
  host_call({x}, x.type(), [](auto, auto) { FAIL("nothing uses this result"); });
  const CustomFunction opaque{
      .forward = [&](const auto& inputs) { return host_call({inputs[0], cx.scalar(0)}, x.type(), add_tail); },
      .backward =
          [&](const auto& step) {
            return InputGradients{host_call({step.gradient, cx.scalar(0)}, x.type(), add_tail)};
          }};
  grad(sum(opaque({x}) * 3), {x}).front().retrieve("gradient");

  in_each_way(cx, [&](const Run& run, const State& state) {
    check_equal(run({floats({1, 2, 3})}), {floats({0, 14, 16}), floats({1, 22, 25}), floats({0, 3, 3})});
    check_equal(run({floats({1, 1})}), {floats({0, 12}), floats({1, 15}), floats({0, 3})});
    check_equal(run({floats({})}), {floats({}), floats({}), floats({})});
    CHECK(state.get("total") == floats({0, 9}));
  });
}

TEST_CASE("a callback runs in the caller's floating-point mode, and never after a bad index") {
  Graph cx;
  std::vector<bool> rounded_up;
  const GraphTensor x = cx.input("x", {1});
  const GraphTensor picked = gather(x, cx.input("i", {1}, DType::i64));
  tap(picked, [&](const Tensor& value) { rounded_up.push_back(value.data()[0] + 1e-10F > 1); });
  (picked + 1e-10).retrieve("y");
  Context context = compile_here(cx).make_context();
  CHECK_ERROR(context.run(Tensors{floats({1}), integers({1}, {5})}), index_out_of_range, "index 5");
  context.run(Tensors{floats({1}), integers({1}, {0})});
  std::fesetround(FE_UPWARD);
  context.run(Tensors{floats({1}), integers({1}, {0})});
  std::fesetround(FE_TONEAREST);
  CHECK(rounded_up == std::vector{false, true});
}

TEST_CASE("a callback is refused its own context and state, and its errors arrive unchanged") {
  Graph cx;
  std::function<void()> action;
  const GraphTensor count = cx.state("count", floats({0}));
  count.update(tap(count, [&](const Tensor&) { action(); }) + 1);
  Context context = compile_here(cx).make_context();
  const State state = context.state();
  action = [&] { context.run(Tensors{}); };
  CHECK_ERROR(context.run(Tensors{}), invalid_argument, "cannot use the Context that calls it");
  action = [&] { state.get("count"); };
  CHECK_ERROR(context.run(Tensors{}), invalid_argument, "cannot use the state");
  action = [] { throw Error(ErrorCode::io, "mine"); };
  CHECK_THROWS_WITH(context.run(Tensors{}), "mine");
  CHECK_THROWS_WITH(cx.execute(), "mine");
  action = [] {};
  context.run(Tensors{});
  CHECK(state.get("count") == floats({1}));

  CHECK_ERROR(tap(count, {}), invalid_argument, "tap: the callback is empty");
  CHECK_ERROR(host_call({count}, count.type(), {}), invalid_argument, "host_call: the function is empty");
  CHECK_ERROR(host_call({}, count.type(), add_tail), invalid_argument, "at least one operand");
}

TEST_CASE("graph text keeps a tap's place, but not a host call's function") {
  Graph cx;
  const GraphTensor x = cx.input("x", {2});
  (tap(x * 2, [](const Tensor&) { FAIL("the text cannot hold this"); }) + 1).retrieve("y");
  in_each_way(Graph(text::parse(text::print(cx.ir()))),
              [](const Run& run, const State&) { check_equal(run({floats({1, 2})}), {floats({3, 5})}); });
  host_call({x, x}, x.type(), add_tail).retrieve("z");
  in_each_way(Graph(text::parse(text::print(cx.ir()))), [](const Run& run, const State&) {
    CHECK_ERROR(run({floats({1, 2})}), unsupported, "graph text does not hold the function");
  });
}

TEST_CASE("nonzero gives NumPy's argwhere") {
  Graph cx;
  nonzero(cx.input("x", {cx.dim("a"), 2, cx.dim("b")})).retrieve("indices");
  nonzero(cx.input("scalar", {}, DType::i8)).retrieve("none");
  in_each_way(cx, [](const Run& run, const State&) {
    const Tensor one = Tensor::scalar(DType::i8, -1);
    const Tensor zero(DType::i8, {});
    const Tensor x = floats({0, 3, -0.0F, 0, NAN, 0, 0, -INFINITY}).reshape({2, 2, 2});
    check_equal(run({x, one}), {integers({3, 3}, {0, 0, 1, 1, 0, 0, 1, 1, 1}), integers({1, 0}, {})});
    check_equal(run({Tensor(DType::f32, {2, 2, 2}), zero}), {integers({0, 3}, {}), integers({0, 0}, {})});
    check_equal(run({Tensor(DType::f32, {3, 2, 0}), zero}), {integers({0, 3}, {}), integers({0, 0}, {})});
    CHECK(run({floats({1, 1}).reshape({1, 2, 1}), one}).front() == integers({2, 3}, {0, 0, 0, 0, 1, 0}));

    Tensor large(DType::f32, {37, 2, 101});
    std::vector<std::int64_t> expected;
    for (std::int64_t i = 0; i < large.size(); i += 1 + i % 7) {
      large.mutable_data()[i] = 1;
      expected.insert(expected.end(), {i / 202, i / 101 % 2, i % 101});
    }
    CHECK(run({large, one}).front() == integers({std::ssize(expected) / 3, 3}, expected));
  });
}

TEST_CASE("later ops and gradients use what nonzero has found") {
  Graph cx;
  Log log;
  const GraphTensor x = cx.input("x", {cx.dim("n")});
  const GraphTensor order = argsort(x, 0, true);
  const GraphTensor positive = tap(gather(x, squeeze(nonzero(x > 0), 1)), log.callback());
  sum(positive).retrieve("sum");
  grad(sum(positive * positive), {x}).front().retrieve("gradient");
  matmul(unsqueeze(positive, 1), unsqueeze(positive, 0)).retrieve("outer");
  gather(positive, squeeze(nonzero(positive > 2), 1)).retrieve("large");
  // It is largest where the count is least, and is kept in the arena.
  const GraphTensor rest = slice(x, 0, {positive.dim(0)}) + 1;
  (rest + flip(rest, 0)).retrieve("rest");
  slice(order, 0, {0, positive.dim(0)}).retrieve("best");

  in_each_way(cx, [&](const Run& run, const State&) {
    for (int repeat = 0; repeat < 2; ++repeat) {
      check_equal(run({floats({-1, 2, 0, 3})}),
                  {Tensor::scalar(DType::f32, 5), floats({0, 4, 0, 6}), floats({4, 6, 6, 9}).reshape({2, 2}),
                   floats({3}), floats({5, 5}), integers({2}, {3, 1})});
      check_equal(run({floats({-1, -2, 0, -3})}), {Tensor(), floats({0, 0, 0, 0}), Tensor(DType::f32, {0, 0}),
                                                   floats({}), floats({-2, 0, 0, -2}), integers({0}, {})});
      check_equal(log.take(), {floats({2, 3}), floats({})});
    }
  });
}

TEST_CASE("every family of kernel takes a found size") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("n"), 8});
  const GraphTensor keep = cx.input("keep", {x.dim(0)}, DType::boolean);
  const GraphTensor rows = gather(x, squeeze(nonzero(keep), 1));
  const GraphTensor image = unsqueeze(transpose(rows), 0);
  const GraphTensor filter = reshape(arange(cx, 0, 1.5, 1.0 / 32), {2, 8, 3});
  for (const GraphTensor& result :
       {softmax(rows, 0), cumsum(rows, 0), sort(rows, 0), matmul(transpose(rows), rows),
        attention(rows, rows, rows), conv(pad(image, {{2, 1}}), filter)}) {
    result.retrieve();
  }

  Context context = compile_here(cx).make_context();
  Random random(1);
  for (const int count : {1, 300, 0, 37}) {
    CAPTURE(count);
    Tensor flags(DType::boolean, {300});
    std::ranges::fill(flags.mutable_data<bool>().last(count), true);
    const Tensors inputs = {random.tensor(DType::f32, {300, 8}), flags};
    const Tensors expected = reference::evaluate(cx.ir(), inputs);
    const Tensors actual = context.run(inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(i);
      REQUIRE(actual[i].extents() == expected[i].extents());
      CHECK(std::ranges::equal(actual[i].data(), expected[i].data(), [](float a, float b) {
        return std::abs(a - b) <= 1e-3F * (1 + std::abs(b));
      }));
    }
  }
}

// The entries of `x` that `count` keeps, under the symbol `k`.
constexpr std::string_view kept = "x = input f32[n]; count = input i64[]; kept = truncate x count size=k\n";

Graph after_truncate(std::string_view rest) {
  return Graph(text::parse(std::string(kept) + std::string(rest)));
}
Tensors keeping(std::int64_t count) { return {floats({1, 2, 3, 4}), integers({}, {count})}; }

TEST_CASE("a node that only mentions a found size waits for it") {
  // The last sum shares all that it reads with the first, which fusion would otherwise join it to.
  const ir::Graph graph = text::parse(R"(
    x = input f32[n]; count = input i64[]
    before = add x 1
    kept = truncate x count size=k
    size = dim_value of=k; scale = cast size to=f32
    after = add x scale
    steps = iota length=k
    unused = mul kept 1; dead = truncate unused count size=j
    return before, after, steps)");
  const Tensors expected = {floats({2, 3, 4, 5}), floats({4, 5, 6, 7}), integers({3}, {0, 1, 2})};
  in_each_way(Graph(graph), [&](const Run& run, const State&) { check_equal(run(keeping(3)), expected); });
  CHECK(prune(graph).signature().found_sizes.size() == 1);

  const ir::Graph part = subgraph(graph, graph.outputs(ir::Output::Role::result).last(1));
  check_equal(reference::evaluate(part, keeping(3)), {expected.back()});
  for (const bool canonical : {false, true}) {
    const ir::Graph reread = text::parse(text::print(graph, {.canonical = canonical}));
    check_equal(reference::evaluate(reread, keeping(3)), expected);
  }
}

TEST_CASE("a found size is checked, and so is what the graph requires of it") {
  const Graph graph = after_truncate(R"(
    total = state f32[2] [0,0]; next = add total kept; update total = next
    y = mul x 2; return y)");
  in_each_way(graph, [](const Run& run, const State& state) {
    CHECK_ERROR(run(keeping(5)), index_out_of_range, "cannot keep 5 of 4 entries");
    CHECK_ERROR(run(keeping(-1)), index_out_of_range, "cannot keep -1 of 4 entries");
    CHECK_ERROR(run(keeping(3)), shape_mismatch, "k = 3");
    check_equal(run(keeping(2)), {floats({2, 4, 6, 8})});
    CHECK(state.get("total") == floats({1, 2}));
  });
  in_each_way(Graph(text::parse("dim k 1..\n" + std::string(kept) + "require k <= 2; return x")),
              [](const Run& run, const State&) {
                CHECK_ERROR(run(keeping(0)), shape_mismatch, "'k' is 0, but must be at least 1");
                CHECK_ERROR(run(keeping(3)), shape_mismatch, "the graph needs k <= 2");
              });
}

TEST_CASE("a size is found once, before its uses, and is no input's") {
  CHECK_THROWS_WITH(after_truncate("again = truncate x count size=k; return again"),
                    doctest::Contains("cannot define the size 'k'"));
  CHECK_THROWS_WITH(after_truncate("again = truncate x count size=n; return again"),
                    doctest::Contains("which input 'x' already has"));
  CHECK_THROWS_WITH(text::parse("steps = iota length=k\n" + std::string(kept) + "return steps"),
                    doctest::Contains("uses the size 'k' before truncate"));
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("nonzero_0")});
  const Dim count = nonzero(x).dim(0);
  CHECK(count != x.dim(0));
  CHECK_ERROR(cx.input("y", {2 * count}), invalid_argument, "finds during a run");
}

TEST_CASE("a caller's buffers have the upper bound, and the context tells the real shapes") {
  const Executable executable = compile_here(after_truncate("y = mul kept 2; return y"));
  CHECK(executable.output_shapes(std::vector<Extents>{{4}, {}}) == std::vector<Extents>{{4}});
  Context context = executable.make_context();
  CHECK_ERROR(context.output_shapes(), invalid_argument, "no run");
  context.reserve(std::vector<Extents>{{4}, {}});
  const std::int64_t reserved = context.arena_bytes();
  const auto run = [&](std::int64_t count, Tensor& output) {
    const Tensors inputs = keeping(count);
    context.run(std::array{inputs[0].view(), inputs[1].view()}, std::array{output.mutable_view()});
  };
  Tensor output = floats({9, 9, 9, 9});
  run(2, output);
  CHECK(context.output_shapes() == std::vector<Extents>{{2}});
  CHECK(output == floats({2, 4, 9, 9}));
  context.set_profiling(true);
  run(4, output);
  CHECK(output == floats({2, 4, 6, 8}));
  CHECK(context.profile().front().flops == 4);
  CHECK(context.arena_bytes() == reserved);
  Tensor exact(DType::f32, {2});
  CHECK_ERROR(run(2, exact), shape_mismatch, "is up to f32[4] in this run, but its buffer is f32[2]");
  CHECK_ERROR(context.output_shapes(), invalid_argument, "the last one failed");
}

}  // namespace
}  // namespace sinter::test
