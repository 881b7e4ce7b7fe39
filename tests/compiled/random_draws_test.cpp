// Random bits, and the uniform and normal draws that are made of them.
#include <cmath>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tests/compiled/known_values.hpp"

namespace sinter::test {
namespace {

// The key of Random123's third known-answer test.
constexpr std::uint64_t digits_of_pi = 0x0370734413198A2E;

Tensor key_of(std::uint64_t key) { return Tensor::of<std::uint64_t>({}, {key}); }

GraphTensor random_bits(const GraphTensor& key, Shape shape, std::int64_t stream = 0) {
  return make_op(ir::RandomBits{std::move(shape), stream}, {key}, Location::current());
}

void compile_for_native_target(Graph& graph) {
  if (native_target().cuda_options()) {
    graph.compile(GenericCompiler{}, CudaCompiler{});
  } else {
    graph.compile(GenericCompiler{}, CpuCompiler{});
  }
}

// Every output of the next run.
std::vector<Tensor> next_run(Graph& graph) {
  graph.execute();
  std::vector<Tensor> values;
  for (const GraphTensor& output : graph.outputs()) values.push_back(output.value());
  return values;
}

double moment(const Tensor& sample, int order) {
  double total = 0;
  for (std::int64_t i = 0; i < sample.size(); ++i) total += std::pow(sample.as_double(i), order);
  return total / static_cast<double>(sample.size());
}

// The first value is Random123's own answer. Its other two tests have counters that no tensor reaches, so the
// rest are from a separate implementation that passes all three.
TEST_CASE("random bits are Threefry-2x32's") {
  KnownValues cases;
  const GraphTensor key = cases.input({}, key_of(digits_of_pi));
  cases.expect(random_bits(cases.input({}, key_of(0)), {}), {}, {0x6B200159});
  cases.expect(random_bits(key, {2, 2}), {2, 2}, {0x41485429, 0x916A90D0, 0x20A2094F, 0x6D92A47B});
  cases.expect(random_bits(key, {2}, 1), {2}, {0xA3767C72, 0x0E5BD8C3});
  cases.check();
}

TEST_CASE("the counter of random bits has 64 bits") {
  constexpr std::int64_t carry = std::int64_t{1} << 32;
  Graph graph;
  const GraphTensor key = graph.input("key", {}, DType::u64).set(key_of(digits_of_pi));
  const GraphTensor bits = slice(random_bits(key, {2 * carry}), 0, {carry - 1, carry + 2}).retrieve();
  compile_for_native_target(graph);
  graph.execute();
  CHECK(bits.data<std::uint32_t>() == std::vector<std::uint32_t>{0x39B5869F, 0xD1D7B310, 0x610B14E5});
}

TEST_CASE("each kind of kernel draws the reference's bits") {
  Graph graph;
  const Dim n = graph.dim("n");
  const GraphTensor key = graph.input("key", {}, DType::u64);
  const GraphTensor x = graph.input("x", {n, 19}, DType::u32);
  random_bits(key, {n, 19}, 1).retrieve("plain");
  transpose(random_bits(key, {n, 19}, 2)).retrieve("permuted");
  (x ^ random_bits(key, {n, 1}, 3)).retrieve("stretched");
  max(random_bits(key, {19, n}, 4), 1).retrieve("reduced");
  (matmul(x, transpose(x)) ^ random_bits(key, {n, n}, 5)).retrieve("after_matmul");
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64})
    uniform(graph, {n, 3}, {.dtype = dtype, .seed = 7}).retrieve();

  std::vector<Trial> trials;
  for (const std::int64_t size : {0, 1, 37}) {
    const std::vector<Tensor> inputs{key_of(digits_of_pi + size), Random(1).tensor(DType::u32, {size, 19})};
    trials.push_back({inputs, Expectation(Runner(graph.ir(), {.passes = false}).run(inputs))});
  }
  const Comparison result = compare_ways(graph.ir(), trials, each_target_and_one_more(0));
  CHECK_MESSAGE(result.agrees(), result.faults);
}

TEST_CASE("a draw joins the kernel that uses it, unless a broadcast would repeat it") {
  const auto kernels = [](const Shape& mask) {
    Graph graph;
    where(uniform(graph, mask, {.seed = 1}) < 0.5, graph.input("x", {64, 256}), 0).retrieve();
    return fusion::fuse(graph.ir()).groups.size();
  };
  CHECK(kernels({64, 256}) == 1);
  CHECK(kernels({256}) == 2);
}

TEST_CASE("uniform and normal draws have the moments of their distributions") {
  constexpr std::int64_t count = 1 << 15;
  const double margin = 4.5 / std::sqrt(count);  // for a mean of terms whose variance is 1
  Graph graph;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    uniform(graph, {count}, {.dtype = dtype, .seed = 1}).retrieve();
    normal(graph, {count}, {.dtype = dtype, .seed = 2}).retrieve();
  }
  compile_for_native_target(graph);
  const std::vector<Tensor> samples = next_run(graph);
  for (std::size_t i = 0; i < samples.size(); i += 2) {
    const Tensor flat = samples[i].cast(DType::f64);
    CHECK(std::ranges::min(flat.data<double>()) >= 0);
    CHECK(std::ranges::max(flat.data<double>()) < 1);
    CHECK(std::abs(moment(flat, 1) - 0.5) < margin * std::sqrt(1.0 / 12));
    CHECK(std::abs(moment(flat, 2) - 1.0 / 3) < margin * std::sqrt(4.0 / 45));
    const Tensor& bell = samples[i + 1];
    CHECK(std::abs(moment(bell, 1)) < margin);
    CHECK(std::abs(moment(bell, 2) - 1) < margin * std::sqrt(2));
    CHECK(std::abs(moment(bell, 3)) < margin * std::sqrt(15));
    CHECK(std::abs(moment(bell, 4) - 3) < margin * std::sqrt(96));
  }
}

TEST_CASE("a draw with a seed repeats, and one without is new in each run") {
  Graph graph;
  for (const std::uint64_t seed : {5, 5, 6}) uniform(graph, {33}, {.seed = seed}).retrieve();
  uniform(graph, {33}).retrieve();
  const std::vector<Tensor> first = next_run(graph);
  const std::vector<Tensor> second = next_run(graph);
  CHECK(first[0] == first[1]);
  CHECK(first[0] != first[2]);
  CHECK(first[0] == second[0]);
  CHECK(first[3] != second[3]);

  compile_for_native_target(graph);
  graph.seed(0);
  CHECK(next_run(graph) == first);
  CHECK(next_run(graph) == second);
  graph.seed(1);
  const std::vector<Tensor> reseeded = next_run(graph);
  CHECK(reseeded[0] == first[0]);
  CHECK(reseeded[3] != first[3]);
}

TEST_CASE("two dropouts of one tensor differ, and an unused third changes neither") {
  const std::vector inputs = {repeated(Tensor::of<float>({1}, {1}), {67})};
  const auto masks = [&](std::optional<int> unused_before, const Way& way) {
    Graph graph;
    const GraphTensor x = graph.input("x", {67});
    const auto dropout = [&] { return where(uniform(graph, x.shape()) < 0.5, 0, x); };
    for (int i = 0; i < 3; ++i) {
      if (unused_before == i) dropout();
      if (i < 2) dropout().retrieve();
    }
    // The snapshot is what every compile starts from, and it numbers the draws.
    return Runner(GraphState::of(graph).snapshot().graph, way).run(inputs);
  };
  const Way reference{.passes = false};
  const std::vector<Tensor> expected = masks({}, reference);
  CHECK(expected[0] != expected[1]);
  for (const int position : {0, 1, 2}) CHECK(masks(position, reference) == expected);
  for (const Way& way : all_ways()) {
    INFO(to_string(way));
    CHECK(masks(1, way) == expected);
  }
}

}  // namespace
}  // namespace sinter::test
