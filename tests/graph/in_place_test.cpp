// In-place ops, and the rules of state that need no back end.
#include <cmath>

#include "sinter/graph/gradient.hpp"
#include "sinter/tests/graph/evaluated.hpp"

using namespace sinter;

namespace {

using Unary = GraphTensor (*)(const Operand&);
using Formula = std::function<GraphTensor(const GraphTensor&)>;

// The changed handle must stand for the pure op's value and gradient, and an earlier use for the old ones.
void check_twins(const Formula& in_place, const Formula& pure) {
  Graph graph;
  const GraphTensor x = given(graph, {0.26F, -0.75F, 1.5F});
  const GraphTensor h = x * 1;
  const std::vector copies = {h};
  const GraphTensor earlier = h * 2;
  const GraphTensor returned = in_place(h);
  CHECK(returned.version() == 1);
  CHECK(copies[0].version() == 1);
  const std::array actual = {copies[0].retrieve(), grad(returned + earlier, x).retrieve()};
  const GraphTensor y = pure(x * 1);
  const std::array expected = {y.retrieve(), (grad(y, x) + 2).retrieve()};
  graph.execute();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    for (std::int64_t j = 0; j < 3; ++j) {
      const double a = actual[i].value().as_double(j);
      const double b = expected[i].value().as_double(j);
      CHECK((a == doctest::Approx(b) || (std::isnan(a) && std::isnan(b))));
    }
  }
}

}  // namespace

TEST_CASE("each unary in-place op is its pure twin") {
  const std::vector<std::pair<Unary, Unary>> twins = {
      {neg_, neg},         {abs_, abs},     {sign_, sign},  {reciprocal_, reciprocal},
      {square_, square},   {cube_, cube},   {sqrt_, sqrt},  {exp_, exp},
      {exp2_, exp2},       {expm1_, expm1}, {log_, log},    {log2_, log2},
      {log1p_, log1p},     {floor_, floor}, {ceil_, ceil},  {relu_, relu},
      {sigmoid_, sigmoid}, {swish_, swish}, {erf_, erf},    {sin_, sin},
      {cos_, cos},         {tan_, tan},     {asin_, asin},  {acos_, acos},
      {atan_, atan},       {sinh_, sinh},   {cosh_, cosh},  {tanh_, tanh},
      {asinh_, asinh},     {acosh_, acosh}, {atanh_, atanh}};
  for (std::size_t i = 0; i < twins.size(); ++i) {
    CAPTURE(i);
    check_twins(twins[i].first, twins[i].second);
  }
  check_twins([](const GraphTensor& x) { return round_(x, 1); },
              [](const GraphTensor& x) { return round(x, 1); });
}

TEST_CASE("each in-place op with operands is its pure twin") {
  using Changing = GraphTensor (*)(const GraphTensor&, const Operand&);
  using Binary = GraphTensor (*)(const Operand&, const Operand&);
  const std::vector<std::pair<Changing, Binary>> twins = {{add_, operator+ },
                                                           {sub_, operator- },
                                                            {mul_, operator* },
                                                             {div_, operator/ },
                                                              {operator+=, operator+ },
                                                               {operator-=, operator- },
                                                                {operator*=, operator* },
                                                                 {operator/=, operator/ },
                                                                  {floor_div_, floor_div},
                                                                  {mod_, mod},
                                                                  {pow_, pow},
                                                                  {minimum_, minimum},
                                                                  {maximum_, maximum}};
  for (std::size_t i = 0; i < twins.size(); ++i) {
    CAPTURE(i);
    check_twins([&](const GraphTensor& x) { return twins[i].first(x, mean(x)); },
                [&](const GraphTensor& x) { return twins[i].second(x, mean(x)); });
  }
  check_twins([](const GraphTensor& x) { return clip_(x, -0.5, 1); },
              [](const GraphTensor& x) { return clip(x, -0.5, 1); });
  check_twins([](const GraphTensor& x) { return copy_(x, sum(x)); },
              [](const GraphTensor& x) { return broadcast_to(sum(x), x.shape()); });
}

TEST_CASE("an in-place op whose result does not fit changes nothing") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor one = given(graph, {3});
  CHECK_ERROR(one += x, shape_mismatch, "its result f32[2] does not fit: f32[1] (" + HERE);
  CHECK_ERROR(x += unsqueeze(x, 0), shape_mismatch, "does not fit");
  CHECK_ERROR(x += cast(x, DType::f64), type_mismatch, HERE);
  CHECK_ERROR(neg_(2), invalid_argument, "needs a tensor");
  CHECK(x.version() == 0);
  CHECK(evaluated(x + one) == floats({4, 5}));
}

TEST_CASE("a changed input is still set by its handle, and the caller's tensor is spared") {
  Graph graph;
  const Tensor value = floats({3, 4});
  const GraphTensor x = given(graph, {1, 2});
  (x += 1) *= 2;
  CHECK(x.version() == 2);
  CHECK(evaluated(x.set(value)) == floats({8, 10}));
  CHECK(evaluated(x) == floats({8, 10}));
  CHECK(value == floats({3, 4}));
}

TEST_CASE("a leaf, or a view of one, changes only in a no-grad scope") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2}).requires_grad(true);
  const GraphTensor viewing_leaf = flip(given(graph, {1, 2}), 0).requires_grad(true);
  for (const GraphTensor& leaf : {x, flip(x, 0), viewing_leaf, unsqueeze(viewing_leaf, 0)}) {
    CHECK_ERROR(leaf += 1, invalid_argument, "only in a NoGrad scope");
  }
  {
    const NoGrad scope(graph);
    x += 1;
  }
  CHECK(x.requires_grad());
  CHECK_ERROR(flip(x, 0) += 1, invalid_argument, "only in a NoGrad scope");
  CHECK(evaluated(x) == floats({2, 3}));
}

TEST_CASE("a leaf that has been changed is still one tensor to gradients and hooks") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2}).requires_grad(true);
  int calls = 0;
  x.register_hook([&](const GraphTensor& g) {
    ++calls;
    return g + 100;
  });
  const GraphTensor before = square(x);
  {
    const NoGrad scope(graph);
    x *= 5;
  }
  (before + square(x)).backward();
  CHECK(calls == 1);
  CHECK(evaluated(x.grad()) == floats({112, 124}));
  CHECK(evaluated(grad(before, x)) == floats({102, 104}));
  CHECK(evaluated(grad(square(x), x)) == floats({110, 120}));
}

TEST_CASE("a change in a no-grad scope is hidden from gradients") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor h = x * 3;
  {
    const NoGrad scope(graph);
    h *= x;
  }
  CHECK(evaluated(grad(square(h), x)) == floats({18, 72}));
}

TEST_CASE("using a view whose base has changed is an error that names both lines") {
  Graph graph;
  const GraphTensor base = given(graph, {1, 2, 3}) * 2;
  const auto [view, made] = std::pair{slice(flip(base, 0), 0, {.stop = 2}), HERE};
  const GraphTensor earlier = view + 1;
  const auto [same, changed] = std::pair{base += 1, HERE};
  for (const std::string& part : {"made at " + made, "its base was changed in place at " + changed}) {
    CHECK_ERROR(view + 1, version_mismatch, part);
  }
  CHECK_ERROR(view.retrieve(), version_mismatch, "used at " + HERE);
  CHECK_ERROR(grad(earlier, view), version_mismatch, made);
  CHECK_ERROR(view += 1, version_mismatch, made);
  CHECK(evaluated(earlier) == floats({7, 5}));
  CHECK(evaluated(flip(same, 0)) == floats({7, 5, 3}));
}

TEST_CASE("changing a view puts its base and its other views out of date") {
  Graph graph;
  const GraphTensor base = given(graph, {1, 2}) * 2;
  const GraphTensor detached = base.detach();
  const GraphTensor view = flip(base, 0);
  view += 1;
  CHECK_ERROR(base + 1, version_mismatch, "a view of it was changed in place");
  CHECK_ERROR(detached + 1, version_mismatch, "changed in place");
  CHECK(evaluated(view) == floats({5, 3}));
}

TEST_CASE("an in-place op never drops an update of state") {
  Graph graph;
  const GraphTensor w = graph.state("w", floats({1, 2}));
  CHECK_ERROR(flip(w, 0) += 1, invalid_argument, "through a view");
  w += 1;
  CHECK_ERROR(graph.find("w") += 1, version_mismatch, "would undo a later update");
  w.update(w * 10);
  CHECK_ERROR(clip_(w, 0, 25), version_mismatch, "would undo a later update");
  w.update(clip(w.updated(), 0, 25));
  graph.execute();
  CHECK(w.value() == floats({20, 25}));
}

TEST_CASE("state that does not fit is refused") {
  Graph graph;
  const GraphTensor x = given(graph, {1, 2});
  const GraphTensor w = graph.state("w", floats({1, 2}));
  CHECK_ERROR(graph.state("w", floats({1})), invalid_argument, "the name 'w' is taken");
  CHECK_ERROR(graph.state("x0", floats({1})), invalid_argument, "is taken");
  CHECK_ERROR(graph.input("w", {2}), invalid_argument, "already state 'w'");
  CHECK_ERROR(w.named("v"), invalid_argument, "cannot be renamed");
  CHECK_ERROR(x.update(w), invalid_argument, "needs a tensor from Graph::state");
  CHECK_ERROR(w.update(sum(x)), shape_mismatch, "cannot become f32[] (" + HERE);
  CHECK_ERROR(w.update(cast(x, DType::f64)), type_mismatch, "cannot become f64[2]");
  CHECK_ERROR(w.set({1, 2, 3}), shape_mismatch, "'w' must be f32[2]");
  CHECK(graph.state("", floats({1})).name() != graph.state("", floats({1})).name());
}

TEST_CASE("a State sets all or nothing, and its values and copies stay as they were") {
  Graph graph;
  graph.state("a", floats({1})) += 1;
  graph.state("b", floats({2}));
  const State state = graph.state();
  const State copy = state.copy();
  const Tensor before = state.get("a");
  CHECK_ERROR(state.set({{"a", floats({7})}, {"b", floats({1, 2})}, {"c", floats({3})}}), shape_mismatch,
              "'b'");
  CHECK_ERROR(state.get("c"), invalid_argument, "there is no state 'c'");
  graph.execute();
  CHECK(state.names() == std::vector<std::string>{"a", "b"});
  CHECK(state.get("a") == floats({2}));
  CHECK(copy.get("a") == floats({1}));
  CHECK(before == floats({1}));
}
