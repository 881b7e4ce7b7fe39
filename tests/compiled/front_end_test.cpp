// The ops that the front end builds out of others. The expected values are NumPy's.
#include <cmath>

#include "sinter/tests/compiled/known_values.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

TEST_CASE("rounding, clipping and floor division") {
  KnownValues cases;
  const GraphTensor x = cases.vector({0.125, 0.375, -2.718, 1250, 1350, -0.001, HUGE_VAL, NAN});
  cases.expect(round(x, 2), {8}, {0.12, 0.38, -2.72, 1250, 1350, -0.0, HUGE_VAL, NAN});
  cases.expect(round(x, -2), {8}, {0, 0, -0.0, 1200, 1400, -0.0, HUGE_VAL, NAN});
  cases.expect(clip(x, -1, 0.25), {8}, {0.125, 0.25, -1, 0.25, 0.25, -0.001, 0.25, NAN});
  cases.expect(clip(x, 2, 1), {8}, {1, 1, 1, 1, 1, 1, 1, NAN});
  // NumPy overflows to infinity here.
  cases.expect(round(cases.vector({3e38}), 3), {1}, {3e+38});
  cases.expect(round(cases.vector({1000.5, 0.25}, DType::f16), 2), {2}, {1000.5, 0.25});
  for (const DType dtype : {DType::f32, DType::f64}) {
    const GraphTensor a = cases.vector({7, -7, 7, -7, 1, -1, 0, 1, -1, HUGE_VAL, 5}, dtype);
    const GraphTensor b = cases.vector({2, 2, -2, -2, 0.1, HUGE_VAL, -3, 0, -4, 2, NAN}, dtype);
    cases.expect(floor_div(a, b), {11}, {3, -4, -4, 3, 9, -1, -0.0, HUGE_VAL, 0, NAN, NAN});
  }
  const GraphTensor a = cases.vector({7, -7, 7, -7, -8, 1, -128}, DType::i8);
  const GraphTensor b = cases.vector({2, 2, -2, -2, 2, 0, -1}, DType::i8);
  cases.expect(floor_div(a, b), {7}, {3, -4, -4, 3, -4, 0, -128});
  cases.expect(clip(a, b, 5), {7}, {5, 2, 5, -2, 2, 1, -1});
  const GraphTensor u = cases.vector({0, 7, 8, 4294967295}, DType::u32);
  cases.expect(floor_div(u, 8), {4}, {0, 0, 1, 536870911});
  cases.expect(u / (1U << 31), {4}, {0, 0, 0, 1});
  cases.check();
}

TEST_CASE("variances, and sums that undo a broadcast") {
  KnownValues cases;
  const Dim n = cases.dim("n", 2);
  const GraphTensor x = square(cases.counting({n, 3}));
  cases.expect(var(x), {}, {149.13889});
  cases.expect(var(x, 0), {3}, {56.25, 110.25, 182.25});
  cases.expect(var(x, -1, true, 1), {2, 1}, {16.333333, 100.33333});
  cases.expect(var(x, 0, false, 2), {3}, {HUGE_VAL, HUGE_VAL, HUGE_VAL});
  cases.expect(var(cases.vector({50000, 50001, 50002})), {}, {0.66666667});
  cases.expect(var(cases.counting({0})), {}, {NAN});
  cases.expect(sum_to(x, {3}), {3}, {17, 29, 45});
  cases.expect(sum_to(x, {n, 1}), {2, 1}, {14, 77});
  cases.expect(sum_to(x, {}), {}, {91});
  cases.expect(sum_to(x, {n, 3}), {2, 3}, {1, 4, 9, 16, 25, 36});
  cases.expect(sum_to(cases.counting({0, 2}), {1, 2}), {1, 2}, {0, 0});
  cases.check(3e-5);
}

TEST_CASE("stacking, splitting, flipping, diagonals and triangles") {
  KnownValues cases;
  for (const Shape& shape : {Shape{2, 4}, Shape{cases.dim("rows", 2), cases.dim("columns", 4)}}) {
    const GraphTensor x = cases.counting(shape, DType::i32);
    cases.expect(stack({x, -x}, 1), {2, 2, 4}, {1, 2, 3, 4, -1, -2, -3, -4, 5, 6, 7, 8, -5, -6, -7, -8});
    cases.expect(stack({x}, -1), {2, 4, 1}, {1, 2, 3, 4, 5, 6, 7, 8});
    cases.expect(split(x, 2, -1)[1], {2, 2}, {3, 4, 7, 8});
    cases.expect(split_sizes(x, {1, 0, x.dim(1) - 1}, 1)[2], {2, 3}, {2, 3, 4, 6, 7, 8});
    cases.expect(flip(x, 0), {2, 4}, {5, 6, 7, 8, 1, 2, 3, 4});
    cases.expect(flip(x, -1), {2, 4}, {4, 3, 2, 1, 8, 7, 6, 5});
    cases.expect(swapaxes(x, 0, -1), {4, 2}, {1, 5, 2, 6, 3, 7, 4, 8});
    cases.expect(diagonal(x), {2}, {1, 6});
    cases.expect(diagonal(x, 3), {1}, {4});
    cases.expect(diagonal(x, -1), {1}, {5});
    cases.expect(diagonal(x, 4), {0}, {});
    cases.expect(diagonal(x, -9), {0}, {});
    cases.expect(diagonal(transpose(x), -1), {2}, {2, 7});
    cases.expect(tril(x), {2, 4}, {1, 0, 0, 0, 5, 6, 0, 0});
    cases.expect(tril(x, -1), {2, 4}, {0, 0, 0, 0, 5, 0, 0, 0});
    cases.expect(triu(x, 2), {2, 4}, {0, 0, 3, 4, 0, 0, 0, 8});
    cases.expect(triu(x > 2), {2, 4}, {0, 0, 1, 1, 0, 1, 1, 1});
  }
  cases.expect(diagonal(cases.counting({2, 2, 3}), 1), {2, 2}, {2, 6, 8, 12});
  const GraphTensor empty = cases.counting({cases.dim("none", 0), 2});
  cases.expect(flip(empty, 0), {0, 2}, {});
  cases.expect(diagonal(empty), {0}, {});
  cases.expect(tril(cases.input({2, 2}, tensor_of(DType::f32, {2, 2}, {1, NAN, 3, 4}))), {2, 2},
               {1, 0, 3, 4});
  cases.check();
}

TEST_CASE("padding in each mode") {
  KnownValues cases;
  for (const Dim& length : {Dim(3), cases.dim("n", 3)}) {
    const GraphTensor x = cases.counting({length});
    cases.expect(pad(x, {{1, 2}}, {.value = 9}), {6}, {9, 1, 2, 3, 9, 9});
    cases.expect(pad(x, {{2, 5}}, {.mode = PadMode::edge}), {10}, {1, 1, 1, 2, 3, 3, 3, 3, 3, 3});
    cases.expect(pad(x, {{2, 5}}, {.mode = PadMode::reflect}), {10}, {3, 2, 1, 2, 3, 2, 1, 2, 3, 2});
    cases.expect(pad(x, {{2, 5}}, {.mode = PadMode::wrap}), {10}, {2, 3, 1, 2, 3, 1, 2, 3, 1, 2});
    cases.expect(pad(x, {{-1, 1}}), {3}, {2, 3, 0});
    cases.expect(pad(x, {{0, -3}}), {0}, {});
  }
  const GraphTensor row = cases.counting({1, 2});
  cases.expect(pad(row, {{1, 0}, {0, 1}}, {.mode = PadMode::reflect}), {2, 3}, {1, 2, 1, 1, 2, 1});
  cases.expect(pad(row, {{1, 0}, {0, 1}}), {2, 3}, {0, 0, 0, 1, 2, 0});
  cases.expect(pad(cases.counting({0}), {{1, 1}}), {2}, {0, 0});
  cases.check();
}

TEST_CASE("scans that leave each element out, or run backwards") {
  KnownValues cases;
  const GraphTensor x = cases.counting({2, cases.dim("n", 3)});
  cases.expect(cumsum(x), {2, 3}, {1, 3, 6, 4, 9, 15});
  cases.expect(cumsum(x, 0, {.exclusive = true}), {2, 3}, {0, 0, 0, 1, 2, 3});
  cases.expect(cumprod(x, 1, {.reverse = true}), {2, 3}, {6, 6, 3, 120, 30, 6});
  cases.expect(cumprod(x, 1, {.exclusive = true, .reverse = true}), {2, 3}, {6, 3, 1, 30, 6, 1});
  cases.check();
}

TEST_CASE("creators") {
  KnownValues cases;
  Graph& graph = cases.graph;
  const Dim n = cases.dim("n", 2);
  cases.expect(ones_like(cases.counting({n})), {2}, {1, 1});
  cases.expect(full(graph, {n, 2}, -3, DType::i8), {2, 2}, {-3, -3, -3, -3});
  cases.expect(zeros(graph, {}), {}, {0});
  cases.expect(arange(graph, 2, 11, 3, DType::i32), {3}, {2, 5, 8});
  cases.expect(arange(graph, 1, 0, -0.25), {4}, {1, 0.75, 0.5, 0.25});
  cases.expect(arange(graph, 0, 0.35, 0.1), {4}, {0, 0.1, 0.2, 0.3});
  cases.expect(arange(graph, 3, 1), {0}, {});
  cases.expect(arange(graph, 253, 256, 1, DType::u8), {3}, {253, 254, 255});
  cases.expect(arange(graph, 0, 2e19, 8e18), {3}, {0, 8e+18, 1.6e+19});
  cases.expect(eye(graph, n, 3), {2, 3}, {1, 0, 0, 0, 1, 0});
  cases.expect(eye(graph, 3, n, -1, DType::boolean), {3, 2}, {0, 0, 1, 0, 0, 1});
  cases.check();
}

TEST_CASE("bad arguments are refused in the op's own name") {
  Graph graph;
  const GraphTensor x = graph.input("x", {2, 3});
  const GraphTensor row = graph.input("row", {1, 3}, DType::i32);
  CHECK_ERROR(round(x, 39), invalid_argument,
              "round: decimals must lie in -38..38: f32[2,3] (front_end_test.cpp:");
  CHECK_ERROR(round(row, 1), type_mismatch, "round: is not defined on i32");
  CHECK_ERROR(var(row), type_mismatch, "var: needs a floating-point operand");
  CHECK_ERROR(sum_to(x, {2}), shape_mismatch, "sum_to: [2] does not broadcast to it");
  CHECK_ERROR(sum_to(row, {graph.dim("n"), 3}), shape_mismatch, "sum_to: [n,3] does not broadcast to it");
  CHECK_ERROR(stack({}), invalid_argument, "stack: there are no pieces");
  CHECK_ERROR(stack({x, x}, 3), invalid_argument, "stack: there is no axis 3");
  CHECK_ERROR(stack({x, transpose(x)}), shape_mismatch, "stack: shapes differ: f32[2,3] and f32[3,2]");
  CHECK_ERROR(split(x, 0, 0), invalid_argument, "split: the count must be positive");
  CHECK_ERROR(split(x, 1LL << 50, 1), shape_mismatch, "split: axis 1 does not divide into");
  CHECK_ERROR(split_sizes(x, {1, 1}, 1), shape_mismatch, "split: the sizes [1,1] do not make up axis 1");
  CHECK_ERROR(tril(flatten(x)), shape_mismatch, "tril: needs at least two axes");
  CHECK_ERROR(pad(row, {{1, 1}}, {.value = 0.5}), type_mismatch, "pad: the dtype cannot hold 0.5");
  CHECK_ERROR(pad(zeros(graph, {0}), {{1, 1}}, {.mode = PadMode::edge}), shape_mismatch,
              "pad: axis 0 has no element to repeat");
  CHECK_ERROR(arange(graph, 1, 0, 0), invalid_argument, "arange: f32 cannot count from 1 to 0 by 0");
  CHECK_ERROR(arange(graph, 0, NAN), invalid_argument, "arange: f32 cannot count");
  CHECK_ERROR(arange(graph, 0, 257, 1, DType::u8), invalid_argument, "arange: u8 cannot count");
  CHECK_ERROR(arange(graph, 0, 2, 0.5, DType::i32), invalid_argument, "arange: i32 cannot count");
  CHECK_ERROR(full(graph, {2}, 300, DType::u8), type_mismatch, "full: u8 cannot hold 300");
  CHECK_ERROR(uniform(graph, {2}, {.dtype = DType::i32}), type_mismatch, "uniform: needs a floating-point");
}

TEST_CASE("a symbolic size that does not split evenly fails the run") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("n")});
  split(x, 2, 0)[0].retrieve();
  x.set({1, 2, 3});
  CHECK_ERROR(graph.execute(), shape_mismatch, "do not make up axis 0");
}

TEST_CASE("a graph counts the arithmetic that its outputs need") {
  Graph graph;
  const Dim batch = graph.dim("batch");
  const GraphTensor x = graph.input("x", {batch, 3});
  const GraphTensor product = matmul(x, graph.input("w", {3, 4}));
  exp(product);
  CHECK(graph.flops() == 0);
  transpose(product).retrieve();
  CHECK(graph.flops() == 2 * 3 * 4 * batch);
  sum(relu(product)).retrieve();
  CHECK(graph.flops() == (2 * 3 + 2) * 4 * batch);
}

TEST_CASE("any tensor can be named, and found again") {
  Graph graph;
  const GraphTensor x = graph.input("x", {2}).set({1, 2});
  const GraphTensor hidden = (x * 3).named("hidden");
  CHECK(hidden.name() == "hidden");
  CHECK((hidden + 1).name().empty());
  const GraphTensor found = graph.find("hidden").retrieve();
  graph.execute();
  CHECK(found.data() == std::vector<float>{3, 6});
  CHECK_ERROR(graph.find("other"), invalid_argument, "no tensor named 'other'");
}

}  // namespace
}  // namespace sinter::test
