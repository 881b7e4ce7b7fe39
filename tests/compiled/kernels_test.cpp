// Each family of kernels at sizes around the edges of its vectors, tiles and blocks. Symbolic sizes let one
// compile serve many of them.
#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {
namespace {

using Sizes = std::vector<Extents>;

// 0 to `last`, then `more`.
Sizes each_size_to(std::int64_t last, const Extents& more = {}) {
  Sizes sizes;
  for (std::int64_t size = 0; size <= last; ++size) sizes.push_back({size});
  for (const std::int64_t size : more) sizes.push_back({size});
  return sizes;
}

GraphTensor weight(Graph& graph, const Extents& extents, DType dtype = DType::f32) {
  return graph.constant(Random(graph.ir().size()).tensor(dtype, extents));
}

TEST_CASE("pointwise loops at every length of tail") {
  Graph graph;
  const Dim n = graph.dim("n");
  const GraphTensor x = graph.input("x", {3, n});
  const GraphTensor bytes = graph.input("bytes", {n}, DType::u8);
  const GraphTensor shared = (x * cast(bytes, DType::f32) + weight(graph, {3, 1})).retrieve();
  (shared < 0.25).retrieve();
  (transpose(tanh(shared)) + 1).retrieve();
  (concat({x, slice(x, 1, {.step = -2}), shared}, 1) * 2).retrieve();
  (bytes * bytes).retrieve();
  check_agreement(graph, runs_at(graph, {"n"}, each_size_to(130, {4097, 30011})), threaded_targets());
}

TEST_CASE("a buffer is reused only once nothing needs it") {
  Graph graph;
  const Dim n = graph.dim("n");
  GraphTensor x = graph.input("x", {n, n});
  const GraphTensor first = softmax(x);
  x = first;
  for (int i = 0; i < 2; ++i) {
    const GraphTensor product = matmul(x, first);
    x = softmax(product + transpose(product) - slice(product, 0, {.step = -1}), 0) + x;
  }
  (x - first).retrieve();
  check_agreement(graph, runs_at(graph, {"n"}, {{5}, {70}, {1}, {33}}), threaded_targets());
}

TEST_CASE("reductions along rows, short and long") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("rows"), graph.dim("n", {.low = 1})});
  const GraphTensor integers = graph.input("integers", x.shape(), DType::i32);
  for (const GraphTensor& y : {mean(x, 1), min(x, 1), argmax(x, 1), sum(integers, 1), argmin(integers, 1),
                               softmax(x * 8), layer_norm(x + 1), x / (max(abs(x), 1, true) + 1)}) {
    y.retrieve();
  }
  Sizes sizes = {{0, 5}, {300, 3}, {67, 129}};
  for (const std::int64_t n :
       {1, 2, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 255, 257, 1023, 2049, 4096, 4097, 8200}) {
    sizes.push_back({3, n});
  }
  check_agreement(graph, runs_at(graph, {"rows", "n"}, sizes), threaded_targets());
}

// On a GPU these stay in registers, in a part of a warp, a whole one or several.
TEST_CASE("reductions along rows of fixed length") {
  Graph graph;
  const Dim rows = graph.dim("rows");
  for (const int length : {3, 50, 384, 1030}) {
    const GraphTensor x = graph.input("x" + std::to_string(length), {rows, length});
    const GraphTensor shifted = x + 1;
    shifted.retrieve();
    softmax(layer_norm(shifted)).retrieve();
  }
  check_agreement(graph, runs_at(graph, {"rows"}, {{0}, {1}, {67}}), threaded_targets());
}

TEST_CASE("reductions down columns, over scattered axes and over everything") {
  Graph graph;
  const Shape shape = {graph.dim("a", {.low = 1}), graph.dim("b", {.low = 1}), graph.dim("c", {.low = 1})};
  const GraphTensor x = graph.input("x", shape);
  const GraphTensor integers = graph.input("integers", shape, DType::i32);
  for (const GraphTensor& y : {mean(x, 1), softmax(x, 1), argmax(x, 1), max(x, 0), argmin(x, {0, 2}),
                               sum(integers, 1), sum(integers, {0, 2}), sum(integers), argmax(x)}) {
    y.retrieve();
  }
  const Sizes sizes = {{1, 1, 1},  {2, 3, 15},   {3, 17, 16},  {2, 5, 17},  {1, 64, 65},
                       {70, 2, 3}, {2, 4100, 3}, {1, 3, 4100}, {3, 300, 67}};
  check_agreement(graph, runs_at(graph, {"a", "b", "c"}, sizes), threaded_targets());
}

TEST_CASE("matmul by packed weights, at every height of tile") {
  Graph graph;
  const Dim rows = graph.dim("rows");
  for (const auto& [depth, columns] : {std::pair{1, 1}, {7, 15}, {16, 64}, {33, 65}, {5, 113}}) {
    const GraphTensor x = graph.input("x" + std::to_string(columns), {rows, depth});
    relu(matmul(x, weight(graph, {depth, columns})) + weight(graph, {columns})).retrieve();
  }
  check_agreement(graph, runs_at(graph, {"rows"}, each_size_to(30, {127, 257, 601})), threaded_targets());
}

TEST_CASE("matmul by a table that is also looked up") {
  Graph graph;
  const GraphTensor ids = graph.input("ids", {graph.dim("rows")}, DType::i64);
  for (const auto& [dtype, width] : {std::pair{DType::f32, 19}, {DType::f16, 1}}) {
    const GraphTensor table = graph.constant(Random(2).tensor(dtype, {83, width}));
    matmul(gather(table, ids * 9).retrieve(), transpose(table)).retrieve();
  }
  check_agreement(graph, runs_at(graph, {"rows"}, {{1}, {21}}), threaded_targets());
}

// An epilogue must run once, after the last block of depth.
TEST_CASE("matmul by packed weights, over several blocks of depth and of rows") {
  Graph graph;
  const Dim rows = graph.dim("rows");
  for (const std::int64_t depth : {256, 385, 1031, 2003}) {
    const GraphTensor x = graph.input("x" + std::to_string(depth), {rows, depth});
    const GraphTensor residual = graph.input("residual" + std::to_string(depth), {rows, 35});
    (abs(matmul(x, weight(graph, {depth, 35})) + weight(graph, {35})) + residual).retrieve();
  }
  check_agreement(graph, runs_at(graph, {"rows"}, {{1}, {15}, {601}}), threaded_targets(), 0.05);
}

TEST_CASE("matmul of operands that are staged at run time") {
  Graph graph;
  const Dim m = graph.dim("m");
  const Dim k = graph.dim("k");
  const Dim n = graph.dim("n");
  const GraphTensor a = graph.input("a", {m, k});
  const GraphTensor b = graph.input("b", {k, n});
  (matmul(a, b) + 1).retrieve();
  matmul(transpose(graph.input("a_by_columns", {k, m})), transpose(graph.input("b_by_columns", {n, k})))
      .retrieve();
  matmul(graph.input("a_integers", {m, k}, DType::i32), graph.input("b_integers", {k, n}, DType::i32))
      .retrieve();
  const Sizes sizes = {{0, 3, 3},     {3, 0, 3},    {3, 3, 0},     {1, 1, 1},     {1, 300, 1},
                       {6, 8, 16},    {13, 17, 63}, {14, 64, 64},  {15, 65, 65},  {29, 257, 33},
                       {3, 2003, 19}, {601, 9, 17}, {5, 11, 1030}, {270, 530, 70}};
  check_agreement(graph, runs_at(graph, {"m", "k", "n"}, sizes), threaded_targets());
}

TEST_CASE("batched matmul, with epilogues through reshapes and permutes") {
  Graph graph;
  const Dim batch = graph.dim("batch");
  const Dim rows = graph.dim("rows");
  const GraphTensor x = graph.input("x", {batch, rows, 20});
  const GraphTensor heads = reshape(matmul(x, weight(graph, {20, 72})), {batch, rows, 3, 24});
  gelu(permute(heads, {0, 2, 1, 3}) + weight(graph, {3, 1, 24})).retrieve();
  (transpose(matmul(x, weight(graph, {20, 19}))) * 0.3).retrieve();
  matmul(unsqueeze(x, 1), weight(graph, {2, 20, 17})).retrieve();
  matmul(weight(graph, {7, 20}), transpose(x)).retrieve();
  cast(matmul(cast(x, DType::f64), weight(graph, {20, 9}, DType::f64)), DType::f16).retrieve();
  const GraphTensor gram = matmul(x, transpose(x)).retrieve();
  (gram < 0.5).retrieve();
  check_agreement(graph,
                  runs_at(graph, {"batch", "rows"}, {{0, 2}, {2, 0}, {1, 1}, {3, 5}, {2, 67}, {17, 15}}),
                  threaded_targets());
}

TEST_CASE("attention over several blocks of queries and of keys") {
  Graph graph;
  const Dim queries = graph.dim("queries");
  const Dim keys = graph.dim("keys");
  // Scores that are far apart make the running maximum matter.
  const GraphTensor q = graph.input("q", {2, queries, 13}) * 6;
  const GraphTensor k = graph.input("k", {2, keys, 13});
  const GraphTensor v = graph.input("v", {2, keys, 19});
  attention(q, k, v).retrieve();
  attention(q, k, v, {.causal = true}).retrieve();
  attention(q, k, v, {.mask = graph.input("bias", {queries, keys})}).retrieve();
  // All but the last few keys are hidden, so the first blocks of keys hold nothing but minus infinity.
  attention(q, k, v, {.mask = graph.iota(keys) >= graph.dim_value(keys - 3)}).retrieve();
  const Sizes sizes = {{0, 3},   {3, 0},   {1, 1},    {7, 15},  {16, 16},   {33, 17},
                       {5, 127}, {6, 128}, {15, 129}, {9, 256}, {270, 257}, {17, 601}};
  check_agreement(graph, runs_at(graph, {"queries", "keys"}, sizes), threaded_targets());
}

TEST_CASE("attention for one query or a few, in each float type") {
  for (const auto& [dtype, depth, width] :
       {std::tuple(DType::f32, 64, 150), std::tuple(DType::f64, 3, 2), std::tuple(DType::f16, 20, 16)}) {
    INFO(std::string(to_string(dtype)));
    Graph graph;
    const Dim queries = graph.dim("queries");
    const Dim keys = graph.dim("keys");
    const GraphTensor q = graph.input("q", {2, queries, depth}, dtype);
    const GraphTensor k = graph.input("k", {keys, depth}, dtype);
    const GraphTensor v = graph.input("v", {keys, width}, dtype);
    attention(q, k, v, {.mask = graph.input("bias", {queries, keys}, dtype)}).retrieve();
    const Sizes sizes = {{1, 0}, {1, 1}, {1, 128}, {2, 131}, {1, 290}};
    check_agreement(graph, runs_at(graph, {"queries", "keys"}, sizes), threaded_targets());
  }
}

TEST_CASE("attention under a mask of the lowest float, which hides nothing from a row that it covers") {
  Graph graph;
  const Dim tokens = graph.dim("tokens");
  const GraphTensor key = graph.iota(tokens);
  const GraphTensor query = unsqueeze(key, 1);
  const GraphTensor mask = where((key <= query) & (key >= 3), 0.0, std::numeric_limits<float>::lowest());
  const GraphTensor zero = graph.input("zero", {tokens, 8});
  attention(zero, zero, broadcast_to(cast(query, DType::f32), {tokens, 8}) + zero, {.mask = mask}).retrieve();
  constexpr std::int64_t count = 150;
  std::vector<double> means(count);
  for (std::int64_t row = 0; row < count; ++row)
    means[row] = static_cast<double>(row < 3 ? count - 1 : row + 3) / 2;
  const Tensor expected = repeated(tensor_of(DType::f32, {count}, means), {count, 8}, 8);
  const Trial trial{{Tensor(DType::f32, {count, 8})}, Expectation(std::array{expected}, 1e-3)};
  const Comparison result = compare_ways(graph.ir(), std::array{trial}, threaded_targets());
  CHECK_MESSAGE(result.agrees(), result.faults);
}

TEST_CASE("attention with heads of any depth and width, from operands that lie transposed") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    INFO(std::string(to_string(dtype)));
    Graph graph;
    const Dim depth = graph.dim("depth");
    const Dim width = graph.dim("width");
    const GraphTensor q = graph.input("q", {19, depth}, dtype);
    const GraphTensor k = transpose(graph.input("k", {depth, 37}, dtype));
    const GraphTensor v = transpose(graph.input("v", {width, 37}, dtype));
    const GraphTensor bias = transpose(graph.input("bias", {37, 19}, dtype));
    attention(q, k, v, {.mask = bias, .scale = 0.5}).retrieve();
    const Sizes sizes = {{0, 3}, {3, 0}, {1, 1}, {32, 64}, {33, 129}, {131, 30}};
    check_agreement(graph, runs_at(graph, {"depth", "width"}, sizes), threaded_targets());
  }
}

// A GPU gives each block more queries once there are enough blocks.
TEST_CASE("attention over few heads and many, with a bias that broadcasts") {
  Graph graph;
  const Dim heads = graph.dim("heads");
  const GraphTensor q = graph.input("q", {heads, 67, 8});
  const GraphTensor k = graph.input("k", {heads, 70, 8});
  attention(q, k, k, {.mask = graph.input("for_keys", {heads, 1, 70})}).retrieve();
  attention(q, k, exp(k), {.mask = graph.input("for_queries", {67, 1})}).retrieve();
  attention(q, k, broadcast_to(graph.scalar(2, DType::f32), k.shape()), {.causal = true}).retrieve();
  check_agreement(graph, runs_at(graph, {"heads"}, {{0}, {2}, {66}}), threaded_targets());
}

// These are the types that a GPU's tensor cores take.
TEST_CASE("matmul and attention in half precision") {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    INFO(std::string(to_string(dtype)));
    Graph graph;
    const Dim m = graph.dim("m");
    const Dim n = graph.dim("n");
    const GraphTensor queries = graph.input("queries", {2, m, 24}, dtype);
    const GraphTensor keys = graph.input("keys", {2, n, 24}, dtype);
    const GraphTensor values = graph.input("values", {2, n, 19}, dtype);
    relu(matmul(queries, weight(graph, {24, 67}, dtype)) + weight(graph, {67}, dtype)).retrieve();
    matmul(queries, transpose(keys)).retrieve();
    matmul(graph.input("scores", {m, n}, dtype), values).retrieve();
    attention(queries, keys, values).retrieve();
    attention(queries, keys, values, {.causal = true}).retrieve();
    const Sizes sizes = {{0, 3}, {3, 0}, {1, 1}, {3, 40}, {15, 7}, {16, 16}, {17, 33}, {64, 64}, {131, 137}};
    // bf16 has so few bits that the bounds of some long sums tell little.
    check_agreement(graph, runs_at(graph, {"m", "n"}, sizes), threaded_targets(), 0.07);
  }
}

// A transformer's layer on `x` [batch, length, 48], with a padding mask.
Graph layer_graph() {
  Graph graph;
  const Dim batch = graph.dim("batch");
  const Dim length = graph.dim("length");
  const GraphTensor x = graph.input("x", {batch, length, 48});
  const GraphTensor mask = graph.input("mask", {batch, 1, 1, length});
  const auto linear = [&](const GraphTensor& from, std::int64_t width) {
    const GraphTensor product = matmul(from, weight(graph, {from.dim(-1).value(), width})) * 0.05;
    return product + weight(graph, {width});
  };
  const auto heads = [&] { return permute(reshape(linear(x, 48), {batch, length, 3, 16}), {0, 2, 1, 3}); };
  const std::array projections = {heads(), heads(), heads()};
  const GraphTensor mixed =
      attention(projections[0], projections[1], projections[2], {.mask = where(mask < -0.5, -10000.0, 0.0)});
  const GraphTensor merged = reshape(permute(mixed, {0, 2, 1, 3}), x.shape()).retrieve();
  const GraphTensor middle = layer_norm(linear(merged, 48) + x).retrieve();
  const GraphTensor result = layer_norm(linear(gelu(linear(middle, 600)), 48) + middle).retrieve();
  mean(result, 1).retrieve();
  sum(result, {1, 2}).retrieve();
  return graph;
}

// Rows `first` and on of each tensor, `count` of them.
std::vector<Tensor> rows_of(const std::vector<Tensor>& tensors, std::int64_t first, std::int64_t count) {
  std::vector<Tensor> rows;
  for (const Tensor& tensor : tensors) {
    Extents extents = tensor.extents();
    const std::size_t row_bytes = tensor.bytes().size() / std::exchange(extents[0], count);
    rows.emplace_back(TensorView{tensor.dtype(), extents, &tensor.bytes()[first * row_bytes]});
  }
  return rows;
}

TEST_CASE("a batch row has the same bits on every run, at any thread count, and beside any other rows") {
  const Graph graph = layer_graph();
  for (Way way : each_target()) {
    INFO(to_string(way));
    Runner one(graph.ir(), way);
    way.threads = 3;
    Runner three(graph.ir(), way);
    for (const auto& [batch, length] : {std::pair{37, 1}, {7, 5}, {5, 131}}) {
      CAPTURE(length);
      const std::vector<Tensor> inputs = random_inputs(graph, {{"batch", batch}, {"length", length}});
      const std::vector<Tensor> outputs = one.run(inputs);
      CHECK((three.run(inputs) == outputs));
      CHECK((one.run(inputs) == outputs));
      // Only the CPU promises the rest. A GPU sums a product of few rows in another order.
      if (native_target().cuda_options()) continue;
      CHECK((three.run(rows_of(inputs, batch - 1, 1)) == rows_of(outputs, batch - 1, 1)));
      CHECK((one.run(rows_of(inputs, 1, 3)) == rows_of(outputs, 1, 3)));
    }
  }
}

TEST_CASE("a long sum has the same bits at any thread count") {
  Graph graph;
  const GraphTensor x = graph.input("x", {701, 301});
  for (const GraphTensor& y : {sum(x), sum(x, 0), sum(x, 1), matmul(reshape(x, {-1}), reshape(x, {-1}))}) {
    y.retrieve();
  }
  const std::vector<Tensor> inputs = random_inputs(graph);
  for (Way way : each_target()) {
    INFO(to_string(way));
    const std::vector<Tensor> outputs = Runner(graph.ir(), way).run(inputs);
    way.threads = 3;
    CHECK((Runner(graph.ir(), way).run(inputs) == outputs));
  }
}

}  // namespace
}  // namespace sinter::test
