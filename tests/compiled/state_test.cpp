// State from run to run: uncompiled, after the passes, and in generated code.
#include "sinter/codegen/compile.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

// Even, and longer than the widest vector, with a tail.
constexpr std::int64_t length = 70;

Tensor pairs(double first, double second, std::int64_t count = length) {
  return repeated(tensor_of(DType::f32, {2}, {first, second}), {count});
}

Tensor index(std::int64_t value) { return Tensor::of<std::int64_t>({}, {value}); }

// Calls `scenario` with a new graph in each way, and with the function that compiles it so.
void in_each_way(const std::function<void(Graph& graph, const std::function<void()>& compile)>& scenario) {
  for (const std::optional<Way>& way : graph_ways()) {
    INFO((way ? to_string(*way) : "uncompiled"));
    Graph graph;
    scenario(graph, [&] { compile_in(graph, way); });
  }
}

TEST_CASE("gradients add up over backward calls and runs, until they are cleared") {
  in_each_way([](Graph& graph, const auto& compile) {
    const GraphTensor w = graph.parameter("w", pairs(1, 2));
    const GraphTensor x = graph.input("x", {graph.dim("n")}).requires_grad(true);
    const GraphTensor loss = sum(square(w)) * sum(x);
    loss.backward();
    (w * 10).backward(graph.constant(pairs(1, -1)));
    sum(x).backward();
    x.grad().retrieve();
    compile();
    CHECK(w.grad().value() == pairs(0, 0));
    x.set({1, 2});
    graph.execute();
    CHECK(w.grad().value() == pairs(16, 2));
    x.set({1, 1, 1, 1});
    graph.execute();
    CHECK(w.grad().value() == pairs(34, 8));
    CHECK(x.grad().value() == pairs(176, 176, 4));
    w.clear_grad();
    CHECK(w.grad().value() == pairs(0, 0));
    w.set(pairs(0, 1));
    graph.execute();
    CHECK(w.grad().value() == pairs(10, -2));
  });
}

TEST_CASE("every read of state sees the value from before the run") {
  in_each_way([](Graph& graph, const auto& compile) {
    const auto state = [&](double first, double second) { return graph.state("", pairs(first, second)); };
    const GraphTensor a = state(1, 2);
    const GraphTensor b = state(3, 4);
    a.update(b);
    b.update(a);
    const GraphTensor mirrored = state(5, 6);
    mirrored.update(flip(mirrored, 0));
    const GraphTensor centred = state(1, 3);
    centred.update(centred - mean(centred) + 1);
    const GraphTensor kept = state(7, 8);
    kept.update(kept);

    const GraphTensor counter = state(0, 10);
    const GraphTensor twin = state(0, 0);
    const GraphTensor next = (counter + 1).retrieve();
    counter.update(next);
    twin.update(next);
    const GraphTensor late = (flip(counter, 0) + sum(next)).retrieve();
    counter.retrieve("old");

    const GraphTensor matrix = graph.state("matrix", tensor_of(DType::f32, {2, 2}, {1, 1, 0, 1}));
    matrix.update(matmul(transpose(matrix), matrix));
    compile();

    graph.execute();
    const Tensor after_one = a.value();
    CHECK(b.value() == pairs(1, 2));
    CHECK(mirrored.value() == pairs(6, 5));
    CHECK(late.value() == pairs(430, 420));
    graph.execute();
    CHECK(after_one == pairs(3, 4));
    CHECK(a.value() == pairs(1, 2));
    CHECK(b.value() == pairs(3, 4));
    CHECK(mirrored.value() == pairs(5, 6));
    CHECK(centred.value() == pairs(0, 2));
    CHECK(kept.value() == pairs(7, 8));
    for (const GraphTensor& each : {counter, twin, next}) CHECK(each.value() == pairs(2, 12));
    CHECK(late.value() == pairs(501, 491));
    CHECK(matrix.value() == tensor_of(DType::f32, {2, 2}, {2, 3, 3, 5}));
  });
}

TEST_CASE("state that was folded in is never stale") {
  in_each_way([](Graph& graph, const auto& compile) {
    const GraphTensor w = graph.state("w", pairs(1, 2));
    const GraphTensor y = (graph.input("x", {length}).set(pairs(1, 1)) + w * 2).retrieve();
    compile();
    graph.execute();
    CHECK(y.value() == pairs(3, 5));
    w.set(pairs(3, 4));
    graph.execute();
    CHECK(y.value() == pairs(7, 9));
    graph.state().set("w", pairs(5, 6));
    graph.execute();
    CHECK(y.value() == pairs(11, 13));
  });
}

TEST_CASE("a failed run leaves state as it was") {
  in_each_way([](Graph& graph, const auto& compile) {
    const GraphTensor early = graph.state("early", pairs(1, 2));
    const GraphTensor late = graph.state("late", pairs(0, 0));
    const GraphTensor i = graph.input("i", {}, DType::i64);
    early += 1;
    late += gather(early * sum(early), i);
    compile();
    i.set(index(length));
    CHECK_ERROR(graph.execute(), index_out_of_range, "gather");
    CHECK(early.value() == pairs(1, 2));
    CHECK(late.value() == pairs(0, 0));
    i.set(index(1));
    graph.execute();
    CHECK(early.value() == pairs(2, 3));
    CHECK(late.value() == pairs(525, 525));
  });
}

// Each run halves the distance from `w` to `x`, and returns the prediction `2 * w`.
GraphTensor build_trainer(Graph& graph) {
  const GraphTensor w = graph.parameter("w", pairs(0, 8));
  GraphTensor prediction = (w * 2).named("prediction");
  const GraphTensor slope = grad(square(w - graph.input("x", {length}).set(pairs(8, 0))), w);
  const NoGrad scope(graph);
  w -= slope * 0.25;
  return prediction;
}

TEST_CASE("an extracted graph follows the state that its trainer changes, and changes none") {
  for (const std::optional<Way>& way : graph_ways()) {
    INFO((way ? to_string(*way) : "uncompiled"));
    Graph graph;
    Graph evaluation = graph.extract({build_trainer(graph)});
    CHECK(evaluation.inputs().empty());
    compile_in(graph, way);
    compile_in(evaluation, way);
    for (const Tensor& expected : {pairs(0, 16), pairs(8, 8), pairs(12, 4)}) {
      evaluation.execute();
      evaluation.execute();
      CHECK(evaluation.find("prediction").value() == expected);
      graph.execute();
    }
  }
}

TEST_CASE("executables share a State, unless one has folded what the other changes") {
  Graph graph;
  const Graph evaluation = graph.extract({build_trainer(graph)});
  const Target target = native_target();
  const Executable training = compile(graph, {target});
  Context trainer = training.make_context({.state = graph.state()});
  Context loner = training.make_context();
  Context follower =
      compile(evaluation, {.target = target, .fold_state = false}).make_context({.state = graph.state()});
  const Executable folded = compile(evaluation, {target});
  Context stale = folded.make_context({.state = graph.state()});
  const std::vector<Tensor> none;
  const std::vector x = {pairs(8, 0)};
  CHECK(stale.run(none).at(0) == pairs(0, 16));
  trainer.run(x);
  CHECK(follower.run(none).at(0) == pairs(8, 8));
  trainer.run(x);
  loner.run(x);
  CHECK(follower.run(none).at(0) == pairs(12, 4));
  CHECK(graph.find("w").value() == pairs(6, 2));
  CHECK(loner.state().get("w") == pairs(4, 4));
  CHECK_ERROR(stale.run(none), invalid_argument, "state 'w' is not the one that was folded");
  CHECK(folded.make_context().run(none).at(0) == pairs(0, 16));

  const State misshapen;
  misshapen.set("w", pairs(1, 2, 4));
  CHECK_ERROR(training.make_context({.state = misshapen}), shape_mismatch, "'w'");
}

// Two dropout masks of one tensor in each of two runs, with `unused` more that are built first.
std::vector<Tensor> masks(int unused, const std::optional<Way>& way) {
  Graph graph;
  const GraphTensor x = graph.input("x", {length}).set(pairs(1, 2));
  const auto drop = [&] { return where(uniform(graph, x.shape()) < 0.5, 0, x); };
  for (int i = 0; i < unused; ++i) drop();
  const std::array outputs = {drop().retrieve(), drop().retrieve()};
  compile_in(graph, way);
  std::vector<Tensor> values;
  for (int run = 0; run < 2; ++run) {
    graph.execute();
    values.insert(values.end(), {outputs[0].value(), outputs[1].value()});
  }
  return values;
}

TEST_CASE("random draws are not merged, nor shifted by one that is not used") {
  const std::vector<Tensor> expected = masks(0, std::nullopt);
  for (const Tensor& mask : expected) CHECK(std::ranges::count(expected, mask) == 1);
  for (const std::optional<Way>& way : graph_ways()) {
    INFO((way ? to_string(*way) : "uncompiled"));
    CHECK(masks(1, way) == expected);
  }
}

TEST_CASE("the gradient of a chain of 20,000 nodes compiles") {
  Graph graph;
  const GraphTensor x = graph.input("x", {length}).set(pairs(1, -2));
  GraphTensor y = x * x;
  for (int i = 0; i < 10'000; ++i) y = flip(-y, 0);
  const GraphTensor slope = grad(y, x).retrieve();
  compile_in(graph, Way{native_target()});
  graph.execute();
  CHECK(slope.value() == pairs(2, -4));
}

}  // namespace
}  // namespace sinter::test
