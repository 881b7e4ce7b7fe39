// GPT-2: a decoder with learned positions, and a layer norm before each attention and each feed-forward net.
// Each part has the name that `transformers` gives it, which is how its weights are found.
#include <cmath>

#include <fmt/format.h>

#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/zoo/models/decoding.hpp"
#include "sinter/modules/zoo/models/families.hpp"
#include "sinter/modules/zoo/models/heads.hpp"
#include "sinter/modules/zoo/models/settings.hpp"

namespace sinter::zoo {
namespace {

struct Settings {
  // `transformers` takes four of the sizes under BERT's names too, and prefers those.
  explicit Settings(const Config& config)
      : vocabulary(config.size("vocab_size", 50257)),
        positions(config.size("max_position_embeddings", config.size("n_positions", 1024))),
        layers(config.size(config.has("num_hidden_layers") ? "num_hidden_layers" : "n_layer", 12,
                           Config::most_layers)),
        width(config.size("hidden_size", config.size("n_embd", 768))),
        heads(read_heads(config, config.has("num_attention_heads") ? "num_attention_heads" : "n_head", 12,
                         width)),
        inner_width(config.size("n_inner", 4 * width)),
        scale_by_depth(config.flag("scale_attn_weights", true)),
        scale_by_layer(config.flag("scale_attn_by_inverse_layer_idx", false)),
        tied(config.flag("tie_word_embeddings", true)),
        activation(read_activation(config, "activation_function", "gelu_new")),
        norm{.epsilon = read_positive(config, "layer_norm_epsilon", 1e-5)} {}

  std::int64_t depth() const { return width / heads; }
  double scale(std::int64_t layer) const {
    return (scale_by_depth ? 1 / std::sqrt(depth()) : 1) /
           static_cast<double>(scale_by_layer ? layer + 1 : 1);
  }

  std::int64_t vocabulary, positions, layers, width, heads, inner_width;
  bool scale_by_depth, scale_by_layer, tied;
  Activation activation;
  nn::LayerNormOptions norm;
};

// A linear layer whose weight is stored as [in, out].
struct Projection : nn::Module {
  Projection(Graph& cx, std::int64_t in, std::int64_t out)
      : weight(parameter(cx, "weight", Tensor(DType::f32, {in, out}))),
        bias(parameter(cx, "bias", Tensor(DType::f32, {out}))) {}

  GraphTensor forward(const GraphTensor& x) const override { return matmul(x, weight) + bias; }

  GraphTensor weight, bias;
};

struct Gpt2Layer : nn::ModuleOf<GraphTensor(GraphTensor, Decoding)> {
  Gpt2Layer(Graph& cx, const Settings& s, std::int64_t index)
      : index(index),
        heads(s.heads),
        scale(s.scale(index)),
        activation(s.activation),
        attention_norm(add("ln_1", nn::LayerNorm(cx, s.width, s.norm))),
        feed_forward_norm(add("ln_2", nn::LayerNorm(cx, s.width, s.norm))),
        qkv(add("attn.c_attn", Projection(cx, s.width, 3 * s.width))),
        out(add("attn.c_proj", Projection(cx, s.width, s.width))),
        up(add("mlp.c_fc", Projection(cx, s.width, s.inner_width))),
        down(add("mlp.c_proj", Projection(cx, s.inner_width, s.width))) {}

  GraphTensor forward(const GraphTensor& x, const Decoding& decoding) const override {
    nn::Tensors parts = split(qkv(attention_norm(x)), 3, -1);
    for (GraphTensor& part : parts) part = split_heads(part, heads);
    const GraphTensor attended = decoding.attend(index, parts[0], parts[1], parts[2], {.scale = scale});
    const GraphTensor mixed = x + out(join_heads(attended));
    return mixed + down(activation(up(feed_forward_norm(mixed))));
  }

  std::int64_t index, heads;
  double scale;
  Activation activation;
  nn::LayerNorm attention_norm, feed_forward_norm;
  Projection qkv, out, up, down;
};

// From token ids to a score for each token that could come next.
struct Gpt2 : nn::ModuleOf<GraphTensor(GraphTensor, Decoding)> {
  Gpt2(Graph& cx, const Settings& s)
      : words(add("wte", nn::Embedding(cx, s.vocabulary, s.width))),
        positions(add("wpe", nn::Embedding(cx, s.positions, s.width))),
        norm(add("ln_f", nn::LayerNorm(cx, s.width, s.norm))),
        head(s.tied ? parameter("lm_head.weight", words.weight())
                    : parameter(cx, "lm_head.weight", Tensor(DType::f32, {s.vocabulary, s.width}))) {
    for (std::int64_t i = 0; i < s.layers; ++i)
      layers.push_back(add(fmt::format("h.{}", i), Gpt2Layer(cx, s, i)));
  }

  GraphTensor forward(const GraphTensor& ids, const Decoding& decoding) const override {
    GraphTensor x = words(ids);
    x = x + positions(decoding.positions());
    for (const Gpt2Layer& layer : layers) x = layer(x, decoding);
    return nn::linear(norm(decoding.scored(x)), head);
  }

  nn::Embedding words, positions;
  nn::LayerNorm norm;
  GraphTensor head;
  std::vector<Gpt2Layer> layers;
};

StateDict build(Graph& cx, const Blueprint& blueprint) {
  const Settings s(blueprint.config);
  const Decoding decoding(cx, blueprint, {s.layers, s.heads, s.depth(), s.positions});
  const Gpt2 model(cx, s);
  model(decoding.ids(), decoding).retrieve("logits");
  return model.state_dict();
}

}  // namespace

Family gpt2_family() {
  return {.build = build,
          .architectures = {"GPT2LMHeadModel"},
          .prefix = "transformer.",
          .spare_weights = {"h.*.attn.bias", "h.*.attn.masked_bias"},  // old files keep the causal mask
          .has_cache = true};
}

}  // namespace sinter::zoo
