// Building, running, compiling and extending a Graph; and the IR beneath it.
#include "sinter/graph/compiler.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

namespace {

using Floats = std::vector<float>;

// A user's pass, whose effect shows in the results.
struct AddBecomesMul {
  static void apply(Compilation& compilation) {
    compilation.graph = ir::transform(compilation.graph, [](ir::Graph& target, ir::Node node) {
      if (node.is(ir::Function::add)) node.op = ir::Elementwise{ir::Function::mul};
      return target.add(std::move(node));
    });
  }
};

// A user's back end, which counts its runs.
struct CountingBackEnd {
  struct Runner : Executor {
    Runner(ir::Graph source, int* counter) : graph(std::move(source)), runs(counter) {}
    std::vector<Tensor> execute(std::span<const Tensor> inputs) override {
      ++*runs;
      return reference::evaluate(graph, inputs);
    }
    ir::Graph graph;
    int* runs;
  };

  void apply(Compilation& compilation) const {
    compilation.executor = std::make_unique<Runner>(compilation.graph, runs);
  }
  int* runs;
};

struct DropsEverything {
  static void apply(Compilation& compilation) { compilation.graph = {}; }
};

std::string here(Location location = Location::current()) {
  return "(graph_test.cpp:" + std::to_string(location.line()) + ")";
}

std::string canonical(const ir::Graph& graph) { return text::print(graph, {.canonical = true}); }

}  // namespace

TEST_CASE("a graph computes only when it is executed, at each run's sizes") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("batch"), 3});
  const GraphTensor y = (sum(relu(x * 2 - 3), -1) + cx.dim_value(x.dim(0), DType::f32)).retrieve("y");
  CHECK_ERROR(y.value(), invalid_argument, "Call Graph::execute first");
  CHECK_ERROR(cx.execute(), invalid_argument, "input 'x' has no value");
  x.set({{1, 2, 3}});
  cx.execute();
  CHECK(y.data() == Floats{5});
  CHECK_ERROR(x.value(), invalid_argument, "Call retrieve on it");
  x.set({{1, 2, 3}, {0, 0, 5}});
  cx.execute();
  CHECK(y.data() == Floats{6, 9});
  x.set(Tensor(DType::f32, {0, 3}));
  cx.execute();
  CHECK(y.data().empty());
}

TEST_CASE("an error cites the caller's line and both shapes, and leaves the graph usable") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("batch"), 4});
  const GraphTensor w = cx.input("w", {2, 4});
  CHECK_ERROR(matmul(x, w), shape_mismatch, "f32[batch,4] and f32[2,4] " + here() + ". Transpose");
  CHECK_ERROR(x + transpose(w), shape_mismatch, here());
  CHECK_ERROR(x > transpose(w), shape_mismatch, here());
  CHECK_ERROR(layer_norm(x, {.weight = transpose(w)}), shape_mismatch, here());
  CHECK_ERROR(mean(x, 2), invalid_argument, here());
  CHECK_ERROR(Graph().scalar(1) + x, invalid_argument, "different graphs " + here());
  CHECK(cx.ir().requirements().empty());
  CHECK(matmul(x, transpose(w)).shape() == Shape{cx.dim("batch"), 2});
}

TEST_CASE("sizes that may differ are checked at each run, and a failed run leaves no result") {
  Graph cx;
  const GraphTensor a = cx.input("a", {cx.dim("n")}).set({1, 2});
  const GraphTensor b = cx.input("b", {cx.dim("m")}).set({3, 4});
  const auto [y, place] = std::pair{(a + b).retrieve(), here()};
  cx.execute();
  CHECK(y.data() == Floats{4, 6});
  b.set({3});
  CHECK_ERROR(cx.execute(), shape_mismatch, "needs n == m, which is false with n = 2, m = 1");
  CHECK_ERROR(cx.execute(), shape_mismatch, place);
  CHECK_ERROR(y.value(), invalid_argument, "has no value");
}

TEST_CASE("set takes only what the input can hold") {
  Graph cx;
  const GraphTensor x = cx.input("x", {2, 2}, DType::u8).set({1, 2, 3, 4}).retrieve();
  CHECK_ERROR(x.set({1, 2, 3}), shape_mismatch, "'x' must be u8[2,2], but the value is u8[3]");
  CHECK_ERROR(x.set({{1, 2}, {3}}), shape_mismatch, "the rows have 2 and 1 values");
  CHECK_ERROR(x.set({1, 2, 3, 256}), type_mismatch, "cannot hold 256");
  CHECK_ERROR(x.set(Tensor(DType::f32, {2, 2})), type_mismatch, "the value is f32[2,2]");
  CHECK_ERROR(cx.input("y", {}, DType::i64).set({0}).set({0x1p63}), type_mismatch, "cannot hold");
  CHECK_ERROR(cx.scalar(1).set({2}), invalid_argument, "is not an input");
  cx.execute();
  CHECK(x.value() == Tensor::of<std::uint8_t>({2, 2}, {1, 2, 3, 4}));
}

TEST_CASE("names find tensors, and do not clash") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("n", {1, 4})});
  sum(x).named("total").retrieve("y").retrieve("y").retrieve();
  CHECK(cx.outputs().size() == 1);
  CHECK(cx.find("x").rank() == 1);
  CHECK(cx.find("y").rank() == 0);
  CHECK(cx.find("total").rank() == 0);
  CHECK(cx.dim("n").bounds() == Interval{1, 4});
  CHECK_ERROR(cx.find("z"), invalid_argument, "no tensor named 'z'");
  CHECK_ERROR(cx.input("x", {}), invalid_argument, "already an input 'x'");
  CHECK_ERROR(cx.input("", {}), invalid_argument, "needs a name");
  CHECK_ERROR(x.retrieve("y"), invalid_argument, "already an output 'y'");
  CHECK_ERROR(cx.dim("n", {1, 5}), invalid_argument, "other bounds");
}

TEST_CASE("a default output name avoids those that are taken") {
  Graph cx;
  cx.scalar(1).retrieve("output_1");
  cx.scalar(2).retrieve();
  CHECK(cx.ir().outputs().back().name == "output_2");
}

TEST_CASE("a user's own compiler objects apply in order") {
  Graph cx;
  const GraphTensor y = (cx.input("x", {2}).set({3, 4}) + 5).retrieve();
  int runs = 0;
  cx.compile(AddBecomesMul{}, CountingBackEnd{&runs});
  cx.execute();
  CHECK(y.data() == Floats{15, 20});
  CHECK(runs == 1);

  CHECK_ERROR(cx.compile(CountingBackEnd{&runs}, AddBecomesMul{}), invalid_argument, "must come last");
  CHECK_ERROR(cx.compile(DropsEverything{}), invalid_argument, "changed the graph's inputs or outputs");
  cx.execute();
  CHECK(runs == 2);

  cx.compile();
  cx.execute();
  CHECK(y.data() == Floats{8, 9});
  CHECK(runs == 2);
}

TEST_CASE("a compiled graph can be moved, extended and compiled again") {
  Graph first;
  const GraphTensor y = (first.input("x", {2}).set({3, 4}) + 5).retrieve();
  first.compile(AddBecomesMul{});
  Graph cx = std::move(first);
  const GraphTensor z = (y + 2).retrieve();
  CHECK_ERROR(cx.execute(), invalid_argument, "Compile it again");
  cx.compile(AddBecomesMul{});
  cx.execute();
  CHECK(y.data() == Floats{15, 20});
  CHECK(z.data() == Floats{30, 40});
}

TEST_CASE("a chain of 100,000 nodes builds, compiles, prints, parses and runs") {
  constexpr int length = 100'000;
  Graph cx;
  const GraphTensor one = cx.input("one", {});
  GraphTensor total = one;
  for (int i = 1; i < length; ++i) total = total + one;
  total.retrieve();
  cx.compile();
  Graph parsed(text::parse(canonical(cx.ir())));
  parsed.find("one").set({1});
  parsed.execute();
  CHECK(parsed.outputs()[0].data() == Floats{length});
}

TEST_CASE("the verifier finds sizes that no input defines, clashing bounds and repeated ids") {
  const auto with = [](ir::Node node) {
    ir::Graph graph = text::parse("dim n 1..4; x = input f32[n]; return x");
    graph.add(std::move(node));
    return graph;
  };
  const Dim n = Dim::symbol("n", {1, 4});
  const Dim m = Dim::symbol("m");
  CHECK_NOTHROW(verify(with({.op = ir::Iota{2 * n}})));
  CHECK_ERROR(verify(with({.op = ir::Iota{m}})), invalid_argument, "iota uses the size 'm'");
  CHECK_ERROR(verify(with({.op = ir::DimValue{n / m}})), invalid_argument, "dim_value uses the size 'm'");
  CHECK_ERROR(verify(with({.op = ir::Input{{DType::f32, {2 * m}}}, .name = "y"})), invalid_argument,
              "size 'm'");
  CHECK_ERROR(verify(with({.op = ir::Iota{Dim::symbol("n")}})), invalid_argument, "other bounds");
  CHECK_ERROR(verify(with({.op = ir::Iota{1}, .id = 0})), invalid_argument, "repeats the id 0");
  CHECK_ERROR(with({.op = ir::Gelu{}, .operands = {ir::Value{1}}}), invalid_argument, "not in the graph");
  ir::Graph graph;
  graph.require({m, Requirement::Relation::equal, 1, "a reason"});
  CHECK_ERROR(verify(graph), invalid_argument, "the requirement m == 1 uses the size 'm'");
}

TEST_CASE("specialize fixes and narrows symbols everywhere") {
  const auto graph = [](const std::string& header, const std::string& b, const std::string& s) {
    return text::parse(header + "; x = input f32[" + b + "," + s + "]; y = slice x axis=1 start=" + s +
                       "-4 size=4; r = reshape y [4*" + b + "]; d = dim_value of=" + s + "; return r, d");
  };
  const ir::Graph general = graph("dim s 1..512", "b", "s");
  REQUIRE(general.requirements().size() == 1);
  CHECK(canonical(specialize(general, {{"b", {2, 2}}, {"s", {7, 7}}})) == canonical(graph("", "2", "7")));
  const ir::Graph narrowed = specialize(general, {{"s", {4, 1000}}});
  CHECK(canonical(narrowed) == canonical(graph("dim s 4..512", "b", "s")));
  CHECK(narrowed.requirements().empty());
  CHECK_ERROR(specialize(general, {{"t", {1, 1}}}), invalid_argument, "The inputs' sizes are: b, s");
  CHECK_ERROR(specialize(general, {{"s", {600, 600}}}), shape_mismatch, "must lie in 1..512");
  CHECK_ERROR(specialize(general, {{"s", {1, 3}}}), shape_mismatch, "leave axis 1");
}

TEST_CASE("pruning keeps inputs and ids, and later nodes reuse no id") {
  ir::Graph graph =
      prune(text::parse("x = input f32[]; u = input f32[]; d = exp u; y = neg x; e = exp y; return y"));
  CHECK(canonical(graph) == canonical(text::parse("x = input f32[]; u = input f32[]; y = neg x; return y")));
  CHECK(graph[*graph.find("y")].id == 3);
  CHECK(graph[graph.add(ir::Iota{1}, {})].id == 5);
}

TEST_CASE("decomposing composites keeps the values, the names and the origins") {
  const ir::Graph graph = text::parse(
      "x = input f32[n,2]; a = softmax x axis=1; b = layer_norm a axis=1 epsilon=0.1; c = rms_norm b; d = "
      "gelu c\n"
      "y = attention d x x @from=top; return y");
  const ir::Graph plain = decompose_composites(graph);
  for (const ir::Value value : plain.values()) CHECK_FALSE(is_composite(plain[value].op));
  CHECK(plain[*plain.find("y")].origins == ir::Origins{"top"});
  const std::vector inputs{Tensor::of<float>({2, 2}, {1, 2, 5, 3})};
  CHECK(reference::evaluate(plain, inputs) == reference::evaluate(graph, inputs));
}
