// What ONNX's layers compute, and those that ONNX Runtime adds.
#include "sinter/tests/modules/onnx_node.hpp"

using namespace sinter;
using namespace sinter::test;

TEST_CASE("Softmax spans the trailing axes before opset 13, and one axis from then on") {
  const Tensor x = floats({1, 2, 2}, {0, 0, 0, std::log(5.0F)});
  check(11, "Softmax", {x}, {}, floats({1, 2, 2}, {0.125, 0.125, 0.125, 0.625}));
  check(13, "Softmax", {x}, {}, floats({1, 2, 2}, {0.5, 0.5, 1.0 / 6, 5.0 / 6}));
  check(13, "Softmax", {x}, {{"axis", 1}}, floats({1, 2, 2}, {0.5, 1.0 / 6, 0.5, 5.0 / 6}));
  check(13, "LogSoftmax", {row({1000, 0})}, {}, row({0, -1000}));
}

TEST_CASE("products and norms") {
  check(13, "MatMul", {matrix(), row({1, 0, -1})}, {}, row({-2, -2}));
  check(13, "Gemm", {matrix(), matrix(), row({1, 2})}, {{"transB", 1}, {"alpha", 0.5}, {"beta", 2.0}},
        floats({2, 2}, {9, 20, 18, 42.5}));
  check(13, "Gemm", {floats({2, 1}, {1, 10}), matrix()}, {{"transA", 1}}, floats({1, 3}, {41, 52, 63}));
  check_outputs(17, "LayerNormalization", {row({1, 5}), row({2, 3}), row({10, 20})}, {{"epsilon", 0.0}},
                {row({8, 23}), row({3}), row({0.5})});
  check(23, "RMSNormalization", {row({1, 7}), row({5, 10})}, {{"epsilon", 0.0}}, row({1, 14}));
}

TEST_CASE("Attention") {
  // Equal scores, so that each query averages the values that it may see.
  const Tensor q(DType::f32, {1, 1, 2, 1});
  const Tensor v = floats({1, 1, 2, 1}, {2, 4});
  check(23, "Attention", {q, q, v}, {{"is_causal", 1}}, floats({1, 1, 2, 1}, {2, 3}));
  check(23, "Attention", {q, q, v, booleans({2, 2}, {false, false, false, true})}, {},
        floats({1, 1, 2, 1}, {0, 4}));
  const Tensor past = floats({1, 1, 2, 1}, {0, 10});
  check_outputs(
      23, "Attention", {q, q, v, number(0), q, past}, {{"is_causal", 1}},
      {floats({1, 1, 2, 1}, {4, 4}), Tensor(DType::f32, {1, 1, 4, 1}), floats({1, 1, 4, 1}, {0, 10, 2, 4})});
  // Four query heads share two, and the scores are 0 and log 3 after scaling.
  const float key = std::log(3.0F) / 2;
  check(23, "Attention",
        {floats({1, 1, 4}, {1, 0, 1, 0}), floats({1, 2, 2}, {0, 0, key, key}),
         floats({1, 2, 2}, {0, 8, 4, 16})},
        {{"q_num_heads", 4}, {"kv_num_heads", 2}, {"scale", 2.0}}, floats({1, 1, 4}, {3, 2, 14, 12}));
}

TEST_CASE("Attention's softcap, windows and padding") {
  const Tensor q(DType::f32, {1, 1, 3, 1});
  const Tensor v = floats({1, 1, 3, 1}, {2, 4, 12});
  check(25, "Attention", {q, q, v}, {{"left_window_size", 0}, {"right_window_size", 1}},
        floats({1, 1, 3, 1}, {3, 8, 12}));
  check(24, "Attention", {q, q, v, truths({true, true})}, {}, floats({1, 1, 3, 1}, {3, 3, 3}));
  // The cap brings the scores to 0, log 3 and log 3, and does not uncover the later keys.
  check(23, "Attention", {v, floats({1, 1, 3, 1}, {0, 100, 100}), v},
        {{"softcap", std::log(3.0)}, {"is_causal", 1}}, floats({1, 1, 3, 1}, {2, 3.5, 50.0 / 7}));
}

TEST_CASE("Attention's mask of one key hides the others, even if their number is symbolic") {
  OnnxModel model(24);
  model.input("x", DType::f32, {1, 1, "length", 1}).initializer("mask", truths({true}));
  const Graph graph = load(model.node("Attention", {"x", "x", "x", "mask"}, {"y"}).output("y"));
  check_close(run(graph, {floats({1, 1, 3, 1}, {2, 4, 12})}).at(0), floats({1, 1, 3, 1}, {2, 2, 2}));
}

TEST_CASE("rotary embeddings and caches") {
  const Tensor x = floats({1, 1, 1, 4}, {1, 2, 3, 4});
  const Tensors quarter_turn{x, floats({1, 1, 2}, {0, 0}), floats({1, 1, 2}, {1, 1})};
  check(23, "RotaryEmbedding", quarter_turn, {}, floats({1, 1, 1, 4}, {-3, -4, 1, 2}));
  check(23, "RotaryEmbedding", quarter_turn, {{"interleaved", 1}}, floats({1, 1, 1, 4}, {-2, 1, -4, 3}));
  check(17, "com.microsoft:RotaryEmbedding",
        {x, list({1}), floats({2, 2}, {1, 1, 0, 0}), floats({2, 2}, {0, 0, 1, 1})}, {},
        floats({1, 1, 1, 4}, {-3, -4, 1, 2}));
  check(24, "TensorScatter", {matrix(), floats({2, 2}, {7, 8, 9, 10}), list({0, 2})},
        {{"axis", 1}, {"mode", "circular"}}, floats({2, 3}, {7, 8, 3, 10, 5, 9}));
}

TEST_CASE("determinants need pivots, and may be 0") {
  check(11, "Det", {floats({2, 3, 3}, {0, 2, 0, 0, 0, 3, 5, 1, 1, 0, 1, 2, 0, 3, 4, 0, 5, 7})}, {},
        row({30, 0}));
  check(12, "Einsum", {matrix(), row({1, 10})}, {{"equation", "ij,i->j"}}, row({41, 52, 63}));
}

TEST_CASE("normalisations over channels") {
  const Tensor x = floats({1, 2, 2}, {1, 3, 0, 8});
  const Tensors batch{x, row({1, 2}), row({0, 10}), row({1, 0}), row({4, 16})};
  check(9, "BatchNormalization", batch, {{"epsilon", 0.0}}, floats({1, 2, 2}, {0, 1, 10, 14}));
  check_outputs(15, "BatchNormalization", batch, {{"epsilon", 0.0}, {"training_mode", 1}, {"momentum", 0.75}},
                {floats({1, 2, 2}, {-1, 1, 8, 12}), row({1.25, 1}), row({3.25, 16})});
  check(6, "InstanceNormalization", {x, batch[1], batch[2]}, {{"epsilon", 0.0}},
        floats({1, 2, 2}, {-1, 1, 8, 12}));
  const OnnxAttributes one_group{{"num_groups", 1}, {"epsilon", 0.0}};
  check(18, "GroupNormalization", {floats({1, 2}, {1, 3}), row({2}), row({10})}, one_group,
        floats({1, 2}, {8, 12}));
  check(21, "GroupNormalization", {floats({1, 2}, {1, 3}), batch[1], batch[2]}, one_group,
        floats({1, 2}, {-1, 12}));
  check(13, "LRN", {floats({1, 2}, {1, 2})}, {{"size", 2}, {"alpha", 2.0}, {"beta", 1.0}},
        floats({1, 2}, {1.0 / 6, 0.4}));
}

TEST_CASE("a loss leaves out an ignored target, and averages by weight") {
  const Tensors inputs{floats({3, 2}, {-1, -2, -inf, -inf, -5, -6}), list({1, -100, 0}), row({1, 3})};
  check(13, "NegativeLogLikelihoodLoss", inputs, {{"ignore_index", -100}}, number(2.75));
  check(13, "NegativeLogLikelihoodLoss", inputs, {{"ignore_index", -100}, {"reduction", "none"}},
        row({6, 0, 5}));
  check(13, "SoftmaxCrossEntropyLoss", {floats({1, 2}, {7, 7}), list({1})}, {}, number(std::log(2.0F)));
}

TEST_CASE("ONNX Runtime's fused layers") {
  check(17, "com.microsoft:BiasGelu", {row({1}), row({1})}, {}, row({1.9544997}));
  check(17, "com.microsoft:FastGelu", {row({2})}, {}, row({1.9545977}));
  check_outputs(17, "com.microsoft:SkipLayerNormalization",
                {row({1, 2}), row({0, 1}), row({2, 3}), row({10, 20}), row({0, 2})}, {},
                {row({8, 23}), row({3}), row({0.5}), row({1, 5})});
  check(17, "com.microsoft:SkipSimplifiedLayerNormalization", {row({1, 2}), row({0, 5}), row({5, 10})}, {},
        row({1, 14}));
}

TEST_CASE("ONNX Runtime's attention") {
  const auto counts = [](const Extents& values) { return list(values).cast(DType::i32); };
  // The scores are equal, so that each query averages the values that it may see.
  const Tensor x = floats({1, 3, 1}, {2, 4, 12});
  const Tensor weight = floats({1, 3}, {0, 0, 1});
  const Tensor bias = row({0, 0, 1});
  check(17, "com.microsoft:Attention", {x, weight, bias, counts({2})}, {{"num_heads", 1}},
        floats({1, 3, 1}, {4, 4, 4}));
  check(17, "com.microsoft:Attention", {x, weight, bias}, {{"num_heads", 1}, {"unidirectional", 1}},
        floats({1, 3, 1}, {3, 4, 7}));
  check(17, "com.microsoft:MultiHeadAttention",
        {floats({1, 1, 1}, {0}), x, x, bias, counts({0, 1, 1}).reshape({1, 3})}, {{"num_heads", 1}},
        floats({1, 1, 1}, {9}));
  // The new entry goes after the sequence's one, and not at the cache's end.
  const Tensor fresh = floats({1, 1, 1}, {6});
  const Tensor past = floats({1, 1, 2, 1}, {2, 4});
  const Tensor present = floats({1, 1, 3, 1}, {2, 6, 0});
  check_outputs(17, "com.microsoft:GroupQueryAttention",
                {floats({1, 1, 2}, {0, 0}), fresh, fresh, past, past, counts({1}), counts({3})},
                {{"num_heads", 2}, {"kv_num_heads", 1}}, {floats({1, 1, 2}, {4, 4}), present, present});
  // Defaults may be stated.
  check(17, "com.microsoft:GroupQueryAttention",
        {floats({1, 1, 1}, {0}), fresh, fresh, past, past, counts({1}), counts({3})},
        {{"num_heads", 1}, {"kv_num_heads", 1}, {"causal", 1}, {"qk_output", 0}, {"k_quant_type", "NONE"}},
        floats({1, 1, 1}, {4}));
}
