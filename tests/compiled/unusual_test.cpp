// Graphs that are wider, longer or narrower than the random ones get.
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

TEST_CASE("a size that divides by an empty axis is refused, and the same quotient as a value is 0") {
  Graph sliced;
  const GraphTensor x = sliced.input("x", {sliced.dim("n")});
  sliced.input("z", {sliced.dim("m")});
  sum(-slice(x, 0, {.stop = sliced.dim("n") / sliced.dim("m")})).retrieve();
  Graph counted;
  counted.input("x", {counted.dim("n")});
  counted.input("z", {counted.dim("m")});
  counted.dim_value(counted.dim("n") / counted.dim("m")).retrieve();

  const std::vector<Tensor> inputs = random_inputs(sliced, {{"n", 5}, {"m", 0}});
  for (const Way& way : each_target()) {
    CHECK_ERROR(Runner(sliced.ir(), way).run(inputs), shape_mismatch, "divides by 0");
    CHECK(Runner(counted.ir(), way).run(inputs).front().as_integer(0) == 0);
  }
  check_agreement(sliced, {random_inputs(sliced, {{"n", 50}, {"m", 3}})}, each_target());
}

TEST_CASE("equal products cancel exactly") {
  Graph graph;
  const GraphTensor a = graph.input("a", {67});
  (a * a - abs(a) * abs(a)).retrieve();
  for (const Way& way : each_target()) {
    CHECK(Runner(graph.ir(), way).run(random_inputs(graph)).front() == Tensor(DType::f32, {67}));
  }
}

TEST_CASE("attention over very many keys keeps its accuracy") {
  constexpr std::int64_t keys = 100'000;
  Graph graph;
  // Equal scores make it the mean of the values, which are all 0.7.
  const GraphTensor k = graph.input("k", {keys, 1});
  const GraphTensor q = graph.input("q", {1, 1});
  attention(q, k, graph.input("v", {keys, 1})).retrieve();
  const std::vector inputs{Tensor(DType::f32, {keys, 1}), Tensor(DType::f32, {1, 1}),
                           Tensor::of<float>({keys, 1}, std::vector<float>(keys, 0.7F))};
  for (const Way& way : each_target()) {
    CHECK(std::abs(Runner(graph.ir(), way).run(inputs).front().as_double(0) - 0.7) < 2e-5);
  }
}

TEST_CASE("a concat of many pieces, some empty and some symbolic, on either axis") {
  for (const int axis : {0, 1}) {
    Graph graph;
    std::vector<GraphTensor> pieces;
    for (int i = 0; i < 70; ++i) {
      Shape shape{3, 3};
      shape[axis] = i % 9 == 4 ? graph.dim("n") : Dim(i % 5);
      pieces.push_back(graph.input("x" + std::to_string(i), shape));
    }
    (-concat(pieces, axis)).retrieve();
    check_agreement(graph, {random_inputs(graph, {{"n", 0}}), random_inputs(graph, {{"n", 19}})},
                    each_target());
  }
}

TEST_CASE("a broadcast or a permute that is then flattened") {
  Graph graph;
  const Dim height = graph.dim("height");
  const GraphTensor x = graph.input("x", {2, 6, height, 7});
  const GraphTensor biased = x + graph.input("bias", {6, 1, 1});
  tanh(reshape(biased, {2, -1})).retrieve();
  layer_norm(reshape(biased * 2, {2, 3, -1})).retrieve();
  reshape(permute(x, {0, 2, 1, 3}), {2, height, 42}).retrieve();
  check_agreement(graph, {random_inputs(graph, {{"height", 1}}), random_inputs(graph, {{"height", 5}})},
                  each_target());
}

TEST_CASE("products with one column") {
  for (const DType dtype : {DType::f32, DType::f16, DType::i32}) {
    Graph graph;
    const GraphTensor a = graph.input("a", {2, 5, graph.dim("depth")}, dtype);
    matmul(a, graph.input("shared", {graph.dim("depth"), 1}, dtype)).retrieve();
    matmul(a, graph.input("batched", {3, 1, graph.dim("depth"), 1}, dtype)).retrieve();
    Runs runs;
    for (const std::int64_t depth : {0, 1, 77}) runs.push_back(random_inputs(graph, {{"depth", depth}}));
    check_agreement(graph, runs, each_target());
  }
}

TEST_CASE("an index error names the input that held the index") {
  Graph graph;
  const GraphTensor table = graph.input("table", {4, 2});
  gather(table, cast(graph.input("ids", {1}, DType::i32), DType::i64)).retrieve();
  const std::vector inputs{Tensor(DType::f32, {4, 2}), Tensor::of<std::int32_t>({1}, {9})};
  for (const Way& way : each_target()) {
    CHECK_ERROR(Runner(graph.ir(), way).run(inputs), index_out_of_range, "input 'ids', in gather");
  }
}

TEST_CASE("zeros that pad a result are not what the op makes of zeros") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int length : {8, 16, 17, 48}) {
      Graph graph;
      const GraphTensor a = graph.input("a", {3, length}, dtype);
      const GraphTensor b = graph.input("b", {length}, dtype);
      const DType whole = dtype == DType::f32 ? DType::i32 : DType::i64;
      const GraphTensor same = equal(graph.input("i", a.shape(), whole), graph.input("j", b.shape(), whole));
      pad(a / b, {{1, 2}}).retrieve();
      pad(-cast(same, whole), {{2, 1}}).retrieve();
      pad(-cast(same, whole), {{1, 1}}).retrieve();
      check_agreement(graph, {random_inputs(graph)}, each_target());
    }
  }
}

}  // namespace
}  // namespace sinter::test
