// Each op's reference semantics, on values worked by hand.
#include "sinter/graph/ops.hpp"

#include <cmath>
#include <numbers>

#include "sinter/tests/graph/expect.hpp"

using namespace sinter;

namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using Values = std::vector<double>;

struct Ops {
  Graph cx;

  GraphTensor of(DType dtype, Extents extents, const Values& values) {
    return cx.constant(Tensor::of<double>(std::move(extents), values).cast(dtype));
  }
  GraphTensor floats(Extents extents, const Values& values) {
    return of(DType::f32, std::move(extents), values);
  }
  GraphTensor list(const Values& values, DType dtype = DType::f32) {
    return of(dtype, {std::ssize(values)}, values);
  }

  Tensor run(const GraphTensor& y) {
    y.retrieve();
    cx.execute();
    return y.value();
  }

  // With no tolerance, even a zero's sign must match.
  void expect(const GraphTensor& y, const std::string& type, const Values& values, double tolerance = 0,
              Location location = Location::current()) {
    INFO("at line ", location.line());
    const Tensor result = run(y);
    REQUIRE(to_string(result.type()) == type);
    REQUIRE(result.size() == std::ssize(values));
    for (std::int64_t i = 0; i < result.size(); ++i) {
      const double got = result.as_double(i);
      const bool same = std::isnan(values[i])
                            ? std::isnan(got)
                            : got == values[i] && std::signbit(got) == std::signbit(values[i]);
      CHECK_MESSAGE((same || std::abs(got - values[i]) < tolerance), "element ", i, " is ", got, ", not ",
                    values[i]);
    }
  }
};

// The positions that Python's `start:stop:step` picks, by the definition in its language reference.
std::vector<std::int64_t> python_slice(std::int64_t length, std::optional<std::int64_t> start,
                                       std::optional<std::int64_t> stop, std::int64_t step) {
  const auto adjust = [&](std::int64_t end) {
    if (end < 0) end += length;
    if (end < 0) return std::int64_t{step < 0 ? -1 : 0};
    return end >= length ? length - (step < 0 ? 1 : 0) : end;
  };
  const std::int64_t first = start ? adjust(*start) : (step < 0 ? length - 1 : 0);
  const std::int64_t end = stop ? adjust(*stop) : (step < 0 ? -1 : length);
  std::vector<std::int64_t> picked;
  for (std::int64_t i = 0; i < length; ++i) {
    const std::int64_t at = step < 0 ? length - 1 - i : i;
    const bool inside = step < 0 ? at <= first && at > end : at >= first && at < end;
    if (inside && (at - first) % step == 0) picked.push_back(at);
  }
  return picked;
}

}  // namespace

TEST_CASE_FIXTURE(Ops, "operands broadcast as in NumPy") {
  const GraphTensor column = floats({2, 1}, {10, 20});
  expect(column + list({1, 2, 3}), "f32[2,3]", {11, 12, 13, 21, 22, 23});
  expect(1 - column / 4, "f32[2,1]", {-1.5, -4});
  expect(column * list({}), "f32[2,0]", {});
  expect(where(list({1, 0}, DType::boolean), column, -1), "f32[2,2]", {10, -1, 20, -1});
  expect(where(column > 15, 1, 2), "i64[2,1]", {2, 1});
}

TEST_CASE_FIXTURE(Ops, "exact float functions keep signs and NaN") {
  const GraphTensor x = list({-2.5, -0.5, -0.0, 1.5, inf, not_a_number});
  expect(-x, "f32[6]", {2.5, 0.5, 0, -1.5, -inf, not_a_number});
  expect(abs(x), "f32[6]", {2.5, 0.5, 0, 1.5, inf, not_a_number});
  expect(sign(x), "f32[6]", {-1, -1, -0.0, 1, 1, not_a_number});
  expect(floor(x), "f32[6]", {-3, -1, -0.0, 1, inf, not_a_number});
  expect(ceil(x), "f32[6]", {-2, -0.0, -0.0, 2, inf, not_a_number});
  expect(round(x), "f32[6]", {-2, -0.0, -0.0, 2, inf, not_a_number});
  expect(relu(x), "f32[6]", {0, 0, 0, 1.5, inf, not_a_number});
  expect(minimum(0, x), "f32[6]", {-2.5, -0.5, -0.0, 0, 0, not_a_number});
  expect(cast(x, DType::i8), "i8[6]", {-2, 0, 0, 1, 127, 0});
  expect(x - 0, "f32[6]", {-2.5, -0.5, -0.0, 1.5, inf, not_a_number});
}

TEST_CASE_FIXTURE(Ops, "transcendental functions at known points and at their limits") {
  constexpr double tolerance = 2e-7;
  expect(sqrt(list({9, -0.0, -1})), "f32[3]", {3, -0.0, not_a_number});
  expect(exp(list({1, -inf, 89})), "f32[3]", {std::numbers::e, 0, inf}, tolerance);
  expect(log(list({2, 0, -1})), "f32[3]", {std::numbers::ln2, -inf, not_a_number}, tolerance);
  expect(tanh(list({std::numbers::ln2, -inf})), "f32[2]", {0.6, -1}, tolerance);
  expect(sigmoid(list({std::numbers::ln2, -1000, inf, not_a_number})), "f32[4]",
         {2.0 / 3, 0, 1, not_a_number}, tolerance);
  expect(erf(list({1, -inf})), "f32[2]", {0.84270079, -1}, tolerance);
  expect(sin(list({std::numbers::pi / 6, inf})), "f32[2]", {0.5, not_a_number}, tolerance);
  expect(cos(list({std::numbers::pi / 3, 0})), "f32[2]", {0.5, 1}, tolerance);
  expect(pow(list({-2, 4, -1, 0}), list({3, -0.5, 0.5, 0})), "f32[4]", {-8, 0.5, not_a_number, 1});
}

TEST_CASE_FIXTURE(Ops, "division and its remainders never trap") {
  const GraphTensor a = list({7, -7, 7, -7, 7, -128}, DType::i8);
  const GraphTensor b = list({2, 2, -2, -2, 0, -1}, DType::i8);
  expect(a / b, "i8[6]", {3, -3, -3, 3, 0, -128});
  expect(mod(a, b), "i8[6]", {1, 1, -1, -1, 0, 0});
  expect(rem(a, b), "i8[6]", {1, -1, 1, -1, 0, 0});
  expect(list({-0x1p63}, DType::i64) / -1, "i64[1]", {-0x1p63});
  expect(mod(list({5.5, -5.5, 4}), list({-2, 2, -2})), "f32[3]", {-0.5, 0.5, -0.0});
  expect(rem(list({5.5, -5.5, 4}), list({-2, 2, 0})), "f32[3]", {1.5, -1.5, not_a_number});
}

TEST_CASE_FIXTURE(Ops, "integers wrap, and keep all 64 bits") {
  expect(list({200, 3}, DType::u8) * 2 - 7, "u8[2]", {137, 255});
  expect(abs(list({-128, -3}, DType::i8)), "i8[2]", {-128, 3});
  expect(pow(list({3, 2, -1, 2}, DType::i8), list({4, 7, -3, -1}, DType::i8)), "i8[4]", {81, -128, -1, 0});
  expect(list({0x1p63}, DType::u64) > 1, "bool[1]", {1});
  CHECK(run(list({0x1p60}, DType::i64) + 1).as_integer(0) == (std::int64_t{1} << 60) + 1);
}

TEST_CASE_FIXTURE(Ops, "comparisons and logic") {
  const GraphTensor x = list({1, 2, 3, not_a_number});
  expect(x < 2, "bool[4]", {1, 0, 0, 0});
  expect(x <= 2, "bool[4]", {1, 1, 0, 0});
  expect(x > 2, "bool[4]", {0, 0, 1, 0});
  expect(x >= 2, "bool[4]", {0, 1, 1, 0});
  expect(equal(x, x), "bool[4]", {1, 1, 1, 0});
  expect(not_equal(x, 2), "bool[4]", {1, 0, 1, 1});
  expect(~(x < 2), "bool[4]", {0, 1, 1, 1});
  expect((x <= 2) ^ (x >= 2), "bool[4]", {1, 0, 1, 0});
  const GraphTensor bits = list({12}, DType::u8);
  expect(concat({bits & 10, bits | 10, bits ^ 10, ~bits}, 0), "u8[4]", {8, 14, 6, 243});
}

TEST_CASE_FIXTURE(Ops, "views move elements") {
  const GraphTensor x = floats({2, 1, 3}, {0, 1, 2, 3, 4, 5});
  expect(reshape(x, {-1, 2}), "f32[3,2]", {0, 1, 2, 3, 4, 5});
  expect(permute(x, {-1, 0, 1}), "f32[3,2,1]", {0, 3, 1, 4, 2, 5});
  expect(transpose(squeeze(x, -2)), "f32[3,2]", {0, 3, 1, 4, 2, 5});
  expect(unsqueeze(x, -1), "f32[2,1,3,1]", {0, 1, 2, 3, 4, 5});
  expect(broadcast_to(x, {1, 2, 2, 3}), "f32[1,2,2,3]", {0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5});
  expect(slice(x, -1, {.step = -2}), "f32[2,1,2]", {2, 0, 5, 3});
  expect(concat({x, floats({2, 1, 0}, {}), floats({2, 1, 1}, {8, 9})}, -1), "f32[2,1,4]",
         {0, 1, 2, 8, 3, 4, 5, 9});
}

TEST_CASE("slices follow Python's rules, on a fixed axis and on a symbolic one") {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::vector<std::optional<std::int64_t>> ends{std::nullopt, Limits::min(), -5, -2, -1, 0, 1, 3,
                                                      Limits::max()};
  const std::vector<std::int64_t> steps{Limits::min(), -3, -1, 1, 2, Limits::max()};
  for (const auto& start : ends) {
    for (const auto& stop : ends) {
      for (const std::int64_t step : steps) {
        INFO("start ", start.value_or(99), ", stop ", stop.value_or(99), ", step ", step);
        Graph cx;
        const GraphTensor x = cx.input("x", {cx.dim("n")});
        const GraphTensor symbolic = slice(cx.iota(x.dim(0)), 0, {start, stop, step}).retrieve();
        for (const std::int64_t length : {0, 1, 4, 300}) {
          const GraphTensor fixed = slice(cx.iota(length), 0, {start, stop, step}).retrieve();
          x.set(Tensor(DType::f32, {length}));
          cx.execute();
          REQUIRE(fixed.data<std::int64_t>() == python_slice(length, start, stop, step));
          REQUIRE(symbolic.value() == fixed.value());
        }
      }
    }
  }
}

TEST_CASE("a slice's ends may be symbolic, and of either sign") {
  for (const std::int64_t step : {-2, -1, 1, 3}) {
    Graph cx;
    const GraphTensor x = cx.input("x", {cx.dim("n"), cx.dim("a"), cx.dim("b")});
    const GraphTensor y = slice(cx.iota(x.dim(0)), 0, {x.dim(1) - 5, 5 - x.dim(2), step}).retrieve();
    for (std::int64_t i = 0; i < 5 * 11 * 11; ++i) {
      const Extents sizes{i / 121, i / 11 % 11, i % 11};
      x.set(Tensor(DType::f32, sizes));
      cx.execute();
      REQUIRE(y.data<std::int64_t>() == python_slice(sizes[0], sizes[1] - 5, 5 - sizes[2], step));
    }
  }
}

TEST_CASE_FIXTURE(Ops, "gathers pick by index") {
  const GraphTensor x = floats({2, 3}, {0, 1, 2, 3, 4, 5});
  expect(gather(x, of(DType::i64, {}, {-1})), "f32[3]", {3, 4, 5});
  expect(gather(x, of(DType::i32, {2, 1}, {2, -3}), -1), "f32[2,2,1]", {2, 0, 5, 3});
  expect(gather_elements(x, of(DType::i64, {2, 2}, {1, 0, -1, 1}), 0), "f32[2,2]", {3, 1, 3, 4});
  expect(gather_elements(x, of(DType::u8, {1, 4}, {2, 2, 0, 1}), 1), "f32[1,4]", {2, 2, 0, 1});
}

TEST_CASE("an index out of range fails the run") {
  for (const auto& [dtype, index] : {std::pair{DType::i64, 3.0}, {DType::i8, -4}, {DType::u64, 0x1p64}}) {
    Ops whole;
    CHECK_ERROR(whole.run(gather(whole.list({1, 2, 3}), whole.list({index}, dtype))), index_out_of_range,
                "size 3");
    Ops each;
    CHECK_ERROR(each.run(gather_elements(each.list({1, 2, 3}), each.list({index}, dtype), 0)),
                index_out_of_range, "gather_elements (ops_test.cpp:");
  }
}

TEST_CASE_FIXTURE(Ops, "reductions over any axes") {
  const GraphTensor x = floats({2, 2, 2}, {1, 8, 3, 4, 8, 6, 7, 2});
  expect(sum(x), "f32[]", {39});
  expect(sum(x, {-1, 0}), "f32[2]", {23, 16});
  expect(prod(x, 1, true), "f32[2,1,2]", {3, 32, 56, 12});
  expect(mean(x, -1), "f32[2,2]", {4.5, 3.5, 7, 4.5});
  expect(max(x, 0), "f32[2,2]", {8, 8, 7, 4});
  expect(min(x, {1, 2}), "f32[2]", {1, 2});
  expect(argmax(x), "i64[]", {1});
  expect(argmin(x, {0, 2}), "i64[2]", {0, 3});
  expect(min(x > 1, {1, 2}), "bool[2]", {0, 1});
}

TEST_CASE_FIXTURE(Ops, "reductions of nothing, of NaN and of values that would round away") {
  expect(sum(floats({2, 0}, {}), 1), "f32[2]", {0, 0});
  expect(prod(list({})), "f32[]", {1});
  expect(max(list({})), "f32[]", {-inf});
  expect(min(list({}, DType::i8)), "i8[]", {127});
  expect(mean(list({})), "f32[]", {not_a_number});
  const GraphTensor x = list({1, not_a_number, 3, not_a_number});
  expect(max(x), "f32[]", {not_a_number});
  expect(argmin(x), "i64[]", {1});
  expect(sum(list({1e8, 1, -1e8})), "f32[]", {1});
  expect(mean(list({60000, 60000}, DType::f16)), "f16[]", {60000});
  expect(sum(list({200, 100}, DType::u8)), "u8[]", {44});
}

TEST_CASE_FIXTURE(Ops, "matmul follows NumPy") {
  const GraphTensor a = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  expect(matmul(a, transpose(a)), "f32[2,2]", {14, 32, 32, 77});
  expect(matmul(a, list({1, 0, -1})), "f32[2]", {-2, -2});
  expect(matmul(list({1, 1}), a), "f32[3]", {5, 7, 9});
  expect(matmul(list({1, 2}), list({3, 4})), "f32[]", {11});
  expect(matmul(floats({2, 1, 1, 2}, {1, 2, 3, 4}), floats({3, 2, 1}, {1, 0, 0, 1, 1, 1})), "f32[2,3,1,1]",
         {1, 2, 3, 3, 4, 7});
  expect(matmul(floats({2, 0}, {}), floats({0, 1}, {})), "f32[2,1]", {0, 0});
  expect(matmul(list({100, 100}, DType::i8), list({1, 1}, DType::i8)), "i8[]", {-56});
}

TEST_CASE_FIXTURE(Ops, "softmax, the norms and GELU") {
  constexpr double tolerance = 1e-6;
  const GraphTensor x = floats({2, 2}, {0, std::numbers::ln2, 1e30, 1e30});
  expect(softmax(x), "f32[2,2]", {1.0 / 3, 2.0 / 3, 0.5, 0.5}, tolerance);
  expect(softmax(x, 0), "f32[2,2]", {0, 0, 1, 1});
  expect(softmax(list({-inf, 5, 5}, DType::f16)), "f16[3]", {0, 0.5, 0.5});
  const GraphTensor rows = floats({2, 2}, {1, 7, 1e6 + 6, 1e6});
  expect(layer_norm(rows, {.epsilon = 16}), "f32[2,2]", {-0.6, 0.6, 0.6, -0.6}, tolerance);
  expect(layer_norm(rows, {.weight = list({2, 3}), .bias = list({10, 20}), .epsilon = 0}), "f32[2,2]",
         {8, 23, 12, 17}, tolerance);
  expect(rms_norm(floats({2, 1}, {1, 7}), {.epsilon = 0, .axis = 0}), "f32[2,1]", {0.2, 1.4}, tolerance);
  expect(gelu(list({1, -1, 0})), "f32[3]", {0.8413447, -0.1586553, 0}, tolerance);
  expect(gelu(list({1, -1}), {.approximate = true}), "f32[2]", {0.8411920, -0.1588080}, tolerance);
}

TEST_CASE_FIXTURE(Ops, "attention, with scales and masks") {
  constexpr double tolerance = 1e-5;
  // The default scale is 1/2, so the first query weighs the keys 1:2 and the second 1:4.
  const GraphTensor q = floats({2, 4}, {2, 0, 0, 0, 4, 0, 0, 0});
  const GraphTensor k = floats({2, 4}, {0, 0, 0, 0, std::numbers::ln2, 0, 0, 0});
  const GraphTensor v = floats({2, 1}, {15, 30});
  expect(attention(q, k, v), "f32[2,1]", {25, 27}, tolerance);
  expect(attention(q, k, v, {.scale = 0}), "f32[2,1]", {22.5, 22.5}, tolerance);
  expect(attention(q, k, v, {.causal = true}), "f32[2,1]", {15, 27}, tolerance);
  expect(attention(q, k, v, {.mask = list({std::numbers::ln2, 0})}), "f32[2,1]", {22.5, 25}, tolerance);
  expect(attention(q, k, v, {.mask = of(DType::boolean, {2, 1, 2}, {1, 0, 0, 1})}), "f32[2,2,1]",
         {15, 15, 30, 30}, tolerance);
}

TEST_CASE_FIXTURE(Ops, "an op refuses operands that cannot work") {
  const GraphTensor x = cx.input("x", {2, 3});
  const GraphTensor ints = cx.input("ints", {2}, DType::u8);
  CHECK_ERROR(x + transpose(x), shape_mismatch, "add: shapes do not broadcast: f32[2,3] and f32[3,2]");
  CHECK_ERROR(x * ints, type_mismatch, "dtypes differ");
  CHECK_ERROR(ints * 0.5, type_mismatch, "u8 cannot hold 0.5");
  CHECK_ERROR(ints + -1, type_mismatch, "u8 cannot hold -1");
  CHECK_ERROR(cast(ints, DType::i64) + 0x1p63, type_mismatch, "i64 cannot hold");
  CHECK_ERROR(exp(ints), type_mismatch, "exp: is not defined on u8");
  CHECK_ERROR(x & x, type_mismatch, "and: is not defined on f32");
  CHECK_ERROR(where(x, x, x), type_mismatch, "must be bool");
  CHECK_ERROR(reshape(x, {4, -1}), shape_mismatch, "another element count");
  CHECK_ERROR(reshape(x, {-1, -1}), shape_mismatch, "could be any size");
  CHECK_ERROR(reshape(x, {-2, -3}), shape_mismatch, "negative");
  CHECK_ERROR(permute(x, {1, -1}), invalid_argument, "each axis once");
  CHECK_ERROR(broadcast_to(x, {3}), shape_mismatch, "cannot stretch to [3]");
  CHECK_ERROR(squeeze(x, 0), shape_mismatch, "not of size 1");
  CHECK_ERROR(slice(x, 0, {.step = 0}), invalid_argument, "the step is 0");
  CHECK_ERROR(concat({}, 0), invalid_argument, "no pieces");
  CHECK_ERROR(concat({x, transpose(x)}, 0), shape_mismatch, "sizes differ on axis 1");
  CHECK_ERROR(gather(x, x), type_mismatch, "must be integers");
  CHECK_ERROR(gather_elements(x, ints, 0), shape_mismatch, "ranks differ");
  CHECK_ERROR(sum(x, -3), invalid_argument, "sum: there is no axis -3");
  CHECK_ERROR(sum(x, {1, -1}), invalid_argument, "repeat");
  CHECK_ERROR(mean(ints), type_mismatch, "floating-point");
  CHECK_ERROR(argmax(list({})), shape_mismatch, "no extreme");
  CHECK_ERROR(softmax(ints), type_mismatch, "floating-point");
  CHECK_ERROR(attention(x, transpose(x), x), shape_mismatch, "differ in depth");
}
