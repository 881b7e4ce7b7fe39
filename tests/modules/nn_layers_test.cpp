// The layers on the reference evaluator: their values, initialisation, random draws and errors.
#include <cmath>

#include "sinter/graph/ir/graph.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/modules/nn_cases.hpp"

namespace sinter {
namespace {

struct Moments {
  double mean = 0;
  double deviation = 0;
  double largest = 0;  // magnitude
};

Moments moments_of(const Tensor& tensor) {
  Moments moments;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.as_double(i);
    moments.mean += value / tensor.size();
    moments.deviation += value * value / tensor.size();
    moments.largest = std::max(moments.largest, std::abs(value));
  }
  moments.deviation = std::sqrt(moments.deviation - moments.mean * moments.mean);
  return moments;
}

Tensor value_of(const nn::ModuleBase& module, std::string_view name) {
  const StateDict state = module.state_dict();
  const auto found = std::ranges::find(state, name, &StateDict::value_type::first);
  REQUIRE(found != state.end());
  return found->second.value();
}

template <typename Op>
std::int64_t count_of(const Graph& graph) {
  return std::ranges::count_if(graph.ir().values(),
                               [&](ir::Value value) { return graph.ir()[value].is<Op>(); });
}

TEST_CASE("each layer has PyTorch's tensors, outputs and gradients") {
  test::LayerCases(DType::f64).check(1e-10);
}

TEST_CASE("parameters start from PyTorch's distributions") {
  const auto check_uniform = [](const nn::ModuleBase& module, std::string_view name, double bound) {
    INFO(name);
    const Moments moments = moments_of(value_of(module, name));
    CHECK(moments.largest <= bound);
    CHECK(moments.largest > 0.97 * bound);
    CHECK(std::abs(moments.mean) < 0.1 * bound);
    CHECK(std::abs(moments.deviation / bound * std::sqrt(3) - 1) < 0.1);
  };
  Graph cx;
  for (const std::string_view name : {"weight", "bias"}) {
    check_uniform(nn::Linear(cx, 25, 401), name, 1 / 5.0);
    check_uniform(nn::Conv2d(cx, 8, 400, 3, {.groups = 2}), name, 1 / 6.0);
  }
  for (const std::string_view name : {"weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"})
    check_uniform(nn::LSTM(cx, 4, 100), name, 1 / 10.0);
  const nn::MultiheadAttention attention(cx, 24, 2);
  check_uniform(attention, "in_proj_weight", 1 / 4.0);
  check_uniform(attention, "out_proj.weight", 1 / std::sqrt(24));
  CHECK(moments_of(value_of(attention, "in_proj_bias")).largest == 0);
  CHECK(moments_of(value_of(attention, "out_proj.bias")).largest == 0);

  const Moments table = moments_of(nn::Embedding(cx, 400, 100).weight().value());
  CHECK(std::abs(table.mean) < 0.02);
  CHECK(std::abs(table.deviation - 1) < 0.02);
  CHECK(table.largest > 3.5);
  const std::vector<float> padded = nn::Embedding(cx, 3, 2, {.padding_index = 1}).weight().data();
  CHECK(std::ranges::count(padded, 0) == 2);
  CHECK(padded[2] + padded[3] == 0);

  const Tensor ones = Tensor::of<float>({2}, {1, 1});
  const nn::BatchNorm norm(cx, 2);
  for (const Tensor& value : {value_of(norm, "weight"), value_of(norm, "running_var"),
                              nn::LayerNorm(cx, 2).weight()->value(), nn::RMSNorm(cx, 2).weight()->value()})
    CHECK(value == ones);
  for (const Tensor& value :
       {value_of(norm, "bias"), value_of(norm, "running_mean"), nn::LayerNorm(cx, 2).bias()->value()})
    CHECK(value == Tensor(DType::f32, {2}));
}

TEST_CASE("a seed decides the initial values") {
  Graph cx;
  const auto next = [&] { return nn::Linear(cx, 3, 3).weight().value(); };
  const Tensor first = next();
  CHECK(next() != first);
  cx.seed(1);
  CHECK(next() != first);
  cx.seed(0);
  CHECK(next() == first);
}

TEST_CASE("dropout draws anew in each call and run, and does nothing in evaluation") {
  Graph cx;
  const GraphTensor x = ones(cx, {4000});
  const nn::Dropout dropout(0.75);
  const GraphTensor first = dropout(x).retrieve();
  const GraphTensor second = dropout(x).retrieve();
  const GraphTensor gradient = grad(first, x).retrieve();
  const GraphTensor none = nn::Dropout(1)(x).retrieve();
  dropout.eval();
  const GraphTensor all = dropout(x).retrieve();
  cx.execute();
  const std::vector<float> values = first.data();
  CHECK(std::abs(std::ranges::count(values, 4) - 1000) < 100);
  CHECK(std::ranges::count(values, 4) + std::ranges::count(values, 0) == 4000);
  CHECK(second.data() != values);
  CHECK(gradient.data() == values);
  CHECK(std::ranges::count(none.data(), 0) == 4000);
  CHECK(std::ranges::count(all.data(), 1) == 4000);
  cx.execute();
  CHECK(first.data() != values);
}

TEST_CASE("self-attention is one projection and the attention op, unless it drops weights") {
  Graph cx;
  const GraphTensor x = cx.input("x", {2, 3, 4}).set(nn::init::normal(cx, {2, 3, 4}));
  const nn::Masks masks{.key_padding_mask = equal(reshape(cx.iota(6), {2, 3}), 4), .causal = true};
  const nn::MultiheadAttention attention(cx, 4, 2, {.dropout = 1e-9});
  attention.eval();
  const GraphTensor fused = attention(x, masks);
  CHECK(count_of<ir::MatMul>(cx) == 2);
  CHECK(count_of<ir::Attention>(cx) == 1);
  attention.train();
  const GraphTensor difference = max(abs(attention(x, masks) - fused)).retrieve();
  CHECK(count_of<ir::Attention>(cx) == 1);
  const GraphTensor dropped = max(abs(nn::MultiheadAttention(cx, 4, 2, {.dropout = 1})(x))).retrieve();
  cx.execute();
  CHECK(difference.data()[0] < 1e-6);
  CHECK(dropped.data()[0] == 0);
}

TEST_CASE("a recurrent layer drops only between its layers") {
  Graph cx;
  const GraphTensor x = ones(cx, {2, 3});
  nn::GRU(cx, 3, 2, {.dropout = 0.5})(x);
  CHECK(count_of<ir::RandomBits>(cx) == 0);
  const nn::GRU deep(cx, 3, 2, {.layers = 3, .dropout = 0.5});
  deep(x);
  deep.eval();
  deep(x);
  CHECK(count_of<ir::RandomBits>(cx) == 2);
}

TEST_CASE("a batch with no variance to estimate leaves the running statistics alone") {
  Graph cx;
  const GraphTensor x = cx.input("x", {cx.dim("n"), 1}, DType::f16);
  const nn::BatchNorm norm(cx, 1);
  CHECK(norm(x).dtype() == DType::f16);
  for (const std::int64_t rows : {0, 1}) {
    x.set(nn::init::constant({rows, 1}, 7, DType::f16));
    cx.execute();
  }
  x.set(Tensor::of<float>({2, 1}, {8, 12}).cast(DType::f16));
  cx.execute();
  CHECK(value_of(norm, "running_mean").as_double(0) == doctest::Approx(1));
  CHECK(value_of(norm, "running_var").as_double(0) == doctest::Approx(1.7));
  CHECK(value_of(norm, "num_batches_tracked").as_integer(0) == 1);
}

TEST_CASE("layers refuse bad settings") {
  Graph cx;
  CHECK_ERROR(nn::Linear(cx, 0, 2), invalid_argument,
              "the input size must be at least 1, not 0 (nn_layers_test.cpp:");
  CHECK_ERROR(nn::Linear(cx, 2, 2, {.dtype = DType::i32}), invalid_argument, "must be floats, not i32");
  CHECK_ERROR(nn::Embedding(cx, 3, 2, {.padding_index = 3}), invalid_argument, "none of its 3 rows");
  CHECK_ERROR(nn::Dropout(std::nan("")), invalid_argument, "from 0 to 1");
  CHECK_ERROR(nn::LayerNorm(cx, {2, -1}), invalid_argument, "at least 1, not -1");
  CHECK_ERROR(nn::Conv2d(cx, 4, 3, 3, {.groups = 2}), invalid_argument, "2 groups cannot share 3 channels");
  CHECK_ERROR(nn::Conv3d(cx, 1, 1, {3, 3}), invalid_argument, "Conv3d: the kernel has 2 sizes");
  CHECK_ERROR(nn::TransformerEncoderLayer(cx, 6, 4), invalid_argument, "4 heads cannot share a width of 6");
  CHECK_ERROR(nn::LSTM(cx, 2, 2, {.layers = 0}), invalid_argument, "LSTM: the number of layers");
}

TEST_CASE("layers refuse inputs that would only broadcast, or that they cannot unroll") {
  Graph cx;
  const GraphTensor x = zeros(cx, {2, 3, 4});
  CHECK_ERROR(nn::LayerNorm(cx, 4)(zeros(cx, {2, 1})), shape_mismatch, "the sizes from axis -1 must be [4]");
  CHECK_ERROR(nn::RMSNorm(cx, {3, 4})(zeros(cx, {4})), shape_mismatch, "must be [3,4]");
  CHECK_ERROR(nn::BatchNorm(cx, 4)(x), shape_mismatch, "the sizes from axis 1 must be [4]");
  CHECK_ERROR(nn::BatchNorm(cx, 4)(zeros(cx, {1, 4})), shape_mismatch, "more than one value a channel");
  CHECK_ERROR(nn::BatchNorm(cx, 3)(cast(x, DType::i32)), type_mismatch, "its parameters are f32");
  CHECK_ERROR(nn::MaxPool3d(2)(x), shape_mismatch, "MaxPool3d: needs 5 axes");
  const nn::MultiheadAttention attention(cx, 4, 2);
  const GraphTensor single = zeros(cx, {1, 3, 4});
  CHECK_ERROR(attention(x, single, single), shape_mismatch, "must be [2]");
  CHECK_ERROR(attention(x, {.attn_mask = zeros(cx, {2, 3, 3})}), shape_mismatch, "must be [4]");
  CHECK_ERROR(attention(x, {.key_padding_mask = zeros(cx, {3})}), shape_mismatch,
              "key_padding_mask must be [2,3]");
  const nn::GRU gru(cx, 4, 5);
  CHECK_ERROR(gru(cx.input("steps", {cx.dim("n"), 4})), shape_mismatch,
              "axis 0 must have a fixed, positive length");
  CHECK_ERROR(gru(x, zeros(cx, {1, 1, 5})), shape_mismatch, "must be [1,3,5]");
}

}  // namespace
}  // namespace sinter
