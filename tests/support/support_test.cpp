// The comparison must admit what the numerics allow and reject the rest, or the suites that use it prove
// nothing.
#include <set>

#include <doctest/doctest.h>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/tests/support/comparison.hpp"
#include "sinter/tests/support/graphs/random_graph.hpp"
#include "sinter/tests/support/guarded_buffer.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

using Formula = std::function<GraphTensor(const GraphTensor& x)>;

constexpr double inf = HUGE_VAL;

Tensor floats(const std::vector<double>& values) {
  return tensor_of(DType::f32, {std::ssize(values)}, values);
}

Graph graph_of(const Formula& formula, const Tensor& x) {
  Graph graph;
  formula(graph.input("x", x.type().shape, x.dtype())).retrieve();
  return graph;
}

Tensor value_of(const Formula& formula, const Tensor& x) {
  return reference::evaluate(graph_of(formula, x).ir(), {&x, 1}).front();
}

Comparison judge(const Formula& formula, const Tensor& x, const Tensor& answer) {
  return Expectation(graph_of(formula, x).ir(), {&x, 1}).compare({&answer, 1});
}

// Whether `rewritten` may stand for `formula`.
bool admits(const Formula& formula, const Formula& rewritten, const Tensor& x) {
  return judge(formula, x, value_of(rewritten, x)).agrees();
}

// The formula's own value, with its first element moved away from zero by `ulps`.
Tensor nudged(const Formula& formula, const Tensor& x, int ulps) {
  Tensor value = value_of(formula, x);
  float& first = value.mutable_data()[0];
  for (int i = 0; i < ulps; ++i) first = std::nextafter(first, std::copysign(INFINITY, first));
  return value;
}

GraphTensor same(const GraphTensor& x) { return x; }

TEST_CASE("exact ops on exact inputs get no slack") {
  const Tensor x = floats({0.3, 1.7});
  for (const Formula& formula : std::vector<Formula>{
           same, [](const auto& v) { return v + 0.1; }, [](const auto& v) { return v * 0.7; },
           [](const auto& v) { return v / 3; }, [](const auto& v) { return sqrt(v); },
           [](const auto& v) { return max(v); }, [](const auto& v) { return rem(v, 0.2); }}) {
    CHECK(judge(formula, x, nudged(formula, x, 0)).agrees());
    CHECK_FALSE(judge(formula, x, nudged(formula, x, 1)).agrees());
  }
  CHECK_FALSE(
      admits([](const auto& v) { return v / 3; }, [](const auto& v) { return v * (1 / 3.0); }, floats({5})));
}

TEST_CASE("NaN, infinity and the sign of zero must match") {
  CHECK_FALSE(admits([](const auto& v) { return v + 0; }, same, floats({-0.0})));
  CHECK_FALSE(admits([](const auto& v) { return log(exp(v)); }, same, floats({95})));
  CHECK_FALSE(judge([](const auto& v) { return v * 0; }, floats({inf}), floats({0})).agrees());
  CHECK_FALSE(judge([](const auto& v) { return relu(v); }, floats({NAN}), floats({0})).agrees());
  CHECK_FALSE(judge([](const auto& v) { return tanh(v); }, floats({-0.0}), floats({0})).agrees());
  CHECK_FALSE(judge([](const auto& v) { return exp(v); }, floats({1}), floats({NAN})).agrees());
  CHECK_FALSE(judge([](const auto& v) { return sum(v, 0, true); }, floats({1, inf}), floats({NAN})).agrees());
  CHECK_FALSE(
      judge([](const auto& v) { return softmax(v); }, floats({-inf, -inf}), floats({0.5, 0.5})).agrees());
}

TEST_CASE("a function may be off by 4 ULP and no more") {
  const Formula formula = [](const auto& v) { return exp(v); };
  const Tensor x = floats({0.3});
  CHECK(judge(formula, x, nudged(formula, x, 4)).agrees());
  CHECK_FALSE(judge(formula, x, nudged(formula, x, 5)).agrees());
}

TEST_CASE("a product may go into a sum unrounded") {
  const Formula formula = [](const auto& v) { return v * v - (1 + 0x1p-11); };
  const Tensor x = floats({1 + 0x1p-12});
  CHECK(judge(formula, x, floats({0})).agrees());
  CHECK(judge(formula, x, floats({0x1p-24})).agrees());
  CHECK_FALSE(judge(formula, x, floats({1e-6})).agrees());
}

TEST_CASE("a bound that spans a function's domain does not ask for NaN") {
  for (const Formula& function :
       std::vector<Formula>{[](const auto& v) { return asin(v); }, [](const auto& v) { return acos(v); },
                            [](const auto& v) { return atanh(v); }}) {
    const Formula formula = [&](const auto& v) { return function((v * v - (1 + 0x1p-11)) * 1e9); };
    const Tensor x = floats({1 + 0x1p-12});
    CHECK(admits(formula, formula, x));
    CHECK_FALSE(judge(function, floats({2}), floats({0})).agrees());
  }
}

TEST_CASE("a sum may take any order, but may not lose a term") {
  const Formula formula = [](const auto& v) { return sum(v, 0, true); };
  const Tensor x = Random(1).tensor(DType::f32, {1000});
  float forwards = 0;
  for (const float term : x.data()) forwards += term;
  CHECK(judge(formula, x, floats({forwards})).agrees());
  CHECK_FALSE(judge(formula, x, floats({forwards - x.data().back()})).agrees());
}

TEST_CASE("a 16-bit float may stay in f32, but a cast rounds") {
  const Tensor x = tensor_of(DType::f16, {1}, {1});
  const Formula formula = [](const auto& v) { return (v + 0x1p-12) - 1; };
  CHECK(judge(formula, x, tensor_of(DType::f16, {1}, {0})).agrees());
  CHECK(judge(formula, x, tensor_of(DType::f16, {1}, {0x1p-12})).agrees());
  CHECK_FALSE(
      admits([](const auto& v) { return cast(cast(v, DType::f16), DType::f32); }, same, floats({0.3})));
}

TEST_CASE("small faults in matmul and the composites are rejected") {
  const Tensor x = Random(2).tensor(DType::f32, {9, 24});
  for (const Formula& formula : std::vector<Formula>{
           [](const auto& v) { return matmul(v, transpose(v)); }, [](const auto& v) { return softmax(v); },
           [](const auto& v) { return layer_norm(v); }, [](const auto& v) { return rms_norm(v); },
           [](const auto& v) { return gelu(v); }, [](const auto& v) { return attention(v, v, v); }}) {
    CHECK(judge(formula, x, value_of(formula, x)).skipped == 0);
    CHECK(admits(formula, formula, x));
    CHECK_FALSE(admits(formula, [&](const auto& v) { return formula(v) * 1.00005; }, x));
  }
  CHECK_FALSE(admits([](const auto& v) { return gelu(v); },
                     [](const auto& v) { return gelu(v, {.approximate = true}); }, x));
  CHECK_FALSE(admits([](const auto& v) { return layer_norm(v); },
                     [](const auto& v) { return layer_norm(v, {.epsilon = 0}); }, x));
}

TEST_CASE("a composite may stand for its spelling, and a scale may move into a product") {
  const Tensor x = Random(3).tensor(DType::f32, {20, 20});
  CHECK(admits([](const auto& v) { return v * (erf(v / std::sqrt(2)) + 1) * 0.5; },
               [](const auto& v) { return gelu(v); }, x));
  CHECK(
      admits([](const auto& v) { return exp(v - max(v, 1, true)) / sum(exp(v - max(v, 1, true)), 1, true); },
             [](const auto& v) { return softmax(v); }, x));
  CHECK(admits([](const auto& v) { return (matmul(v, v) + v) * 0.3; },
               [](const auto& v) { return matmul(v, v * 0.3) + v * 0.3; }, x));
}

TEST_CASE("a gradient may follow another formula, but small faults in it are rejected") {
  const Tensor x = Random(4).tensor(DType::f32, {5, 6});
  const auto gradient_of = [](const Formula& formula) -> Formula {
    return [=](const GraphTensor& v) { return grad(formula(v), v, cos(v * 7)); };
  };
  CHECK(admits(gradient_of([](const auto& v) { return reciprocal(reciprocal(v)); }), gradient_of(same), x));
  CHECK(admits(gradient_of([](const auto& v) { return log(exp(v)); }), gradient_of(same), floats({1, 95})));
  for (const Formula& formula : std::vector<Formula>{[](const auto& v) { return softmax(v); },
                                                     [](const auto& v) { return layer_norm(v); },
                                                     [](const auto& v) { return max(exp(v), 1, true) * v; },
                                                     [](const auto& v) { return attention(v, v, v); }}) {
    const Formula gradient = gradient_of(formula);
    CHECK(judge(gradient, x, value_of(gradient, x)).skipped == 0);
    CHECK_FALSE(admits(gradient, [&](const auto& v) { return gradient(v) * 1.002; }, x));
  }
}

TEST_CASE("a NaN may spread through attention's mask, and through no other choice") {
  const Tensor x = tensor_of(DType::f32, {1, 1}, {NAN});
  const auto hide = [](const GraphTensor& v) { return where(equal(v, v), v, -inf); };
  CHECK(judge([&](const auto& v) { return hide(matmul(v, v)); }, x, x).skipped == 1);
  CHECK_FALSE(judge(hide, x, x).agrees());
}

TEST_CASE("a decision inside a bound is skipped and counted, with all that depends on it") {
  // exp(0) may fall on either side of 1, but exp(1) is far from any whole number.
  const Tensor x = floats({0, 1});
  for (const Formula& decide : std::vector<Formula>{
           [](const auto& v) { return floor(v); }, [](const auto& v) { return v < 1; },
           [](const auto& v) { return equal(v, 1); }, [](const auto& v) { return sign(v - 1); },
           [](const auto& v) { return mod(v, 1); }, [](const auto& v) { return cast(v, DType::i32); },
           [](const auto& v) { return gather(v, cast(v, DType::i64) - 1); }}) {
    const Formula formula = [&](const auto& v) { return cast(decide(exp(v)), DType::f32) + v; };
    Tensor answer = value_of(formula, x);
    answer.mutable_data()[0] += 1;
    CHECK(judge(formula, x, answer).agrees());
    CHECK(judge(formula, x, answer).skipped == 1);
    answer.mutable_data()[1] += 1;
    CHECK_FALSE(judge(formula, x, answer).agrees());
  }
}

TEST_CASE("an exact tie goes to the first index, and a near one is skipped") {
  const Tensor second = tensor_of(DType::i64, {}, {1});
  CHECK_FALSE(judge([](const auto& v) { return argmax(v); }, floats({2, 2}), second).agrees());
  CHECK(judge([](const auto& v) { return argmax(exp(v)); }, floats({2, 2}), second).skipped == 1);
}

TEST_CASE("a 16-bit composite may stay in f32 whether or not it is differentiated") {
  const ir::Graph graph = text::parse(
      "x = input f16[3]; s = softmax x axis=0; c = constant f16[] 0.333251953125; y = sub s c;"
      "b = backward y x; g = gradient b x; return y, g");
  const Tensor zeros(DType::f16, {3});
  const Expectation expected(graph, {&zeros, 1});
  const auto admits_result = [&](double y) {
    return expected.compare(std::array{tensor_of(DType::f16, {3}, {y, y, y}), zeros}).agrees();
  };
  CHECK(admits_result(0));  // c is a third, rounded to f16
  CHECK(admits_result(1.0 / 3 - 0.333251953125));
  CHECK_FALSE(admits_result(0.001));
}

TEST_CASE("integers must match in every bit, and types must match") {
  const Tensor x = Tensor::of<std::int64_t>({1}, {std::int64_t{1} << 60});
  CHECK_FALSE(admits(same, [](const auto& v) { return v + 1; }, x));
  CHECK_FALSE(admits(same, [](const auto& v) { return cast(v, DType::u64); }, x));
  CHECK_FALSE(admits(same, [](const auto& v) { return unsqueeze(v, 0); }, x));
}

TEST_CASE("a guarded buffer notices a write before its start") {
  const GuardedBuffer buffer(10);
  std::ranges::fill(buffer.bytes(), std::byte{0});
  CHECK_FALSE(buffer.underrun());
  *(buffer.bytes().data() - 1) = std::byte{0};
  CHECK(buffer.underrun());
}

TEST_CASE("random numbers follow SplitMix64's published sequence") {
  Random random(0);
  CHECK(random.bits() == 0xe220a8397b1dcdaf);
  CHECK(random.bits() == 0x6e789e6aa1b965f4);
}

TEST_CASE("random graphs are valid, use every op and dtype, and leave few elements unchecked") {
  constexpr int graphs = 2000;
  std::set<std::string_view> ops;
  std::set<DType> dtypes;
  double skipped = 0;
  for (int seed = 0; seed < graphs; ++seed) {
    CAPTURE(seed);
    const auto [graph, runs] = random_graph(seed);
    ir::verify(graph);
    for (const ir::Value value : graph.values()) {
      ops.insert(name_of(graph[value].op));
      dtypes.insert(graph.type(value).dtype);
    }
    Comparison total;
    for (const std::vector<Tensor>& inputs : runs) {
      const State state = initial_state(graph);
      total += Expectation(graph, inputs)
                   .compare(with_updates(reference::evaluate(graph, inputs, state), graph, state));
    }
    CHECK_MESSAGE(total.agrees(), total.faults);
    skipped += total.skipped_share() / graphs;
  }
  for (const ir::Op& op : ir::all_ops()) {
    // A failure must be reproducible from graph text, and the outputs' sizes known before the run.
    const bool stops_for_host = op.is<ir::HostCall>() || op.is<ir::Truncate>();
    CHECK_MESSAGE(ops.contains(name_of(op)) != stops_for_host, std::string(name_of(op)));
  }
  CHECK(dtypes.size() == all_dtypes.size());
  CHECK(skipped < 0.05);
}

}  // namespace
}  // namespace sinter::test
