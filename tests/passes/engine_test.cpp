// The engine's guarantees, and the pipeline as a whole.
#include <cmath>

#include <doctest/doctest.h>

#include "sinter/graph/ir/builder.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/passes/engine/apply_rules.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tests/passes/check_rewrite.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

using ir::Function;
using ir::Value;
using passes::optimize;
using passes::Rewriter;

int count_of(const ir::Graph& graph, std::string_view op) {
  return static_cast<int>(
      std::ranges::count(graph.values(), op, [&](Value value) { return name_of(graph[value].op); }));
}

ir::Graph apply(const passes::Rule& rule, const std::string& graph, PassReport& report) {
  return passes::apply_rules(text::parse(graph), {rule}, {}, report);
}

TEST_CASE("a replacement keeps the type, and the requirements stay") {
  check_rewrite(passes::simplify, "x = input f32[4]; c = constant f32[1,1] [1]; y = mul x c; return y",
                "x = input f32[4]; y = broadcast x [1,4]; return y");
  const std::string inputs = "a = input f32[n]; b = input f32[m]; t = constant bool[] false; ";
  check_rewrite(passes::simplify, inputs + "y = where t a b; return y",
                "a = input f32[n]; b = input f32[m]; y = broadcast b [n]; return y");
}

TEST_CASE("a requirement outlives the node that a rule made for it") {
  const ir::Graph graph =
      optimize(text::parse("x = input f32[8]; u = input f32[n]; head = slice x size=4; i = iota length=n; y "
                           "= gather head i; return y"));
  CHECK(count_of(graph, "slice") == 1);
  const auto run = [&](std::int64_t n) {
    return reference::evaluate(graph, std::vector{Tensor(DType::f32, {8}), Tensor(DType::f32, {n})});
  };
  CHECK(run(4).front().size() == 4);
  CHECK_THROWS_AS(run(5), Error);
}

TEST_CASE("max_rewrites counts through the passes, and the next rewrite is named") {
  const ir::Graph graph = text::parse(R"(
      x = input f32[2,3]
      two = constant f32[] 2; four = mul two two
      a = permute x [1,0]; b = permute a [1,0]; c = mul b 1
      d = exp c; e = exp c; f = add d e; g = mul f four
      y = sum g [0,1]; seed = constant f32[1,1] [1]
      p = softmax x axis=1; q = log p; r = mul q y; z = sum r [0,1]
      sweep = backward z seed; slope = gradient sweep x
      return y, slope)");
  using Counts = std::map<std::string, int>;
  struct Run {
    Counts fired;
    std::optional<std::string> next;
  };
  const auto run = [&](std::optional<std::size_t> limit) {
    Run result;
    const auto note = [&](const PassReport& report, const ir::Graph& after) {
      for (const auto& [rule, times] : report.rewrites) result.fired[rule] += times;
      if (!report.withheld || result.next) return;
      result.next = report.withheld->rule;
      CHECK(std::ranges::count(after.values(), report.withheld->node,
                               [&](Value value) { return after[value].id; }) == 1);
    };
    optimize(graph, {.max_rewrites = limit, .verify = true, .after_pass = note});
    return result;
  };
  Counts expected;
  std::size_t limit = 0;
  for (Run limited = run(limit); limited.next; limited = run(++limit)) {
    REQUIRE(limited.fired == expected);
    ++expected[*limited.next];
  }
  CHECK(limit > 4);
  CHECK(expected == run(std::nullopt).fired);
}

TEST_CASE("ids, names and origins are carried along") {
  const ir::Graph before = text::parse(R"(
      x = input f32[2,3,4]
      %1 = exp x
      kept = mul %1 1
      a = permute kept [1,0,2] @from="first"
      b = permute a [0,2,1] @from="second"
      y = neg b
      return y)");
  const ir::Graph after = run_pass(passes::simplify(), before);
  CHECK(after[after.find("kept").value()].id == 1);
  CHECK(after[after.find("y").value()].id == before[before.find("y").value()].id);
  const ir::Node& merged = after[after.find("b").value()];
  CHECK(merged.origins == ir::Origins{"second", "first"});
  for (const Value value : before.values()) CHECK(before[value].id != merged.id);
}

TEST_CASE("a rule sees a use go") {
  // The scale is visited while the product still has a second use.
  const passes::Pass both{"both",
                          "",
                          {{passes::fold_weights().stages.front().front(),
                            {"forget", "abs", [](Rewriter& rewrite, const ir::Node&) {
                               return rewrite.scalar_like(rewrite.root(), 0);
                             }}}}};
  const ir::Graph graph = run_pass(both, text::parse("x = input f32[1,1]; w = constant f32[1,1] [2]; p = "
                                                     "matmul x w; y = mul p 3; z = abs p; return y, z"));
  CHECK(count_of(graph, "mul") == 0);
}

TEST_CASE("a rule that never settles is cut short, and named") {
  const auto swap = [](Rewriter& rewrite, const ir::Node& node) {
    return rewrite.add(node.input(1), node.input(0));
  };
  PassReport report;
  CHECK(apply({"swap", "add", swap}, "a = input f32[2]; b = input f32[2]; y = add a b; return y", report)
            .size() == 3);
  CHECK(report.declined.contains("swap: the pass has used up its rewrites"));
}

TEST_CASE("a faulty rule is an error") {
  const std::string graph = "x = input f32[2]; y = neg x; return y";
  PassReport report;
  const auto retype = [](Rewriter& rewrite, const ir::Node& node) {
    return rewrite.cast(node.input(0), DType::i8);
  };
  const auto loop = [](Rewriter& rewrite, const ir::Node&) {
    return rewrite.apply(Function::abs, {rewrite.root()});
  };
  CHECK_THROWS_WITH(apply({"retype", "neg", retype}, graph, report),
                    doctest::Contains("cannot stand for neg"));
  CHECK_THROWS_WITH(apply({"loop", "neg", loop}, graph, report), doctest::Contains("its own operand"));
  CHECK_THROWS_WITH(apply({"typo", "negate", loop}, graph, report), doctest::Contains("no op 'negate'"));
}

TEST_CASE("a chain of 100,000 nodes, and a graph as wide") {
  ir::Graph graph;
  ir::Builder build(graph);
  const Value x = graph.add({.op = ir::Input{{DType::f32, {2, 3}}}, .name = "x"});
  Value chain = x;
  std::vector<Value> copies;
  for (int i = 0; i < 50'000; ++i) {
    build.set_origins({std::to_string(i)});
    chain = build.transpose(build.transpose(chain));
    if (i % 1000 == 0) chain = build.apply(Function::sin, {chain});
    copies.push_back(build.apply(Function::exp, {build.make(ir::Cast{DType::f32}, {x})}));
  }
  graph.add_output("chain", chain);
  graph.add_output("wide", build.make(ir::Concat{0}, copies));
  const ir::Graph result = optimize(graph);
  CHECK(count_of(result, "sin") == 50);
  CHECK(result.size() == 53);
  for (const Value value : result.values()) CHECK(result[value].origins.size() <= passes::max_origins);
}

TEST_CASE("a deep chain survives a rewrite at its start") {
  ir::Graph graph = text::parse("x = input f32[1]; y = mul x 1; return y");
  Value chain = graph.outputs().front().value;
  for (int i = 0; i < 100'000; ++i) chain = graph.add(ir::Elementwise{Function::sin}, {chain});
  graph.add_output("end", chain);
  CHECK(run_pass(passes::simplify(), graph).size() == 100'001);
}

TEST_CASE("passes and rules report, and can be disabled by name") {
  const ir::Graph graph = text::parse("x = input f32[2]; a = mul x 1; y = add a 0; return y");
  std::vector<PassReport> reports;
  PassOptions options{
      .disabled_passes = {"dce", "constant-fold"},
      .after_pass = [&](const PassReport& report, const ir::Graph&) { reports.push_back(report); }};
  optimize(graph, options);
  CHECK(reports.front().pass == "simplify");
  CHECK(reports.front().nodes_before == 5);
  CHECK(reports.front().nodes_after == 3);
  CHECK(reports.front().rewrites == std::map<std::string, int>{{"multiply-by-one", 1}});
  CHECK(reports.front().declined == std::map<std::string, int>{{"add-zero: it needs fast_math", 1}});

  CHECK(count_of(optimize(graph, {.disabled_rules = {"multiply-by-one"}}), "mul") == 1);
  CHECK_THROWS_WITH(optimize(graph, {.disabled_passes = {"tidy"}}), doctest::Contains("no pass 'tidy'"));
  CHECK_THROWS_WITH(optimize(graph, {.disabled_rules = {"cse"}}), doctest::Contains("no rule 'cse'"));
}

TEST_CASE("each composite is found again in its own decomposition") {
  for (const char* composite :
       {"softmax x axis=1", "layer_norm x axis=1 epsilon=0.25", "rms_norm x axis=2 epsilon=0.25", "gelu x",
        "gelu x approximate=true", "attention x x x scale=0.5"}) {
    const ir::Graph graph = text::parse(std::string("x = input f32[2,n,4]; y = ") + composite + "; return y");
    CHECK(structure_of(optimize(decompose_composites(graph), {.verify = true})) == structure_of(graph));
  }
}

TEST_CASE("an exported self-attention block becomes one projection and views into attention") {
  Graph cx;
  Random random(1);
  const Dim batch = cx.dim("batch");
  const Dim length = cx.dim("length");
  const GraphTensor x = cx.input("x", {batch, length, 8});
  const GraphTensor mask = cx.input("mask", {batch, 1, 1, length});
  const auto heads = [&](double scale, const std::vector<int>& axes) {
    const GraphTensor product = matmul(x, cx.constant(random.tensor(DType::f32, {8, 8})));
    const GraphTensor projected = (cx.constant(random.tensor(DType::f32, {8})) + product) * scale;
    return permute(reshape(projected, {batch, length, 2, 4}), axes);
  };
  const GraphTensor q = heads(0.3, {0, 2, 1, 3});
  const GraphTensor k = heads(1, {0, 2, 3, 1});
  const GraphTensor v = heads(1, {0, 2, 1, 3});
  matmul(softmax(matmul(q, k) / 5.656854 + mask), v).retrieve();

  const ir::Graph result = optimize(cx.ir(), {.verify = true});
  for (const char* op : {"matmul", "add", "attention"}) CHECK(count_of(result, op) == 1);
  for (const char* op : {"slice", "reshape", "permute"}) CHECK(count_of(result, op) == 3);
  CHECK(result.size() == 16);
  check_same_values(cx.ir(), result, false);
}

TEST_CASE("GenericCompiler optimises a Graph with its options") {
  Graph cx;
  const GraphTensor x = cx.input("x", {2}).set({-1, 2});
  const GraphTensor y = (x * 0.0).retrieve();
  cx.compile(GenericCompiler{});
  cx.execute();
  CHECK(std::signbit(y.data().front()));
  cx.compile(GenericCompiler{{.fast_math = true}});
  cx.execute();
  CHECK(!std::signbit(y.data().front()));
}

}  // namespace
}  // namespace sinter::test
