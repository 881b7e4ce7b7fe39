// Matmuls that widen their operands, and the two things that make them: quantised models, and the options
// for lower precision.
#include <cmath>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

// Whole numbers, from the whole range of a byte or from -4 to 4. Any order sums their products exactly.
Tensor whole_numbers(DType dtype, const Extents& extents, std::uint64_t seed = 1) {
  Random random(seed);
  const int low = dtype == DType::u8 ? 0 : (dtype == DType::i8 ? -128 : -4);
  const int high = size_of(dtype) == 1 ? low + 255 : 4;
  std::vector<double> values(element_count(extents));
  for (double& value : values) value = random.between(low, high);
  return tensor_of(dtype, extents, values);
}

void check_exact(const Graph& graph, const Runs& runs, std::span<const Way> ways) {
  for (const Way& way : ways) {
    if (!way.target) continue;
    Runner runner(graph.ir(), way);
    for (const std::vector<Tensor>& inputs : runs) {
      INFO(to_string(way), " on ", to_string(inputs.front().type()));
      const Comparison result =
          Expectation(reference::evaluate(graph.ir(), inputs)).compare(runner.run(inputs));
      CHECK_MESSAGE(result.agrees(), result.faults);
    }
  }
}

int count_widening(const ir::Graph& graph) {
  return static_cast<int>(std::ranges::count_if(graph.values(), [&](ir::Value value) {
    return graph[value].is<ir::MatMul>() && !graph[value].is_plain_matmul();
  }));
}

std::int64_t constant_bytes(const ir::Graph& graph) {
  std::int64_t bytes = 0;
  for (const ir::Value value : graph.values()) {
    if (const auto* constant = graph[value].as<ir::Constant>()) bytes += std::ssize(constant->value.bytes());
  }
  return bytes;
}

// As a share of the largest expected magnitude.
double largest_error(const Tensor& actual, const Tensor& expected) {
  REQUIRE(actual.type() == expected.type());
  double error = 0;
  double largest = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    REQUIRE(std::isfinite(actual.as_double(i)));
    error = std::max(error, std::abs(actual.as_double(i) - expected.as_double(i)));
    largest = std::max(largest, std::abs(expected.as_double(i)));
  }
  return error / largest;
}

struct Dtypes {
  DType left, right, result;
};

constexpr std::array<Dtypes, 8> mixtures = {{{DType::f32, DType::f16, DType::f32},
                                             {DType::f32, DType::bf16, DType::f32},
                                             {DType::f32, DType::i8, DType::f32},
                                             {DType::bf16, DType::bf16, DType::f32},
                                             {DType::u8, DType::f16, DType::f32},
                                             {DType::u8, DType::i8, DType::i32},
                                             {DType::i8, DType::u8, DType::i32},
                                             {DType::i32, DType::i8, DType::i32}}};

TEST_CASE("a widening matmul's value, by hand") {
  const ir::Graph graph = text::parse(R"(
    a = input u8[1,3]; b = constant i8[3,2] [127,-128,127,-128,1,2]; y = matmul a b to=i32; return y)");
  const std::vector inputs = {Tensor::of<std::uint8_t>({1, 3}, {255, 255, 7})};
  // The first two products' sum does not fit in 16 bits.
  for (const Way& way : each_target())
    CHECK(Runner(graph, way).run(inputs).at(0) == Tensor::of<std::int32_t>({1, 2}, {64777, -65266}));
  CHECK(text::print(graph).find("to=i32") != std::string::npos);
  CHECK_ERROR(text::parse("a = input i32[2,2]; y = matmul a a to=f32"), type_mismatch,
              "cannot widen i32 to f32");
  CHECK_ERROR(text::parse("a = input f16[2,2]; y = matmul a a to=f64"), type_mismatch, "f32 or i32");
}

TEST_CASE("a widening matmul by a constant, at the edges of its steps, runs and panels") {
  for (const auto& [left, right, result] : mixtures) {
    for (const auto& [depth, columns] : {std::pair(64, 128), std::pair(531, 70), std::pair(1, 5)}) {
      INFO(to_string(left), " by ", to_string(right), ", ", depth, " deep");
      Graph graph;
      const GraphTensor x = graph.input("x", {graph.dim("m"), depth}, left);
      const GraphTensor weight = graph.constant(whole_numbers(right, {depth, columns}));
      (apply_op(ir::MatMul{result}, {x, weight}) + 1).retrieve("y");
      Runs runs;
      for (const int rows : {1, 2, 13, 70}) runs.push_back({whole_numbers(left, {rows, depth}, rows)});
      check_exact(graph, runs, threaded_targets());
    }
  }
}

TEST_CASE("a widening matmul in several blocks of depth, with its left matrix transposed") {
  constexpr int depth = 9001;
  for (const auto& [left, right, result] : {mixtures[3], mixtures[5]}) {
    Graph graph;
    const GraphTensor x = transpose(graph.input("x", {depth, 7}, left));
    apply_op(ir::MatMul{result}, {x, graph.constant(whole_numbers(right, {depth, 65}))}).retrieve("y");
    check_exact(graph, {{whole_numbers(left, {depth, 7}, 2)}}, each_target());
  }
}

TEST_CASE("a widening matmul of two inputs") {
  for (const auto& [left, right, result] : mixtures) {
    Graph graph;
    const GraphTensor a = graph.input("a", {2, 9, 37}, left);
    apply_op(ir::MatMul{result}, {a, transpose(graph.input("b", {2, 21, 37}, right))}).retrieve("y");
    check_exact(graph, {{whole_numbers(left, {2, 9, 37}), whole_numbers(right, {2, 21, 37}, 2)}},
                std::array{Way{native_target()}});
  }
}

TEST_CASE("a gather from a matrix that a widening matmul has packed") {
  for (const auto& [left, right, result] : {mixtures[0], mixtures[3], mixtures[5]}) {
    Graph graph;
    const GraphTensor table = graph.constant(whole_numbers(right, {11, 70}));
    apply_op(ir::MatMul{result}, {graph.input("x", {3, 11}, left), table}).retrieve("y");
    gather(table, graph.input("ids", {3}, DType::i64), 1).retrieve("columns");
    check_exact(graph, {{whole_numbers(left, {3, 11}), Tensor::of<std::int64_t>({3}, {69, 0, 33})}},
                each_target());
  }
}

TEST_CASE("a quantised product is multiplied as bytes, exactly") {
  for (const DType left : {DType::u8, DType::i8}) {
    for (const DType right : {DType::u8, DType::i8}) {
      Graph graph;
      const auto wide = [](const GraphTensor& bytes) { return cast(bytes, DType::i32); };
      const GraphTensor x = wide(graph.input("x", {2, 5, 67}, left));
      const GraphTensor zeros = wide(graph.input("zeros", {5, 1}, left));
      const GraphTensor weight = wide(graph.constant(whole_numbers(right, {67, 40})));
      matmul(x - zeros, weight - wide(graph.constant(whole_numbers(right, {40}, 2)))).retrieve("centred");
      matmul(x - 3, weight).retrieve("fixed");
      matmul(x, weight).retrieve("plain");
      CHECK(count_widening(passes::optimize(graph.ir(), {.disabled_passes = {"cse"}})) == 3);
      check_exact(graph, {{whole_numbers(left, {2, 5, 67}), whole_numbers(left, {5, 1}, 3)}}, each_target());
    }
  }
}

TEST_CASE("near misses of a quantised product are left alone") {
  Graph graph;
  const GraphTensor x = cast(graph.input("x", {3, 2}, DType::u8), DType::i32);
  const GraphTensor bytes = graph.constant(Tensor::of<std::int32_t>({2, 2}, {1, 2, 3, 4}));
  matmul(x, graph.constant(Tensor::of<std::int32_t>({2, 2}, {0, 0, 256, 0}))).retrieve("too_wide");
  matmul(x - graph.input("zeros", {2}, DType::i32), bytes).retrieve("zeros_along_the_depth");
  matmul(5 - x, bytes).retrieve("negated");
  matmul(cast(graph.input("shorts", {3, 2}, DType::i16), DType::i32), bytes).retrieve("not_bytes");
  CHECK(count_widening(passes::optimize(graph.ir())) == 0);
}

// A tied embedding, a table of its own, a layer that is used twice and a convolution of single pixels.
Graph small_model() {
  Random random(1);
  Graph graph;
  const auto weight = [&](const Extents& extents) {
    return graph.constant(random.tensor(DType::f32, extents));
  };
  const GraphTensor ids = graph.input("ids", {graph.dim("batch"), 3}, DType::i64);
  const GraphTensor tied = weight({100, 70});
  const GraphTensor layer = weight({70, 70});
  const GraphTensor x = gather(tied, ids) + gather(weight({64, 70}), ids);
  const GraphTensor pixels = unsqueeze(tanh(matmul(matmul(x, layer), layer) / 32), 1);
  const ir::Conv single{.strides = {1, 1}, .dilations = {1, 1}, .before = {0, 0}, .after = {0, 0}};
  matmul(apply_op(single, {pixels, weight({1, 1, 70, 70})}), transpose(tied)).retrieve("y");
  return graph;
}

struct Format {
  PassOptions options;
  int bytes;     // of a weight
  double error;  // a few times the format's rounding step
};

std::vector<Format> formats() {
  return {{{.weights = WeightFormat::f16}, 2, 2e-3},
          {{.weights = WeightFormat::bf16}, 2, 1.6e-2},
          {{.weights = WeightFormat::int8}, 1, 3e-2},
          {{.precision = ProductPrecision::bf16}, 2, 3e-2}};
}

TEST_CASE("lower precision holds each weight once in its format, and stays within that format's error") {
  const Graph graph = small_model();
  const std::vector inputs = {Tensor::of<std::int64_t>({2, 3}, {0, 63, 5, 17, 5, 40})};
  const Tensor exact = reference::evaluate(graph.ir(), inputs).at(0);
  constexpr int weights = 100 * 70 + 64 * 70 + 2 * 70 * 70;
  CHECK(count_widening(passes::optimize(graph.ir())) == 0);
  for (const auto& [options, bytes, error] : formats()) {
    const ir::Graph lowered = passes::optimize(graph.ir(), options);
    CHECK(count_widening(lowered) == 4);
    CHECK(constant_bytes(lowered) >= weights * bytes);
    CHECK(constant_bytes(lowered) < weights * bytes + 4000);  // for the scales
    const Tensor rounded = reference::evaluate(lowered, inputs).at(0);
    CHECK(largest_error(rounded, exact) > 1e-5);
    CHECK(largest_error(rounded, exact) < error);
    for (const Target& target : all_targets()) {
      const Tensor result = compile(graph, {target, options}).make_context().run(inputs).at(0);
      // A factor that lies between two bf16s may go to either.
      CHECK(largest_error(result, rounded) < (options.precision == ProductPrecision::bf16 ? 4e-3 : 1e-5));
    }
  }
}

TEST_CASE("the scales of a long table stay in f32") {
  Graph graph;
  const GraphTensor ids = graph.input("ids", {3}, DType::i64);
  gather(graph.constant(Random(1).tensor(DType::f32, {5000, 8})), ids).retrieve("y");
  CHECK(constant_bytes(passes::optimize(graph.ir(), {.weights = WeightFormat::int8})) ==
        5000 * 8 + (5000 + 8) * 4);
}

TEST_CASE("int8 keeps a row of small weights that meets a large activation") {
  Graph graph;
  Tensor weight = Random(1).tensor(DType::f32, {64, 64});
  for (float& small : weight.mutable_data<float>().first(64)) small /= 1000;
  matmul(graph.input("x", {1, 64}), graph.constant(weight)).retrieve("y");
  std::vector inputs = {Tensor(DType::f32, {1, 64})};
  inputs[0].mutable_data<float>()[0] = 1000;
  const ir::Graph lowered = passes::optimize(graph.ir(), {.weights = WeightFormat::int8});
  REQUIRE(count_widening(lowered) == 1);
  CHECK(largest_error(reference::evaluate(lowered, inputs).at(0),
                      reference::evaluate(graph.ir(), inputs).at(0)) < 0.51 / 127);
}

TEST_CASE("a weight that a format cannot hold stays as it is") {
  const auto narrows = [](float extreme, WeightFormat format) {
    Graph graph;
    Tensor weight(DType::f32, {64, 64});
    weight.mutable_data<float>()[7] = extreme;
    matmul(graph.input("x", {1, 64}), graph.constant(weight)).retrieve("y");
    return count_widening(passes::optimize(graph.ir(), {.weights = format})) == 1;
  };
  CHECK(narrows(65519, WeightFormat::f16));
  CHECK(!narrows(65520, WeightFormat::f16));
  CHECK(narrows(65520, WeightFormat::bf16));
  CHECK(!narrows(-INFINITY, WeightFormat::bf16));
  CHECK(!narrows(NAN, WeightFormat::int8));
  CHECK_ERROR(passes::optimize(small_model().ir(),
                               {.weights = WeightFormat::int8, .precision = ProductPrecision::bf16}),
              invalid_argument, "no other format");
}

// Only the CPU promises this.
TEST_CASE("in lower precision too, a row's bits depend on neither the batch nor the threads" *
          doctest::skip(native_target().cuda_options().has_value())) {
  Random random(1);
  Graph graph;
  matmul(graph.input("x", {graph.dim("m"), 301}), graph.constant(random.tensor(DType::f32, {301, 200})))
      .retrieve("y");
  const Tensor rows = random.tensor(DType::f32, {29, 301});
  const Tensor first = Tensor::of({1, 301}, std::vector(rows.data().begin(), rows.data().begin() + 301));
  for (const Format& format : formats()) {
    const Executable executable = compile(graph, {.passes = format.options});
    const Tensor alone = executable.make_context({.threads = 1}).run(std::vector{first}).at(0);
    const Tensor together = executable.make_context({.threads = 3}).run(std::vector{rows}).at(0);
    CHECK(std::ranges::equal(alone.data(), together.data().first(200)));
  }
}

}  // namespace
}  // namespace sinter::test
