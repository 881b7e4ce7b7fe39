// Scans, sorts and scatters: their definitions, and their kernels at sizes around the edges of vectors,
// teams, tiles and pieces.
#include <cmath>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/gradient.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/compiled/known_values.hpp"

namespace sinter::test {
namespace {

constexpr std::array all_modes = {ScatterMode::replace, ScatterMode::add, ScatterMode::mul, ScatterMode::max,
                                  ScatterMode::min};

GraphTensor linear_scan(const GraphTensor& a, const GraphTensor& b, int axis, bool reverse = false) {
  return make_op(ir::Scan{ir::ScanKind::linear, axis, reverse}, {a, b}, Location::current());
}

std::vector<Way> native_way() { return {{.target = native_target(), .threads = 3}}; }

// Indices from `-extent` to below `extent`.
Tensor random_indices(const Extents& extents, std::int64_t extent) {
  Random random(2);
  Tensor indices(DType::i64, extents);
  for (std::int64_t& index : indices.mutable_data<std::int64_t>()) index = random.below(2 * extent) - extent;
  return indices;
}

// The reference evaluator, and compiled with passes on, with them off, and with the values as constants.
std::vector<Way> exact_ways() {
  const Target target = native_target();
  return {{}, {target}, {.target = target, .passes = false}, {.target = target, .constants = true}};
}

std::string families_of(const Graph& graph) {
  std::string text;
  for (const fusion::Group& group : fusion::fuse(passes::optimize(graph.ir())).groups) {
    text += to_string(group.family);
    text += to_string(group.space);
  }
  return text;
}

TEST_CASE("scans give the values worked out by hand") {
  KnownValues known;
  const GraphTensor x = known.given({4}, {1, 2, 3, 4});
  known.expect(cumsum(x), {1, 3, 6, 10});
  known.expect(grad(sum(cumsum(x)), x), {4, 3, 2, 1});
  known.expect(cumsum(x, 0, {.exclusive = true, .reverse = true}), {9, 7, 4, 0});
  const GraphTensor y = known.given({2, 3}, {1, 2, 3, 2, 0, 3});
  known.expect(cumprod(y), {1, 2, 6, 2, 0, 0});
  known.expect(grad(sum(cumprod(y)), y), {9, 4, 2, 1, 8, 0});
  known.expect(cumprod(y, 0, {.reverse = true}), {2, 0, 9, 2, 0, 3});
  known.expect(linear_scan(known.given({4}, {NAN, 2, 0, -1}), x, 0), {1, 4, 3, 1});
  known.expect(cumsum(known.given({4}, {-0.0, -0.0, HUGE_VAL, -HUGE_VAL})), {-0.0, -0.0, HUGE_VAL, NAN});
  known.expect(cumsum(known.given({3}, {100, 100, 100}, DType::i8)), {100, -56, 44});
  known.check(exact_ways());
}

TEST_CASE("sorts give the values worked out by hand") {
  KnownValues known;
  const GraphTensor x = known.given({8}, {2, NAN, 0, -HUGE_VAL, -0.0, 2, -NAN, HUGE_VAL});
  known.expect(argsort(x), {3, 2, 4, 0, 5, 7, 1, 6});
  known.expect(sort(x, 0, true), {NAN, NAN, HUGE_VAL, 2, 2, 0, -0.0, -HUGE_VAL});
  const TopK top = top_k(known.given({3, 2}, {5, -1, 7, -1, 7, -3}, DType::i32), 2, 0);
  known.expect(top.values, {7, -1, 7, -1});
  known.expect(top.indices, {1, 0, 2, 1});
  known.check(exact_ways());
}

TEST_CASE("scatters give the values worked out by hand") {
  KnownValues known;
  const GraphTensor x = known.given({3, 2}, {1, 2, 3, 4, 5, 6});
  const GraphTensor rows = known.given({3}, {2, 0, -1}, DType::i32);
  const GraphTensor updates = known.given({3, 2}, {7, -1, 2, 0, 3, 9});
  known.expect(scatter(x, rows, updates), {2, 0, 3, 4, 3, 9});
  known.expect(scatter(x, rows, updates, 0, ScatterMode::add), {3, 2, 3, 4, 15, 14});
  known.expect(scatter(x, rows, updates, 0, ScatterMode::mul), {2, 0, 3, 4, 105, -54});
  known.expect(scatter(x, rows, updates, 0, ScatterMode::max), {2, 2, 3, 4, 7, 9});
  known.expect(scatter(x, rows, updates, 0, ScatterMode::min), {1, 0, 3, 4, 3, -1});
  const GraphTensor places = known.given({2, 3}, {1, 1, 0, 0, 0, 0}, DType::u8);
  known.expect(scatter_elements(x, places, transpose(updates), 1), {3, 2, 9, 4, 5, 6});
  known.expect(grad(sum(gather(x, rows)), x), {1, 1, 0, 0, 2, 2});
  known.check(exact_ways());
}

TEST_CASE("16-bit sums accumulate in f32 or better") {
  // Counting in bf16 stops at 256.
  constexpr int count = 1024;
  KnownValues known;
  const GraphTensor ones = known.given({count}, std::vector<double>(count, 1), DType::bf16);
  const GraphTensor places = known.given({count}, std::vector<double>(count, 1), DType::i64);
  known.expect(scatter(known.given({2}, {0, 0}, DType::bf16), places, ones, 0, ScatterMode::add), {0, count});
  known.expect(slice(cumsum(ones), 0, {.start = -1}), {count});
  known.check(exact_ways());
}

TEST_CASE("a long line's cumsum is rounded once") {
  constexpr int length = 100'000;
  Graph graph;
  cumsum(graph.input("x", {graph.dim("length")})).retrieve();
  const std::vector inputs{tensor_of(DType::f32, {length}, std::vector<double>(length, 0.1))};
  std::vector<double> sums(length);
  for (int i = 0; i < length; ++i) sums[i] = (i + 1) * static_cast<double>(0.1F);
  const Expectation expected(std::vector{tensor_of(DType::f32, {length}, sums)});
  const Comparison result = compare_ways(graph.ir(), std::vector<Trial>{{inputs, expected}}, native_way());
  CHECK_MESSAGE(result.agrees(), result.faults);
}

TEST_CASE("scans along and across lines of any length") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("rows"), graph.dim("columns")});
  const GraphTensor whole = graph.input("whole", x.shape(), DType::i32);
  for (const int axis : {0, 1}) {
    cumsum(whole, axis, {.reverse = axis == 0}).retrieve();
    cumprod(whole * 2 + 1, axis, {.reverse = axis == 1}).retrieve();
    linear_scan(whole * 2 + 1, whole, axis, axis == 0).retrieve();
    linear_scan(x, x * x, axis, axis == 1).retrieve();
  }
  const std::vector<Extents> sizes{{0, 3}, {3, 0}, {1, 1}, {2, 15}, {16, 16}, {33, 17}, {9, 130}, {2, 8300}};
  check_agreement(graph, runs_at(graph, {"rows", "columns"}, sizes), threaded_targets());
}

TEST_CASE("scans of fixed shapes") {
  Graph graph;
  for (const Shape& shape :
       {Shape{70, 3}, Shape{3, 200}, Shape{12'500}, Shape{8'200, 2}, Shape{3, 5, 1}, Shape{2, 0}}) {
    const GraphTensor x = graph.input(to_string(shape), shape, DType::i64);
    for (int axis = 0; axis < x.rank(); ++axis) linear_scan(x * 2 + 1, x, axis, axis == 0).retrieve();
  }
  check_agreement(graph, {random_inputs(graph)}, native_way());
}

TEST_CASE("sorts of lines of any length, whole and in part") {
  Graph graph;
  // Few different keys, so that most are ties.
  const GraphTensor x = graph.input("x", {graph.dim("rows"), graph.dim("columns")}, DType::i8);
  const GraphTensor y = graph.input("y", x.shape());
  argsort(x).retrieve();
  sort(y, 0, true).retrieve();
  top_k(x, min(x.dim(1), 5)).indices.retrieve();
  top_k(y, min(x.dim(1), 50)).values.retrieve();
  top_k(y, x.dim(1) / 3, 1, false).indices.retrieve();
  const std::vector<Extents> sizes{{0, 3}, {3, 0}, {1, 1}, {2, 2}, {3, 16}, {70, 17}, {9, 100}, {1, 4500}};
  check_agreement(graph, runs_at(graph, {"rows", "columns"}, sizes), threaded_targets());
}

TEST_CASE("scatters of slices of any size") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("outer"), graph.dim("rows"), graph.dim("columns")});
  const GraphTensor indices = graph.input("indices", {2, graph.dim("count")}, DType::i64);
  const GraphTensor updates = graph.input("updates", {x.dim(0), 2, indices.dim(1), x.dim(2)});
  scatter(x, indices, updates, 1).retrieve();
  scatter(zeros_like(x), indices, updates, 1, ScatterMode::add).retrieve();
  Runs runs = runs_at(graph, {"outer", "rows", "columns", "count"},
                      {{0, 2, 3, 1},
                       {2, 0, 3, 0},
                       {2, 3, 0, 1},
                       {2, 3, 5, 0},
                       {1, 1, 1, 3},
                       {3, 7, 17, 9},
                       {1, 5, 3, 300},
                       {1, 131, 260, 40}});
  for (std::vector<Tensor>& run : runs) run[1] = random_indices(run[1].extents(), run[0].extents()[1]);
  check_agreement(graph, runs, threaded_targets());
}

TEST_CASE("scatters of elements, on each axis and into a corner of the data") {
  for (const int axis : {0, 1, 2}) {
    CAPTURE(axis);
    Graph graph;
    const GraphTensor x = graph.input("x", {graph.dim("a"), graph.dim("b"), graph.dim("c")});
    const GraphTensor indices =
        graph.input("indices", {graph.dim("i"), graph.dim("j"), graph.dim("k")}, DType::i64);
    const GraphTensor updates = graph.input("updates", indices.shape());
    scatter_elements(x, indices, updates, axis, axis == 1 ? ScatterMode::add : ScatterMode::replace)
        .retrieve();
    std::vector<Extents> sizes{{2, 3, 4, 0, 1, 2},   {1, 1, 1, 1, 1, 1}, {3, 4, 19, 3, 4, 19},
                               {5, 20, 18, 2, 7, 3}, {2, 2, 2, 2, 2, 1}, {1, 1, 1, 1, 1, 1}};
    sizes[4][3 + axis] = 40;
    sizes[5][axis] = 33'000;
    sizes[5][3 + axis] = 50;
    Runs runs = runs_at(graph, {"a", "b", "c", "i", "j", "k"}, sizes);
    for (std::vector<Tensor>& run : runs) run[1] = random_indices(run[1].extents(), run[0].extents()[axis]);
    check_agreement(graph, runs, native_way());
  }
}

TEST_CASE("each dtype, with its special values") {
  Graph graph;
  constexpr int length = 70;
  const GraphTensor indices = graph.input("indices", {length}, DType::i64);
  std::vector inputs{random_indices({length}, length)};
  std::size_t turn = 0;
  for (const DType dtype : all_dtypes) {
    const GraphTensor x = graph.input(std::string(to_string(dtype)), {length}, dtype);
    inputs.push_back(repeated(special_values(dtype), {length}));
    argsort(x, 0, turn % 2 == 0).retrieve();
    const ScatterMode mode =
        dtype == DType::boolean ? ScatterMode::max : all_modes.at(turn++ % all_modes.size());
    scatter(x, indices, flip(x, 0), 0, mode).retrieve();
    if (dtype == DType::boolean) continue;
    cumsum(graph.input(std::string(to_string(dtype)) + "_terms", {length}, dtype)).retrieve();
    inputs.push_back(Random(1).tensor(dtype, {length}));
  }
  check_agreement(graph, {inputs}, native_way(), 0.02);
}

TEST_CASE("a scatter reports an index out of range") {
  Graph graph;
  const GraphTensor x = graph.input("x", {4, 3});
  scatter(x, graph.input("rows", {2}, DType::i64), slice(x, 0, {.stop = 2})).retrieve();
  scatter_elements(x, graph.input("places", {4, 1}, DType::i64), slice(x, 1, {.stop = 1}), 1).retrieve();
  for (const Way& way : {Way{}, Way{native_target()}}) {
    Runner runner(graph.ir(), way);
    const auto run = [&](double row, double place) {
      runner.run(std::vector{Random(1).tensor(DType::f32, {4, 3}), tensor_of(DType::i64, {2}, {1, row}),
                             tensor_of(DType::i64, {4, 1}, {0, 1, place, 2})});
    };
    CHECK_THROWS_WITH_AS(run(4, 0), doctest::Contains("index 4 is out of range for an axis of size 4"),
                         Error);
    CHECK_THROWS_WITH_AS(run(0, -4), doctest::Contains("index -4 is out of range for an axis of size 3"),
                         Error);
    CHECK_NOTHROW(run(-4, -3));
  }
}

TEST_CASE("producers and epilogues join the kernel") {
  Graph graph;
  const GraphTensor x = graph.input("x", {6, 40});
  const GraphTensor indices = graph.input("indices", {6}, DType::i64);
  std::string families;
  SUBCASE("of a scan") {
    const GraphTensor weights = exp(x).retrieve();
    transpose(cumsum(weights) - weights).retrieve();
    families = "scan[6,40]";
  }
  SUBCASE("of a sort, which orders only the ranks that are used") {
    const TopK top = top_k(-x, 3);
    (top.indices + 1).retrieve();
    gather_elements(x, top.indices, 1).retrieve();
    families = "sort[6,3]";
  }
  SUBCASE("of a scatter") {
    (x - scatter(zeros_like(x), indices, tanh(x), 0, ScatterMode::add) * 0.5).retrieve();
    families = "scatter[6,40]";
  }
  CHECK(families_of(graph) == families);
  check_agreement(graph, {{Random(1).tensor(DType::f32, {6, 40}), random_indices({6}, 6)}}, native_way());
}

TEST_CASE("a kernel's result takes an operand's place only where that is safe") {
  Graph graph;
  const GraphTensor x = graph.input("x", {40, 40}, DType::i64);
  const GraphTensor indices = graph.input("indices", {40}, DType::i64);
  // Each result has one reader, and the size of the next.
  GraphTensor y = cumsum(cumsum(x, 0), 1, {.reverse = true});
  y = cumsum(transpose(y));
  y = cumsum(flip(y, 1));
  y = argsort(y, 0);
  y = scatter(y, indices, y, 0, ScatterMode::add);
  cumsum(y).retrieve();
  check_agreement(graph, {{Random(1).tensor(DType::i64, {40, 40}), random_indices({40}, 40)}}, native_way());
}

TEST_CASE("each of them updates the state that it reads") {
  Graph graph;
  const Tensor initial = tensor_of(DType::i64, {4}, {3, 1, 4, 2});
  const GraphTensor sums = graph.state("sums", initial);
  const GraphTensor order = graph.state("order", initial);
  const GraphTensor counts = graph.state("counts", initial);
  sums.update(cumsum(sums));
  order.update(argsort(order));
  counts.update(counts +
                scatter(counts, graph.input("indices", {4}, DType::i64), counts, 0, ScatterMode::add));
  Context context = compile(graph, {.target = native_target()}).make_context();
  for (int run = 0; run < 2; ++run) context.run(std::vector{tensor_of(DType::i64, {4}, {1, 0, 0, 2})});
  CHECK(context.state().get("sums") == tensor_of(DType::i64, {4}, {3, 7, 15, 25}));
  CHECK(context.state().get("order") == tensor_of(DType::i64, {4}, {2, 0, 3, 1}));
  CHECK(context.state().get("counts") == tensor_of(DType::i64, {4}, {37, 21, 24, 8}));
}

}  // namespace
}  // namespace sinter::test
