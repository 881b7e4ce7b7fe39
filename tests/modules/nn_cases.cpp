#include "sinter/tests/modules/nn_cases.hpp"

#include <cmath>
#include <fstream>

#include <doctest/doctest.h>
#include <fmt/format.h>

namespace sinter::test {
namespace {

using nn::Tensors;

constexpr std::int64_t batch_size = 3;
constexpr int input_phase = 100;
constexpr int output_phase = 200;
constexpr int sum_phase = 300;

double wave_at(double i, int phase) { return 0.5 * std::sin(phase + 0.7 * i + 0.013 * i * i); }

Tensor wave(const Shape& shape, int phase, DType dtype, double offset = 0) {
  Tensor tensor(DType::f64, evaluate(shape, {{"batch", batch_size}}));
  std::ranges::generate(tensor.mutable_data<double>(),
                        [&, i = 0]() mutable { return wave_at(i++, phase) + offset; });
  return tensor.cast(dtype);
}

double weighted_sum(const Tensor& tensor) {
  double total = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) total += tensor.as_double(i) * wave_at(i, sum_phase);
  return total;
}

template <typename Layer>
Layer evaluating(Layer layer) {
  layer.eval();
  return layer;
}

}  // namespace

LayerCases::LayerCases(DType dtype) : dtype_(dtype) {
  add_simple_cases();
  add_spatial_cases();
  add_attention_cases();
  add_recurrent_cases();
}

GraphTensor LayerCases::input(const Shape& shape, int phase) {
  return graph_.input(fmt::format("input_{}", graph_.inputs().size()), shape, dtype_)
      .set(wave(shape, phase, dtype_));
}

GraphTensor LayerCases::counting(const Shape& shape) {
  return reshape(graph_.iota(element_count(shape)), shape);
}

template <typename Layer, typename Call>
void LayerCases::add(const std::string& name, const Layer& layer, const std::vector<Shape>& shapes,
                     const Call& call) {
  StateDict tensors;
  Tensors inputs;
  for (const Shape& shape : shapes) {
    inputs.push_back(input(shape, input_phase + static_cast<int>(inputs.size())).requires_grad(true));
    tensors.emplace_back(fmt::format("input{}", tensors.size()), inputs.back());
  }
  for (int phase = 0; const auto& [key, tensor] : layer.state_dict()) {
    if (is_float(tensor.dtype()))
      tensor.set(wave(tensor.shape(), phase, dtype_, key == "running_var" ? 1 : 0));
    tensors.emplace_back(key, tensor);
    ++phase;
  }
  auto result = call(layer, inputs);
  GraphTensor loss = graph_.scalar(0, dtype_);
  for (int i = 0; const GraphTensor& output : nn::collect_tensors(result)) {
    results_.push_back({fmt::format("{} output{}", name, i), output.retrieve()});
    loss = loss + sum(output * input(output.shape(), output_phase + i++));
  }
  loss.backward();
  for (const auto& [key, tensor] : tensors)
    results_.push_back(
        {fmt::format("{} {}", name, key), tensor.has_grad() ? tensor.grad().retrieve() : tensor});
}

template <typename Layer>
void LayerCases::add(const std::string& name, const Layer& layer, const Shape& shape) {
  add(name, layer, {shape}, [](const Layer& m, const Tensors& x) { return m(x[0]); });
}

void LayerCases::add_simple_cases() {
  add("linear", nn::Linear(graph_, 4, 5, {.dtype = dtype_}), {batch_, 2, 4});
  add("embedding", nn::Embedding(graph_, 5, 4, {.padding_index = -2, .dtype = dtype_}), {},
      [&](const auto& m, const Tensors&) { return m(mod(counting({2, 4}), 5)); });
  add("activations",
      nn::Sequential(nn::Swish(), nn::GELU(), nn::Tanh(), nn::GELU({.approximate = true}), nn::ReLU(),
                     nn::Sigmoid()),
      {batch_, 7});
  add("softmax", nn::Softmax(1), {batch_, 4, 2});
  add("layer_norm", nn::LayerNorm(graph_, {2, 4}, {.dtype = dtype_}), {batch_, 2, 4});
  add("rms_norm", nn::RMSNorm(graph_, 4, {.dtype = dtype_}), {batch_, 4});
  add("batch_norm", nn::BatchNorm(graph_, 2, {.dtype = dtype_}), {batch_, 2, 2, 3});
  add("batch_norm_eval", evaluating(nn::BatchNorm(graph_, 2, {.dtype = dtype_})), {batch_, 2, 4});
  add("batch_norm_average", nn::BatchNorm(graph_, 4, {.momentum = {}, .affine = false, .dtype = dtype_}),
      {{batch_, 4}, {5, 4}}, [](const auto& m, const Tensors& x) { return Tensors{m(x[0]), m(x[1])}; });
}

void LayerCases::add_spatial_cases() {
  add("conv1d", nn::Conv1d(graph_, 2, 3, 3, {.dilation = 2, .bias = false, .dtype = dtype_}), {2, 7});
  add("conv2d",
      nn::Conv2d(graph_, 4, 2, {3, 2}, {.stride = 2, .padding = {1, 0}, .groups = 2, .dtype = dtype_}),
      {batch_, 4, 5, 4});
  add("conv3d", nn::Conv3d(graph_, 1, 2, 2, {.dtype = dtype_}), {batch_, 1, 3, 2, 3});
  add("max_pool", nn::MaxPool2d(3, {.stride = 2, .padding = 1}), {batch_, 2, 5, 4});
  add("avg_pool", nn::AvgPool1d(2, {.ceil_mode = true}), {2, 5});
  add("adaptive_pool", nn::Sequential(nn::AdaptiveAvgPool2d(2), nn::Flatten()), {batch_, 2, 4, 3});
}

void LayerCases::add_attention_cases() {
  const auto hidden = [&](const Shape& shape) { return equal(mod(counting(shape), 3), 2); };
  add("self_attention", nn::MultiheadAttention(graph_, 6, 2, {.dtype = dtype_}), {{2, 4, 6}},
      [&](const auto& m, const Tensors& x) {
        return m(x[0], {.attn_mask = hidden({4, 4, 4}), .key_padding_mask = equal(counting({2, 4}), 7)});
      });
  add("cross_attention",
      nn::MultiheadAttention(graph_, 4, 2,
                             {.bias = false, .key_width = 3, .value_width = 5, .dtype = dtype_}),
      {{2, 4}, {3, 3}, {3, 5}, {2, 3}},
      [](const auto& m, const Tensors& x) { return m(x[0], x[1], x[2], {.attn_mask = x[3]}); });
  const nn::TransformerOptions gelu_first{.feedforward = 6,
                                          .dropout = 0,
                                          .activation = nn::Activation::gelu,
                                          .norm_first = true,
                                          .dtype = dtype_};
  add("encoder", nn::TransformerEncoderLayer(graph_, 4, 2, gelu_first), {{batch_, 5, 4}},
      [](const auto& m, const Tensors& x) { return m(x[0], {.causal = true}); });
  add("decoder", evaluating(nn::TransformerDecoderLayer(graph_, 4, 2, {.feedforward = 6, .dtype = dtype_})),
      {{batch_, 2, 4}, {batch_, 5, 4}}, [&](const auto& m, const Tensors& x) {
        return m(x[0], x[1], {.causal = true}, {.attn_mask = hidden({2, 5})});
      });
}

void LayerCases::add_recurrent_cases() {
  const auto from_state = [](const auto& m, const Tensors& x) { return m(x[0], x[1]); };
  add("rnn", nn::RNN(graph_, 4, 2, {.dtype = dtype_}), {2, batch_, 4});
  add("rnn_relu", nn::RNN(graph_, 4, 3, {.bias = false, .dtype = dtype_}, nn::RNN::Nonlinearity::relu),
      {{2, 4}, {1, 3}}, from_state);
  add("gru", nn::GRU(graph_, 4, 2, {.batch_first = true, .dtype = dtype_}), {{batch_, 2, 4}, {1, batch_, 2}},
      from_state);
  add("lstm", nn::LSTM(graph_, 5, 2, {.layers = 2, .bidirectional = true, .dtype = dtype_}),
      {{2, batch_, 5}, {4, batch_, 2}, {4, batch_, 2}},
      [](const auto& m, const Tensors& x) { return m(x[0], nn::LSTMState{x[1], x[2]}); });
}

void LayerCases::check(double tolerance) {
  graph_.execute();
  std::ifstream file("tests/modules/nn_expected.txt");
  std::string line;
  REQUIRE(std::getline(file, line));
  auto result = results_.begin();
  while (std::getline(file, line)) {
    INFO(line);
    REQUIRE(result != results_.end());
    const Tensor value = result->tensor.value();
    const std::size_t split = line.rfind(' ');
    CHECK(fmt::format("{} {}", result->label, to_string(value.type().shape)) == line.substr(0, split));
    CHECK(weighted_sum(value) == doctest::Approx(std::stod(line.substr(split))).epsilon(tolerance));
    ++result;
  }
  CHECK(result == results_.end());
}

}  // namespace sinter::test
