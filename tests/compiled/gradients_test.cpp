// Gradients against values worked out by hand, in every way, with backward fusion on and off.
#include "sinter/graph/gradient.hpp"
#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {
namespace {

using Values = std::vector<double>;

// Odd, and more than the widest vector holds, so that copies fill a vector body and a tail.
constexpr std::int64_t copies = 67;

Tensor floats(const Values& values) { return tensor_of(DType::f32, {std::ssize(values)}, values); }

// One graph for many expectations, since each program is slow to build for a simulated GPU.
class Sheet {
 public:
  GraphTensor given(const Tensor& value) {
    inputs_.push_back(value);
    return graph_.input("x" + std::to_string(inputs_.size()), value.type().shape);
  }

  void expect(const GraphTensor& y, const Tensor& value, Location location = Location::current()) {
    y.retrieve("y" + std::to_string(expected_.size()), location);
    expected_.push_back(value);
  }

  // `formula` works along an axis: of the vector, of its copies as rows, and of its copies as columns.
  void expect_along(const std::function<GraphTensor(const GraphTensor& x, int axis)>& formula,
                    const Values& input, const Values& output) {
    expect(formula(given(floats(input)), 0), floats(output));
    const auto rows = [](const Values& line) { return repeated(floats(line), {copies, std::ssize(line)}); };
    const auto columns = [](const Values& line) {
      return repeated(floats(line), {std::ssize(line), copies}, copies);
    };
    expect(formula(given(rows(input)), 1), rows(output));
    expect(formula(given(columns(input)), 0), columns(output));
  }

  void check() const {
    std::vector<Way> ways = all_ways();
    for (const Way& way : each_target()) ways.push_back({.target = way.target, .backward_fusion = false});
    const Trial trial{inputs_, Expectation(expected_, 1e-6)};
    const Comparison result = compare_ways(graph_.ir(), {&trial, 1}, ways);
    CHECK_MESSAGE(result.agrees(), result.faults);
  }

 private:
  Graph graph_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> expected_;
};

// The values, and then `fill` up to a length with a vector body and a tail.
Tensor lengthened(Values values, double fill) {
  values.resize(copies, fill);
  return floats(values);
}

TEST_CASE("scans, products and softmax have the right gradients, with no division by a zero") {
  Sheet sheet;
  sheet.expect_along([](const GraphTensor& x, int axis) { return cumsum(x, axis); }, {1, 2, 3, 4},
                     {1, 3, 6, 10});
  sheet.expect_along([](const GraphTensor& x, int axis) { return cumprod(x, axis); }, {1, 2, 3}, {1, 2, 6});
  sheet.expect_along([](const GraphTensor& x, int axis) { return grad(sum(cumsum(x, axis)), x); },
                     {1, 2, 3, 4}, {4, 3, 2, 1});
  sheet.expect_along([](const GraphTensor& x, int axis) { return grad(sum(softmax(x, axis)), x); },
                     {1, -2, 3}, {0, 0, 0});
  const auto of_cumprod = [](const GraphTensor& x, int axis) { return grad(sum(cumprod(x, axis)), x); };
  const auto of_prod = [](const GraphTensor& x, int axis) { return grad(prod(x, axis), x); };
  sheet.expect_along(of_cumprod, {1, 2, 3}, {9, 4, 2});
  sheet.expect_along(of_cumprod, {2, 0, 3}, {1, 8, 0});
  sheet.expect_along(of_prod, {4, 0, 5}, {0, 20, 0});
  sheet.expect(of_cumprod(sheet.given(lengthened({2, 0, 3}, 0)), 0), lengthened({1, 8, 0}, 0));
  sheet.expect(of_prod(sheet.given(lengthened({4, 0, 5}, 1)), 0), lengthened({0, 20, 0}, 0));
  sheet.check();
}

TEST_CASE("no contribution to a gradient is lost, and no observer is skipped") {
  Sheet sheet;
  int hook_calls = 0;
  for (const std::int64_t rows : {std::int64_t{2}, 2 * copies}) {
    const auto matrix = [&](const Values& values) { return repeated(floats(values), {rows, 2}); };
    const GraphTensor x = sheet.given(matrix({1, -2, 3, 4}));
    const auto column = [&] { return squeeze(slice(x, 1, {.start = 1}), 1); };
    sheet.expect(grad(sum(abs(column()) + abs(column())), x), matrix({0, -2, 0, 2}));

    const GraphTensor requested = neg(x);
    const std::vector<GraphTensor> gradients = grad(neg(requested), {x, requested});
    sheet.expect(gradients[0], matrix({1}));
    sheet.expect(gradients[1], matrix({-1}));

    const GraphTensor hooked = neg(x);
    hooked.register_hook([&](const GraphTensor& g) {
      ++hook_calls;
      sheet.expect(g, matrix({-1}));
      return g * 3;
    });
    sheet.expect(grad(neg(hooked), x), matrix({3}));

    // The first gradient is spelled (end / r) * (r / x), with r = 1 / x.
    const GraphTensor end = reciprocal(reciprocal(x));
    sheet.expect(grad(grad(end, x), end), matrix({1, -0.5, 1.0 / 3, 0.25}));

    const GraphTensor shared = neg(x);
    sheet.expect(grad(neg(shared) + shared * 5, x), matrix({-4}));
  }
  sheet.check();
  CHECK(hook_calls == 2);
}

TEST_CASE("seeds, detach, custom functions, in-place ops and second derivatives compile") {
  Sheet sheet;
  const auto tiled = [](const Values& values) { return repeated(floats(values), {2 * copies}); };
  const GraphTensor x = sheet.given(tiled({2, -3}));
  sheet.expect(grad(cube(x), x, sheet.given(tiled({1, 0.5}))), tiled({12, 13.5}));
  sheet.expect(grad(grad(cube(x), x), x), tiled({12, -18}));
  sheet.expect(grad(x * x.detach(), x), tiled({2, -3}));

  // Its forward is a chain that backward fusion knows, whose gradient must not take the custom one's place.
  const CustomFunction doubling{[](const std::vector<GraphTensor>& in) { return neg(neg(in[0])); },
                                [](const BackwardCall& call) { return InputGradients{call.gradient * 2}; }};
  sheet.expect(grad(square(doubling({x})), x), tiled({8, -12}));

  const GraphTensor h = x + 1;
  const GraphTensor before = square(h);
  abs_(h *= x);
  {
    const NoGrad scope(x.graph());
    h += x;
  }
  sheet.expect(h, tiled({8, 3}));
  sheet.expect(grad(h + before, x), tiled({11, -9}));
  sheet.check();
}

}  // namespace
}  // namespace sinter::test
