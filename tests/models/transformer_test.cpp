// Trains a tiny transformer from a formula's weights, and follows the losses that PyTorch gets.
#include <doctest/doctest.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/modules/optim/optim.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tools/bench/train/models.hpp"

using namespace sinter;

namespace {

// What tools/bench/tiny_losses.py prints with PyTorch 2.16.
constexpr std::array pytorch_losses = {3.387918, 2.860136, 3.039372, 2.975856, 2.860765, 3.282959, 2.964990,
                                       2.781180, 2.655408, 2.587108, 2.352069, 2.548352, 2.420907, 2.590777,
                                       2.222479, 2.214660, 2.482950, 2.234904, 2.168270, 2.226952};
constexpr double tolerance = 2e-5;

constexpr bench::TransformerSizes sizes{
    .vocabulary = 19, .length = 6, .width = 12, .heads = 2, .feed_forward = 20, .layers = 2, .batch = 3};

template <typename Formula>
void fill(const GraphTensor& tensor, const Formula& formula) {
  Tensor values(DType::f64, evaluate(tensor.shape()));
  std::int64_t i = 0;
  for (double& value : values.mutable_data<double>()) value = formula(i++);
  tensor.set(values.cast(tensor.dtype()));
}

void initialise(StateDict weights) {
  std::ranges::sort(weights, {}, &StateDict::value_type::first);
  for (std::int64_t number = 0; number < std::ssize(weights); ++number) {
    const auto& [name, tensor] = weights[number];
    const int centre = tensor.rank() == 1 && name.ends_with("weight") ? 1 : 0;
    fill(tensor,
         [&](std::int64_t i) { return ((7 * i * i + 13 * i + 29 * number) % 97 - 48) / 128.0 + centre; });
  }
}

void check_training(const std::function<void(Graph&)>& compile) {
  Graph graph;
  const bench::LanguageModel model(graph, sizes);
  initialise(model.state_dict());
  const GraphTensor tokens = graph.input("tokens", {sizes.batch, sizes.length}, DType::i64);
  const GraphTensor labels = graph.input("labels", tokens.shape(), DType::i64);
  const GraphTensor loss = nn::cross_entropy(model(tokens), labels).retrieve();
  optim::AdamW(model.named_parameters(), {.learning_rate = 0.01, .weight_decay = 0.1}).minimize(loss);
  compile(graph);
  for (std::int64_t step = 0; step < std::ssize(pytorch_losses); ++step) {
    const auto token = [&](std::int64_t i) { return (i * i + 5 * step) % sizes.vocabulary; };
    fill(tokens, token);
    fill(labels, [&](std::int64_t i) { return (3 * token(i) + 1) % sizes.vocabulary; });
    graph.execute();
    CAPTURE(step);
    CHECK(std::abs(loss.value().as_double(0) - pytorch_losses[step]) <= tolerance);
  }
}

}  // namespace

TEST_CASE("uncompiled") {
  check_training([](Graph&) {});
}

TEST_CASE("on the CPU") {
  for (const bool fused : {true, false}) {
    CAPTURE(fused);
    const PassOptions passes{.backward_fusion = {.enabled = fused}};
    check_training(
        [&](Graph& graph) { graph.compile(GenericCompiler{passes}, CpuCompiler{.passes = passes}); });
  }
}

TEST_CASE("on a GPU") {
  check_training([](Graph& graph) { graph.compile(GenericCompiler{}, CudaCompiler{}); });
}
