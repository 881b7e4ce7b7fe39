// Kinds of fault that graph compilers are known for, each against values worked out by hand, in every way.
#include <bit>

#include "sinter/graph/gradient.hpp"
#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {
namespace {

using Operands = std::vector<GraphTensor>;
using Formula = std::function<Operands(const Operands& x)>;

constexpr double inf = HUGE_VAL;
constexpr double int_min = -0x1p31;

// Odd, and more than the widest vector holds, so that copies fill a vector body and a tail.
constexpr std::int64_t copies = 67;

Tensor vector_of(const std::vector<double>& values, DType dtype = DType::f32) {
  return tensor_of(dtype, {std::ssize(values)}, values);
}

void check_values(const Formula& formula, const std::vector<Tensor>& inputs,
                  const std::vector<Tensor>& expected, double tolerance = 0) {
  Graph graph;
  for (const Tensor& input : inputs) {
    graph.input("x" + std::to_string(graph.inputs().size()), input.type().shape, input.dtype());
  }
  for (const GraphTensor& output : formula(graph.inputs())) {
    output.retrieve("y" + std::to_string(graph.outputs().size()));
  }
  const Trial trial{inputs, Expectation(expected, tolerance)};
  const Comparison result = compare_ways(graph.ir(), {&trial, 1}, all_ways());
  CHECK_MESSAGE(result.agrees(), result.faults);
}

// Each vector, repeated.
std::vector<Tensor> tiled(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) tensor = repeated(tensor, {tensor.size() * copies});
  return tensors;
}

// As given, and tiled.
void check_pointwise(const Formula& formula, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& expected, double tolerance = 0) {
  check_values(formula, inputs, expected, tolerance);
  check_values(formula, tiled(inputs), tiled(expected), tolerance);
}

// For `formula` along an axis: on the vector, on a long row made of its copies, and on its copies as columns.
// `dilution` is what tiling the row divides each result by.
void check_along_axis(const std::function<GraphTensor(const GraphTensor& x, int axis)>& formula,
                      const std::vector<double>& input, std::vector<double> expected, double dilution,
                      double tolerance) {
  const auto along = [&](const Operands& x) { return Operands{formula(x[0], 0)}; };
  const Extents columns = {std::ssize(input), copies};
  check_values(along, {vector_of(input)}, {vector_of(expected)}, tolerance);
  check_values(along, {repeated(vector_of(input), columns, copies)},
               {repeated(vector_of(expected), columns, copies)}, tolerance);
  for (double& value : expected) value /= dilution;
  check_values(along, tiled({vector_of(input)}), tiled({vector_of(expected)}), tolerance / dilution);
}

TEST_CASE("NaN survives a maximum or a minimum") {
  check_pointwise(
      [](const Operands& x) { return Operands{maximum(x[0], x[1]), minimum(x[0], x[1]), relu(x[0])}; },
      {vector_of({NAN, 1, 2}), vector_of({0, NAN, 3})},
      {vector_of({NAN, NAN, 3}), vector_of({NAN, NAN, 2}), vector_of({NAN, 1, 2})});
}

TEST_CASE("identities that hold only for finite values are not applied") {
  check_pointwise(
      [](const Operands& x) {
        const GraphTensor& twin = x.back();
        return Operands{x[0] * 0, x[0] - twin, x[0] / twin, equal(x[0], twin)};
      },
      {vector_of({inf, NAN, 2})},
      {vector_of({NAN, NAN, 0}), vector_of({NAN, NAN, 0}), vector_of({NAN, NAN, 1}),
       vector_of({1, 0, 1}, DType::boolean)});
}

TEST_CASE("adding zero clears the sign of a zero") {
  check_pointwise([](const Operands& x) { return Operands{1 / (x[0] + 0), 1 / (0 - x[0]), 1 / (x[0] * 1)}; },
                  {vector_of({-0.0, 0})},
                  {vector_of({inf, inf}), vector_of({inf, inf}), vector_of({-inf, inf})});
}

TEST_CASE("inverses do not cancel across an overflow") {
  check_pointwise([](const Operands& x) { return Operands{log(exp(x[0]))}; }, {vector_of({1, 95})},
                  {vector_of({1, inf})}, 5e-7);
}

TEST_CASE("approximations are right at the extremes") {
  check_pointwise([](const Operands& x) { return Operands{tanh(x[0]), erf(x[0]), sigmoid(x[0] * 100)}; },
                  {vector_of({NAN, 60, -60})},
                  {vector_of({NAN, 1, -1}), vector_of({NAN, 1, -1}), vector_of({NAN, 1, 0})});
}

TEST_CASE("a product with two uses is rounded alike for both") {
  check_along_axis([](const GraphTensor& x, int axis) { return softmax(x * 1e10, axis); }, {1.1, 0.3}, {1, 0},
                   copies, 2e-7);
}

TEST_CASE("a variance does not cancel when the mean is large") {
  const auto spelled = [](const GraphTensor& x, int axis) {
    const GraphTensor centred = x - mean(x, axis, true);
    return centred / sqrt(mean(centred * centred, axis, true) + 1e-5);
  };
  const auto named = [](const GraphTensor& x, int axis) { return layer_norm(x, {.axis = axis}); };
  // The sum of all the copies is still a whole number that f32 holds.
  check_along_axis(spelled, {50000, 50001, 50002}, {-1.22474, 0, 1.22474}, 1, 1e-5);
  check_along_axis(named, {50000, 50001, 50002}, {-1.22474, 0, 1.22474}, 1, 1e-5);
}

TEST_CASE("a fully masked row of attention is NaN, as in the unfused graph, and spares its neighbours") {
  const Formula formula = [](const Operands& x) {
    return Operands{attention(x[0], x[1], x[2], {.mask = x[3], .scale = 1}),
                    matmul(softmax(matmul(x[0], transpose(x[1])) + x[3]), x[2])};
  };
  for (const std::int64_t keys : {std::int64_t{2}, 5 * copies}) {
    const Tensor expected = repeated(vector_of({3, NAN, 3}), {copies, 19}, 19);
    check_values(
        formula,
        {repeated(vector_of({1}), {copies, 4}), repeated(vector_of({0.5}), {keys, 4}),
         repeated(vector_of({3}), {keys, 19}), repeated(vector_of({0, -inf, -7}), {copies, keys}, keys)},
        {expected, expected}, 1e-4);
  }
}

TEST_CASE("the folder and the kernels agree on remainders") {
  check_pointwise([](const Operands& x) { return Operands{mod(x[0], x[1]), rem(x[0], x[1])}; },
                  {vector_of({-7, 7}, DType::i32), vector_of({4, -4}, DType::i32)},
                  {vector_of({1, -1}, DType::i32), vector_of({-3, 3}, DType::i32)});
}

TEST_CASE("integer division never traps") {
  check_pointwise([](const Operands& x) { return Operands{x[0] / x[1], rem(x[0], x[1])}; },
                  {vector_of({6, 1, int_min}, DType::i32), vector_of({3, 0, -1}, DType::i32)},
                  {vector_of({2, 0, int_min}, DType::i32), vector_of({0, 0, 0}, DType::i32)});
}

TEST_CASE("zeros that pad a window take part in its maximum") {
  check_values(
      [](const Operands& x) {
        const GraphTensor padded = concat({x[1], x[0], x[1]}, 1);
        const Operands shifts = {unsqueeze(slice(padded, 1, {.stop = -1}), 2),
                                 unsqueeze(slice(padded, 1, {.start = 1}), 2)};
        return Operands{max(concat(shifts, 2), 2)};
      },
      {repeated(vector_of({-3, -1}), {copies, 2}), Tensor(DType::f32, {copies, 1})},
      {repeated(vector_of({0, -1, 0}), {copies, 3})});
}

TEST_CASE("a shared weight takes a folded scale once for each use") {
  Graph graph;
  // Twice the identity.
  std::vector<double> period(copies + 1);
  period[0] = 2;
  const GraphTensor weight = graph.constant(repeated(vector_of(period), {copies, copies}));
  const auto layer = [&](const GraphTensor& x) { return matmul(x, weight) * 3; };
  const GraphTensor x = graph.input("x", {3, copies});
  layer(layer(x)).retrieve();
  matmul(x, weight).retrieve();
  const auto all = [](double value) { return repeated(vector_of({value}), {3, copies}); };
  const Trial trial{{all(1)}, Expectation(std::array{all(36), all(2)})};
  const Comparison result = compare_ways(graph.ir(), {&trial, 1}, all_ways());
  CHECK_MESSAGE(result.agrees(), result.faults);
}

TEST_CASE("an output shares no memory with an input, a constant or another output") {
  Graph graph;
  const GraphTensor x = graph.input("x", {3 * copies});
  (x * 1).retrieve("y");
  x.retrieve("x_again");
  x.retrieve("x_once_more");
  const auto fresh = [] { return tiled({vector_of({1, 2, 3})}).front(); };
  for (const Way& way : all_ways()) {
    INFO(to_string(way));
    const std::vector inputs = {fresh()};
    Runner runner(graph.ir(), way);
    for (int run = 0; run < 2; ++run) {
      for (Tensor& output : runner.run(inputs)) {
        CHECK((output == fresh()));
        std::ranges::fill(output.mutable_data(), -1);
      }
      CHECK((inputs[0] == fresh()));
    }
  }
}

TEST_CASE("a flat index follows the logical order, not memory's") {
  const Formula formula = [](const Operands& x) { return Operands{argmin(transpose(x[0]) + 1)}; };
  const Tensor matrix = tensor_of(DType::f32, {2, 2}, {5, 6, 1, 7});
  const Tensor expected = Tensor::scalar(DType::i64, 1);
  check_values(formula, {matrix}, {expected});
  check_values(formula, {repeated(matrix, {2 * copies, 2})}, {expected});
  // The least is at [1, 0] and at [0, 66]. Memory meets the second first.
  Tensor wide = repeated(vector_of({5}), {2, copies});
  wide.mutable_data()[copies] = wide.mutable_data()[copies - 1] = 1;
  check_values(formula, {wide}, {expected});
}

TEST_CASE("a row that only fills up a block raises no index error") {
  check_values(
      [](const Operands& x) {
        return Operands{gather_elements(x[1], argmax(x[0], 1, true), 1),
                        gather_elements(x[1], argmax(x[0], 0, true), 0)};
      },
      {tensor_of(DType::f32, {3, 3}, {1, 9, 2, 8, 3, 4, 5, 6, 7}),
       tensor_of(DType::f32, {3, 3}, {10, 20, 30, 40, 50, 60, 70, 80, 90})},
      {tensor_of(DType::f32, {3, 1}, {20, 40, 90}), tensor_of(DType::f32, {1, 3}, {40, 20, 90})});
}

TEST_CASE("a 16-bit value that two kernels compute equals its own maximum") {
  const std::array expected{tensor_of(DType::boolean, {2, 4}, {0, 0, 0, 1, 0, 0, 0, 1})};
  for (const DType dtype : {DType::f16, DType::bf16}) {
    Graph graph;
    // A symbolic length keeps the ramp from being folded.
    const GraphTensor x = graph.input("x", {graph.dim("m"), graph.dim("n")}, dtype);
    const GraphTensor ramp = cast(graph.iota(x.dim(1)), dtype) * 0.3;
    equal(minimum(x, max(ramp)), ramp).retrieve("y");
    const Trial trial{{tensor_of(dtype, {2, 4}, std::vector(8, 1.0))}, Expectation(expected, 0)};
    const Comparison result = compare_ways(graph.ir(), {&trial, 1}, all_ways());
    CHECK_MESSAGE(result.agrees(), result.faults);
  }
}

TEST_CASE("a maximum's gradient finds its element, though another kernel computes that again") {
  const auto reached = [](const Operands& x) {
    const GraphTensor product = x[0] * 0.7;
    const GraphTensor loss = square(sum(max(product + x[1], 1)));
    return Operands{cast(grad(loss, x[1]) > 0, DType::f32), cast(sum(product, 1) > 0, DType::f32)};
  };
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    check_values(reached,
                 {tensor_of(dtype, {2, 3}, {1, 5, 2, 7, 2, 1}),
                  tensor_of(dtype, {2, 3}, {0.3, 0.7, 0.1, 0.9, 0.2, 0.1})},
                 {tensor_of(DType::f32, {2, 3}, {0, 1, 0, 1, 0, 0}), vector_of({1, 1})});
  }
}

TEST_CASE("GELU is finite at the largest numbers") {
  check_pointwise([](const Operands& x) { return Operands{abs(gelu(x[0]))}; }, {vector_of({3e38, -3e38})},
                  {vector_of({3e38, 0})});
}

TEST_CASE("a literal keeps all its digits") {
  const Tensor third = Tensor::of<float>({1}, {std::bit_cast<float>(0x3EAAAAAB)});
  check_pointwise(
      [](const Operands& x) { return Operands{x[0] * (1.0 / 3), x[0] * NAN, x[0] * inf, x[0] * -inf}; },
      {vector_of({1})}, {third, vector_of({NAN}), vector_of({inf}), vector_of({-inf})});
}

TEST_CASE("kernels that differ only in a dtype or a literal are not mistaken for each other") {
  const Formula widen = [](const Operands& x) {
    Operands results;
    for (const GraphTensor& each : x)
      results.insert(results.end(), {cast(each, DType::i32), cast(each, DType::f32)});
    return results;
  };
  const Tensor wide = vector_of({300, 2}, DType::u16);
  const Tensor narrow = vector_of({-1, 3}, DType::i8);
  const Tensor high = vector_of({255, 3}, DType::u8);
  check_pointwise(widen, {wide}, {vector_of({300, 2}, DType::i32), vector_of({300, 2})});
  check_pointwise(widen, {narrow, high},
                  {vector_of({-1, 3}, DType::i32), vector_of({-1, 3}), vector_of({255, 3}, DType::i32),
                   vector_of({255, 3})});
  check_pointwise([](const Operands& x) { return Operands{x[0] * 0.0, x[1] * -0.0}; },
                  {vector_of({1}), vector_of({1})}, {vector_of({0}), vector_of({-0.0})});
}

TEST_CASE("softmax of large equal values is uniform") {
  check_along_axis([](const GraphTensor& x, int axis) { return softmax(x, axis); }, {1000, 1000, 1000},
                   {1.0 / 3, 1.0 / 3, 1.0 / 3}, copies, 1e-7);
}

TEST_CASE("a long softmax sums to 1") {
  check_values([](const Operands& x) { return Operands{sum(cast(softmax(x[0] * 10), DType::f64))}; },
               {Random(1).tensor(DType::f32, {5000})}, {Tensor::scalar(DType::f64, 1)}, 1e-5);
}

TEST_CASE("softmax follows its axis") {
  // The exponentials are [[1, 2, 5], [3, 6, 1]].
  const Tensor x = tensor_of(DType::f32, {2, 3}, {0, std::log(2), std::log(5), std::log(3), std::log(6), 0});
  check_values([](const Operands& in) { return Operands{softmax(in[0], 0), softmax(in[0], 1)}; }, {x},
               {tensor_of(DType::f32, {2, 3}, {0.25, 0.25, 5.0 / 6, 0.75, 0.75, 1.0 / 6}),
                tensor_of(DType::f32, {2, 3}, {0.125, 0.25, 0.625, 0.3, 0.6, 0.1})},
               5e-7);
}

TEST_CASE("RMS norm applies its weights, with an epsilon of 0") {
  // The mean square of [1, 5, -7] is 25.
  check_pointwise([](const Operands& x) { return Operands{rms_norm(x[0], {.weight = x[1], .epsilon = 0})}; },
                  {vector_of({1, 5, -7}), vector_of({2, 0, 1})}, {vector_of({0.4, 0, -1.4})}, 5e-7);
}

// The code of the Error that `action` throws.
std::optional<ErrorCode> error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

// `formula` looks up the elements of a vector of `copies` indices in an axis of size 5.
void check_bad_indices(
    const std::function<GraphTensor(const GraphTensor& table, const GraphTensor& indices)>& formula) {
  Graph graph;
  const GraphTensor table = graph.input("table", {5, copies});
  formula(table, graph.input("indices", {copies}, DType::i64)).retrieve();
  const std::vector good = {Random(1).tensor(DType::f32, {5, copies}),
                            repeated(vector_of({4, -5, 0, -1}, DType::i64), {copies})};
  const Expectation expected(graph.ir(), good);
  for (Way way : all_ways()) {
    way.threads = 3;
    INFO(to_string(way));
    Runner runner(graph.ir(), way);
    // The last is a valid index if only its low 32 bits are read.
    for (const auto& [position, index] :
         {std::pair{0, 5LL}, {copies - 1, -6}, {copies / 2, (1LL << 40) + 1}}) {
      std::vector bad = good;
      bad[1].mutable_data<std::int64_t>()[position] = index;
      CHECK((error_of([&] { runner.run(bad); }) == ErrorCode::index_out_of_range));
    }
    const Comparison result = expected.compare(runner.run(good));
    CHECK_MESSAGE(result.agrees(), result.faults);
  }
}

TEST_CASE("an index out of range fails the run, and the next run works") {
  check_bad_indices([](const GraphTensor& table, const GraphTensor& indices) {
    return layer_norm(gather(table, indices));
  });
  check_bad_indices([](const GraphTensor& table, const GraphTensor& indices) {
    return gather_elements(table, unsqueeze(indices, 0), 0) + 1;
  });
  check_bad_indices([](const GraphTensor& table, const GraphTensor& indices) {
    return matmul(gather(table, indices), transpose(table));
  });
}

}  // namespace
}  // namespace sinter::test
