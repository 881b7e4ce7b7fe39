// Losses and optimisers, uncompiled and on the target. The expected values are PyTorch's, in f64.
#include "sinter/codegen/compile.hpp"
#include "sinter/graph/gradient.hpp"
#include "sinter/modules/nn/losses.hpp"
#include "sinter/modules/optim/optim.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/ways.hpp"

namespace sinter::test {
namespace {

using Numbers = std::vector<double>;

void compile_for_target(Graph& cx, const PassOptions& options = {}) {
  if (native_target().cuda_options()) {
    cx.compile(GenericCompiler{options}, CudaCompiler{});
  } else {
    cx.compile(GenericCompiler{options}, CpuCompiler{});
  }
}

void check_near(const GraphTensor& tensor, const Numbers& expected) {
  const Tensor value = tensor.value();
  REQUIRE(value.size() == std::ssize(expected));
  for (std::int64_t i = 0; i < value.size(); ++i)
    CHECK(value.as_double(i) == doctest::Approx(expected[i]).epsilon(2e-6));
}

GraphTensor labels(Graph& cx, const std::vector<std::int64_t>& values) {
  return cx.constant(Tensor::of<std::int64_t>({std::ssize(values)}, values));
}

TEST_CASE("each loss and its gradient") {
  Graph cx;
  const GraphTensor x = cx.input("x", {2, 3}).set({{0.5, -1.25, 2}, {0, 3, -0.75}});
  const GraphTensor t = cx.input("t", {2, 3}).set({{0.25, 0, 0.75}, {1, 0, 0}});
  struct Case {
    GraphTensor loss;
    Numbers value;
    Numbers gradient;
  };
  const std::vector<Case> cases = {
      {nn::mse_loss(x, t), {2.29166667}, {0.0833333333, -0.416666667, 0.416666667, -0.333333333, 1, -0.25}},
      {nn::l1_loss(x, t, nn::Reduction::sum), {7.5}, {1, -1, 1, -1, 1, -1}},
      {nn::huber_loss(x, t, 1.1, nn::Reduction::none),
       {0.03125, 0.77, 0.77, 0.5, 2.695, 0.28125},
       {0.25, -1.1, 1.1, -1, 1.1, -0.75}},
      {nn::binary_cross_entropy(sigmoid(x), t),
       {0.976089936},
       {0.0620765552, 0.0371166898, 0.021799513, -0.0833333333, 0.158762354, 0.0534702168}},
      {nn::binary_cross_entropy_with_logits(x, t),
       {0.976089936},
       {0.0620765552, 0.0371166898, 0.021799513, -0.0833333333, 0.158762354, 0.0534702168}},
      {nn::kl_div(log_softmax(x), t),
       {1.55801467},
       {-0.0365899089, 0.0153633702, 0.0212265388, -0.47680665, 0.465850887, 0.0109557628}},
      {nn::cross_entropy(x, labels(cx, {2, 0})),
       {1.65168224},
       {0.0884100911, 0.0153633702, -0.103773461, -0.47680665, 0.465850887, 0.0109557628}},
      {nn::cross_entropy(x, labels(cx, {2, -100}), {.label_smoothing = 0.1}),
       {0.390955316},
       {0.143486849, -0.00260659301, -0.140880256, 0, 0, 0}},
      {nn::cross_entropy(x, t, {.label_smoothing = 0.2}),
       {1.88501557},
       {-0.0449232423, -0.0179699632, 0.0628932054, -0.410139983, 0.432517554, -0.0223775706}},
      {nn::cross_entropy(x, labels(cx, {1, 0, 1}), {.axis = 0, .reduction = nn::Reduction::sum}),
       {8.05020803},
       {0.622459331, -0.985936373, 0.93991335, -0.622459331, 0.985936373, -0.93991335}},
  };
  std::vector<GraphTensor> gradients;
  gradients.reserve(cases.size());
  for (const Case& each : cases) gradients.push_back(grad(each.loss.retrieve(), x).retrieve());
  for (const int way : {0, 1, 2}) {
    if (way > 0) compile_for_target(cx, {.backward_fusion = {.enabled = way == 1}});
    cx.execute();
    for (std::size_t i = 0; i < cases.size(); ++i) {
      CAPTURE(way);
      CAPTURE(i);
      check_near(cases[i].loss, cases[i].value);
      check_near(gradients[i], cases[i].gradient);
    }
  }
}

TEST_CASE("a saturated sigmoid gives binary cross-entropy a finite loss and gradient") {
  Graph cx;
  const GraphTensor x = cx.input("x", {4}).set({200, 200, -200, -200});
  const GraphTensor t = cx.input("t", {4}).set({0, 1, 0, 1});
  const GraphTensor loss = nn::binary_cross_entropy(sigmoid(x), t, nn::Reduction::none).retrieve();
  const GraphTensor slope = grad(loss, x).retrieve();
  const GraphTensor exact =
      grad(nn::binary_cross_entropy_with_logits(x, t, nn::Reduction::sum), x).retrieve();
  for (const bool compiled : {false, true}) {
    if (compiled) compile_for_target(cx);
    cx.execute();
    check_near(loss, {100, 0, 0, 100});
    check_near(slope, {0, 0, 0, 0});
    check_near(exact, {1, 0, 0, -1});
  }
}

TEST_CASE("a loss refuses a target that would broadcast") {
  Graph cx;
  const GraphTensor x = cx.input("x", {4, 1});
  CHECK_ERROR(nn::mse_loss(x, cx.input("flat", {4})), shape_mismatch, "the target must be [4,1]");
  CHECK_ERROR(nn::cross_entropy(x, cx.input("labels", {3}, DType::i64)), shape_mismatch,
              "optimisation_test.cpp");
  CHECK_ERROR(nn::l1_loss(x, cx.input("wide", {4, 1}, DType::f64)), type_mismatch, "must be f32");
}

// One small problem for each optimiser, all in one graph.
class Race {
 public:
  template <typename Optimizer, typename Options>
  void enter(const Options& options, const Numbers& expected, const optim::Clipping& clipping = {}) {
    const GraphTensor w = cx_.parameter("", Tensor::of<float>({3}, {1, -2, 0.5}));
    const GraphTensor b = cx_.parameter("", Tensor::of<float>({1}, {0.25}));
    const GraphTensor loss = sum(square(w * arange(cx_, 1, 4) + b));
    auto optimizer = std::make_unique<Optimizer>(optim::Parameters{w, b}, options);
    if (entries_.size() % 2 == 0) {
      optimizer->minimize(loss, clipping);
    } else {
      loss.backward();
      optimizer->step(clipping);
    }
    entries_.push_back({std::move(optimizer), w, b, expected});
  }

  void run(bool compiled) {
    int compilations = 0;
    const auto count = [&](const PassReport& report, const ir::Graph&) {
      compilations += report.pass == "differentiate";
    };
    if (compiled) compile_for_target(cx_, {.after_pass = count});
    for (int step = 0; step < 5; ++step) {
      for (const Entry& entry : entries_) {
        if (step == 3) entry.optimizer->set_learning_rate(0.02);
      }
      cx_.execute();
    }
    CHECK(compilations == (compiled ? 1 : 0));
    for (const Entry& entry : entries_) {
      CAPTURE(&entry - entries_.data());
      check_near(entry.w, {entry.expected.begin(), entry.expected.begin() + 3});
      check_near(entry.b, {entry.expected.back()});
    }
  }

 private:
  struct Entry {
    std::unique_ptr<optim::Optimizer> optimizer;
    GraphTensor w;
    GraphTensor b;
    Numbers expected;
  };

  Graph cx_;
  std::vector<Entry> entries_;
};

TEST_CASE("five steps of each optimiser, with a change of learning rate that compiles nothing") {
  using namespace optim;
  for (const bool compiled : {false, true}) {
    Race race;
    race.enter<Sgd>(SgdOptions{0.05}, {0.5590504, -0.4584208, -0.1293736, 0.3700488});
    race.enter<Sgd>(SgdOptions{.learning_rate = 0.05, .momentum = 0.9, .weight_decay = 0.1},
                    {-0.0203583199, 0.950835579, -0.289301243, 0.4383959});
    race.enter<Sgd>(SgdOptions{.learning_rate = 0.05, .momentum = 0.8, .nesterov = true},
                    {-0.0379450017, 0.22700281, -0.090053026, 0.128872061});
    race.enter<RmsProp>(RmsPropOptions{0.05}, {-0.265072326, -0.98192975, -0.314321845, 1.04431845});
    race.enter<RmsProp>(
        RmsPropOptions{.learning_rate = 0.05, .weight_decay = 0.1, .momentum = 0.5, .centered = true},
        {-0.953416099, -0.535488033, -0.53246595, 1.2315961});
    race.enter<Adam>(AdamOptions{.learning_rate = 0.05, .weight_decay = 0.1},
                     {0.810022585, -1.81055186, 0.310878435, 0.438826115});
    race.enter<AdamW>(AdamOptions{0.05}, {0.808246986, -1.8069051, 0.310073263, 0.438303484});
    race.enter<Sgd>(SgdOptions{0.05}, {0.81790965, -1.62819312, 0.12819312, 0.373201967},
                    {.norm = 3, .value = 5});
    race.run(compiled);
  }
}

TEST_CASE("a label that is no class fails the step and changes nothing") {
  Graph cx;
  const GraphTensor w = cx.parameter("w", Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
  const GraphTensor target = cx.input("target", {2}, DType::i64);
  optim::AdamW optimizer({w});
  optimizer.minimize(nn::cross_entropy(w, target));
  for (const bool compiled : {false, true}) {
    if (compiled) compile_for_target(cx);
    target.set({0, 2});
    cx.execute();
    const State before = cx.state().copy();
    for (const double label : {3, -1}) {
      target.set({0, label});
      CHECK_ERROR(cx.execute(), index_out_of_range, "optimisation_test.cpp");
    }
    for (const std::string& name : before.names()) CHECK(cx.state().get(name) == before.get(name));
  }
}

TEST_CASE("an optimiser leaves frozen and unused parameters alone, and steps a tied one once") {
  Graph cx;
  const auto one = [&](const char* name) { return cx.parameter(name, Tensor::of<float>({1}, {1})); };
  const GraphTensor tied = one("tied");
  const GraphTensor frozen = one("frozen").requires_grad(false);
  const GraphTensor unused = one("unused");
  optim::Sgd optimizer({tied, frozen, unused, tied}, {.learning_rate = 0.25, .weight_decay = 1});
  const GraphTensor loss = sum(tied * frozen);
  CHECK_ERROR(optimizer.step(), invalid_argument, "Call backward first");
  CHECK_ERROR(optimizer.minimize(concat({tied, tied}, 0)), shape_mismatch, "one number");
  optimizer.minimize(loss);
  CHECK_ERROR(optimizer.minimize(loss), invalid_argument, "already in the graph");
  CHECK_ERROR(optimizer.set_learning_rate(-1), invalid_argument, "at least 0");
  CHECK_ERROR(optim::Adam({tied}, {.beta1 = 1}), invalid_argument, "beta1");
  CHECK_ERROR(optim::Adam({frozen}), invalid_argument, "no parameter requires a gradient");
  cx.execute();
  check_near(tied, {0.5});
  check_near(frozen, {1});
  check_near(unused, {1});
}

}  // namespace
}  // namespace sinter::test
