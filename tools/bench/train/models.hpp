// The networks that the training benchmark runs. torch_models.py has the same ones, with the same parameter
// names.
#pragma once

#include "sinter/graph/ops.hpp"
#include "sinter/modules/nn/nn.hpp"

namespace sinter::bench {

struct MlpSizes {
  std::int64_t inputs = 784;
  std::int64_t hidden = 512;
  std::int64_t classes = 10;
  std::int64_t batch = 128;
};

inline nn::Sequential<> make_mlp(Graph& graph, const MlpSizes& sizes) {
  // In braces, so that the layers take their seeds in order.
  return nn::Sequential<>{nn::Linear(graph, sizes.inputs, sizes.hidden), nn::ReLU(),
                          nn::Linear(graph, sizes.hidden, sizes.hidden), nn::ReLU(),
                          nn::Linear(graph, sizes.hidden, sizes.classes)};
}

struct TransformerSizes {
  std::int64_t vocabulary = 1000;
  std::int64_t length = 128;
  std::int64_t width = 256;
  std::int64_t heads = 4;
  std::int64_t feed_forward = 1024;
  int layers = 4;
  std::int64_t batch = 8;
};

class CausalLayers : public nn::Module {
 public:
  CausalLayers(Graph& graph, const TransformerSizes& sizes) {
    const nn::TransformerOptions options{.feedforward = sizes.feed_forward,
                                         .dropout = 0,
                                         .activation = nn::Activation::gelu,
                                         .norm_first = true};
    layers_.reserve(sizes.layers);
    for (int i = 0; i < sizes.layers; ++i)
      layers_.push_back(
          add(std::to_string(i), nn::TransformerEncoderLayer(graph, sizes.width, sizes.heads, options)));
  }

 private:
  GraphTensor forward(const GraphTensor& x) const override {
    GraphTensor hidden = x;
    for (const nn::TransformerEncoderLayer& layer : layers_) hidden = layer(hidden, {.causal = true});
    return hidden;
  }

  std::vector<nn::TransformerEncoderLayer> layers_;
};

// From tokens [batch, length] to the logits of each one's successor.
class LanguageModel : public nn::Module {
 public:
  LanguageModel(Graph& graph, const TransformerSizes& sizes)
      : tokens_(add("tokens", nn::Embedding(graph, sizes.vocabulary, sizes.width))),
        positions_(add("positions", nn::Embedding(graph, sizes.length, sizes.width))),
        layers_(add("layers", CausalLayers(graph, sizes))),
        norm_(add("norm", nn::LayerNorm(graph, sizes.width))),
        head_(add("head", nn::Linear(graph, sizes.width, sizes.vocabulary))) {}

 private:
  GraphTensor forward(const GraphTensor& tokens) const override {
    return head_(norm_(layers_(tokens_(tokens) + positions_.weight())));
  }

  nn::Embedding tokens_;
  nn::Embedding positions_;
  CausalLayers layers_;
  nn::LayerNorm norm_;
  nn::Linear<> head_;
};

}  // namespace sinter::bench
