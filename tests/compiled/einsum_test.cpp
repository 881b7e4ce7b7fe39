// einsum. The expected values are NumPy's.
#include "sinter/tests/compiled/known_values.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

void expect_numpy_values(KnownValues& cases, const Dim& two, const Dim& three, DType dtype) {
  const GraphTensor v = cases.counting({three}, dtype);
  const GraphTensor u = cases.counting({two}, dtype);
  const GraphTensor a = cases.counting({two, three}, dtype);
  const GraphTensor b = cases.counting({three, two}, dtype);
  const GraphTensor square = cases.counting({three, three}, dtype);
  const GraphTensor cube = cases.counting({two, two, two}, dtype);
  const GraphTensor batch = cases.counting({two, two, three}, dtype);
  const GraphTensor row = cases.counting({1, three}, dtype);
  const GraphTensor scalar = cases.counting({}, dtype);
  const GraphTensor empty = cases.counting({two, 0}, dtype);
  cases.expect(einsum("ij,jk->ik", {a, b}), {2, 2}, {22, 28, 49, 64});
  cases.expect(einsum("ij,jk->ki", {a, b}), {2, 2}, {22, 49, 28, 64});
  cases.expect(einsum("ba", {a}), {3, 2}, {1, 4, 2, 5, 3, 6});
  cases.expect(einsum("aB", {a}), {3, 2}, {1, 4, 2, 5, 3, 6});
  cases.expect(einsum("ij->", {a}), {}, {21});
  cases.expect(einsum("ij->j", {a}), {3}, {5, 7, 9});
  cases.expect(einsum("ii", {square}), {}, {15});
  cases.expect(einsum("ii->i", {square}), {3}, {1, 5, 9});
  cases.expect(einsum("iii->i", {cube}), {2}, {1, 8});
  cases.expect(einsum("iji->j", {cube}), {2}, {7, 11});
  cases.expect(einsum("iij,j", {batch, v}), {}, {82});
  cases.expect(einsum("i,i", {v, v}), {}, {14});
  cases.expect(einsum("i,j", {u, v}), {2, 3}, {1, 2, 3, 2, 4, 6});
  cases.expect(einsum("ij,ji->ij", {a, b}), {2, 3}, {1, 6, 15, 8, 20, 36});
  cases.expect(einsum("ij,k->i", {a, v}), {2}, {36, 90});
  cases.expect(einsum(" i j , j -> i ", {a, v}), {2}, {14, 32});
  cases.expect(einsum("bij,bkj->bik", {batch, batch}), {2, 2, 2}, {14, 32, 32, 77, 194, 266, 266, 365});
  cases.expect(einsum("bij,bik->jk", {batch, cube}), {3, 2}, {118, 140, 134, 160, 150, 180});
  cases.expect(einsum("...j,jk", {batch, b}), {2, 2, 2}, {22, 28, 49, 64, 76, 100, 103, 136});
  cases.expect(einsum("i...,i->...", {batch, u}), {2, 3}, {15, 18, 21, 24, 27, 30});
  cases.expect(einsum("...j,...j->...", {batch, a}), {2, 2}, {14, 77, 50, 167});
  cases.expect(einsum("...ii->...i", {cube}), {2, 2}, {1, 4, 5, 8});
  cases.expect(einsum("ij,ij->i", {row, a}), {2}, {14, 32});
  cases.expect(einsum("ij,ik->jk", {row, a}), {3, 3}, {5, 7, 9, 10, 14, 18, 15, 21, 27});
  cases.expect(einsum("ij->ji", {row}), {3, 1}, {1, 2, 3});
  cases.expect(einsum(",i", {scalar, v}), {3}, {1, 2, 3});
  cases.expect(einsum("ik,jk", {empty, empty}), {2, 2}, {0, 0, 0, 0});
  cases.expect(einsum("ij,jk,k", {a, square, v}), {2}, {228, 516});
  cases.expect(einsum("i,j,ij,kj->k", {u, v, a, square}), {3}, {192, 426, 660});
}

TEST_CASE("einsum of static sizes") {
  KnownValues cases;
  expect_numpy_values(cases, 2, 3, DType::f32);
  cases.check();
}

TEST_CASE("einsum of symbolic sizes") {
  KnownValues cases;
  expect_numpy_values(cases, cases.dim("m", 2), cases.dim("n", 3), DType::i32);
  cases.check();
}

TEST_CASE("einsum leaves sizes that it cannot compare to each run") {
  Graph graph;
  const GraphTensor a = graph.input("a", {graph.dim("m"), graph.dim("n")}).set({{1, 2}, {3, 4}});
  const GraphTensor b = graph.input("b", {graph.dim("k")}).set({5, 6});
  const GraphTensor y = einsum("ii,i", {a, b}).retrieve();
  graph.execute();
  CHECK(y.data() == std::vector<float>{29});
  b.set({5, 6, 7});
  CHECK_ERROR(graph.execute(), shape_mismatch, "einsum 'ii,i': the sizes of 'i' differ");
}

TEST_CASE("einsum takes the cheapest product first") {
  Graph graph;
  const GraphTensor matrix = graph.input("matrix", {100, 100});
  einsum("ij,jk,k", {matrix, matrix, graph.input("vector", {100})}).retrieve();
  CHECK(graph.flops() == 2 * (2 * 100 * 100));
}

TEST_CASE("einsum says what is wrong with an equation") {
  Graph graph;
  const GraphTensor a = graph.input("a", {2, 3});
  CHECK_ERROR(einsum("ij,jk", {a, a}), shape_mismatch,
              "einsum 'ij,jk': the sizes of 'j' differ: f32[2,3] and f32[2,3] (einsum_test.cpp:");
  CHECK_ERROR(einsum("ii", {zeros(graph, {1, 3})}), shape_mismatch, "the sizes of 'i' differ");
  CHECK_ERROR(einsum("...,...", {a, transpose(a)}), shape_mismatch, "the sizes of '...' differ");
  CHECK_ERROR(einsum("i", {a}), shape_mismatch, "'i' does not fit the axes of f32[2,3]");
  CHECK_ERROR(einsum("...ijk", {a}), shape_mismatch, "does not fit");
  CHECK_ERROR(einsum("", {}), invalid_argument, "there are no operands");
  CHECK_ERROR(einsum("ij,j", {a}), invalid_argument, "the equation is for 2 operand(s), not 1");
  CHECK_ERROR(einsum("i1", {a}), invalid_argument, "expected a letter or '...' at '1'");
  CHECK_ERROR(einsum("..i", {a}), invalid_argument, "expected a letter or '...' at '..i'");
  CHECK_ERROR(einsum("ij->i->", {a}), invalid_argument, "expected a letter or '...' at '->'");
  CHECK_ERROR(einsum("...i...", {a}), invalid_argument, "one term has '...' twice");
  CHECK_ERROR(einsum("ij->k", {a}), invalid_argument, "the output's 'k' is in no operand");
  CHECK_ERROR(einsum("ij->ii", {a}), invalid_argument, "the output has 'i' twice");
  CHECK_ERROR(einsum("...j->j", {a}), invalid_argument, "the output lacks the operands' '...'");
  CHECK_ERROR(einsum("ij,ij", {a, cast(a, DType::f64)}), type_mismatch, "dtypes differ");
  CHECK_ERROR(einsum("ij", {a > 0}), type_mismatch, "is not defined on bool");
  CHECK_ERROR(einsum("ij,j", {a, Graph().input("b", {3})}), invalid_argument, "different graphs");
}

}  // namespace
}  // namespace sinter::test
