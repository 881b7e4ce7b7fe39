// BERT: a stack of self-attention layers in which every token sees every other, and four heads for it.
// Each part has the name that `transformers` gives it, which is how its weights are found.
#include <limits>

#include <fmt/format.h>

#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/zoo/models/families.hpp"
#include "sinter/modules/zoo/models/heads.hpp"
#include "sinter/modules/zoo/models/settings.hpp"

namespace sinter::zoo {
namespace {

struct Settings {
  explicit Settings(const Config& config)
      : vocabulary(config.size("vocab_size", 30522)),
        positions(config.size("max_position_embeddings", 512)),
        segments(config.size("type_vocab_size", 2)),
        layers(config.size("num_hidden_layers", 12, Config::most_layers)),
        width(config.size("hidden_size", 768)),
        heads(read_heads(config, "num_attention_heads", 12, width)),
        inner_width(config.size("intermediate_size", 3072)),
        activation(read_activation(config, "hidden_act", "gelu")),
        norm{.epsilon = read_positive(config, "layer_norm_eps", 1e-12)} {
    config.choice("position_embedding_type", {"absolute"});
    config.expect("is_decoder", false);
    config.expect("is_causal", false);
  }

  std::int64_t vocabulary, positions, segments, layers, width, heads, inner_width;
  Activation activation;
  nn::LayerNormOptions norm;
};

struct BertLayer : nn::ModuleOf<GraphTensor(GraphTensor, GraphTensor)> {
  BertLayer(Graph& cx, const Settings& s)
      : heads(s.heads),
        activation(s.activation),
        query(add("attention.self.query", nn::Linear(cx, s.width, s.width))),
        key(add("attention.self.key", nn::Linear(cx, s.width, s.width))),
        value(add("attention.self.value", nn::Linear(cx, s.width, s.width))),
        out(add("attention.output.dense", nn::Linear(cx, s.width, s.width))),
        up(add("intermediate.dense", nn::Linear(cx, s.width, s.inner_width))),
        down(add("output.dense", nn::Linear(cx, s.inner_width, s.width))),
        attention_norm(add("attention.output.LayerNorm", nn::LayerNorm(cx, s.width, s.norm))),
        output_norm(add("output.LayerNorm", nn::LayerNorm(cx, s.width, s.norm))) {}

  GraphTensor forward(const GraphTensor& x, const GraphTensor& mask) const override {
    const GraphTensor q = split_heads(query(x), heads);
    const GraphTensor k = split_heads(key(x), heads);
    const GraphTensor v = split_heads(value(x), heads);
    const GraphTensor mixed = attention_norm(x + out(join_heads(attention(q, k, v, {.mask = mask}))));
    return output_norm(mixed + down(activation(up(mixed))));
  }

  std::int64_t heads;
  Activation activation;
  nn::Linear<> query, key, value, out, up, down;
  nn::LayerNorm attention_norm, output_norm;
};

// From token ids, 1 for each token that is no padding, and segment ids, to a vector for each token.
struct Bert : nn::ModuleOf<GraphTensor(GraphTensor, GraphTensor, GraphTensor)> {
  Bert(Graph& cx, const Settings& s)
      : words(add("embeddings.word_embeddings", nn::Embedding(cx, s.vocabulary, s.width))),
        positions(add("embeddings.position_embeddings", nn::Embedding(cx, s.positions, s.width))),
        segments(add("embeddings.token_type_embeddings", nn::Embedding(cx, s.segments, s.width))),
        norm(add("embeddings.LayerNorm", nn::LayerNorm(cx, s.width, s.norm))) {
    for (std::int64_t i = 0; i < s.layers; ++i)
      layers.push_back(add(fmt::format("encoder.layer.{}", i), BertLayer(cx, s)));
  }

  GraphTensor forward(const GraphTensor& ids, const GraphTensor& is_token,
                      const GraphTensor& segment_ids) const override {
    // A finite penalty, so that a row which is all padding gives no NaN.
    const GraphTensor penalty = where(equal(is_token, 0), std::numeric_limits<float>::lowest(), 0.0F);
    const GraphTensor mask = reshape(penalty, {ids.dim(0), 1, 1, ids.dim(1)});
    const GraphTensor tokens = words(ids);
    const GraphTensor in_segments = tokens + segments(segment_ids);
    GraphTensor x = norm(in_segments + positions(ids.graph().iota(ids.dim(1))));
    for (const BertLayer& layer : layers) x = layer(x, mask);
    return x;
  }

  nn::Embedding words, positions, segments;
  nn::LayerNorm norm;
  std::vector<BertLayer> layers;
};

// Sums up a sequence from its first token.
struct Pooler : nn::Module {
  Pooler(Graph& cx, const Settings& s) : dense(add("dense", nn::Linear(cx, s.width, s.width))) {}

  GraphTensor forward(const GraphTensor& x) const override {
    return tanh(dense(squeeze(slice(x, 1, {0, 1}), 1)));
  }

  nn::Linear<> dense;
};

// Scores each word of the vocabulary at each position, by the table that embeds the words.
struct WordPredictor : nn::Module {
  WordPredictor(Graph& cx, const Settings& s, const GraphTensor& words)
      : activation(s.activation),
        dense(add("transform.dense", nn::Linear(cx, s.width, s.width))),
        norm(add("transform.LayerNorm", nn::LayerNorm(cx, s.width, s.norm))),
        weight(parameter("decoder.weight", words)),
        bias(parameter("decoder.bias", parameter(cx, "bias", Tensor(DType::f32, {s.vocabulary})))) {}

  GraphTensor forward(const GraphTensor& x) const override {
    return nn::linear(norm(activation(dense(x))), weight, bias);
  }

  Activation activation;
  nn::Linear<> dense;
  nn::LayerNorm norm;
  GraphTensor weight, bias;
};

StateDict build(Graph& cx, const Blueprint& blueprint) {
  const Settings s(blueprint.config);
  const Shape shape{cx.dim("batch"), cx.dim("seq", {1, s.positions})};
  const GraphTensor ids = cx.input("input_ids", shape, DType::i64);
  const GraphTensor mask = cx.input("attention_mask", shape, DType::i64);
  const GraphTensor segment_ids = cx.input("token_type_ids", shape, DType::i64);
  const Bert bert(cx, s);
  GraphTensor x = bert(ids, mask, segment_ids);

  StateDict weights = bert.state_dict();
  const auto apply = [&](std::string_view name, const nn::Module& head) {
    for (const auto& [key, tensor] : head.state_dict())
      weights.emplace_back(fmt::format("{}.{}", name, key), tensor);
    return head(x);
  };
  if (blueprint.architecture == "BertModel") {
    x.retrieve("last_hidden_state");
    if (blueprint.weights.contains("pooler.dense.weight"))
      apply("pooler", Pooler(cx, s)).retrieve("pooler_output");
  } else if (blueprint.architecture == "BertForMaskedLM") {
    blueprint.config.expect("tie_word_embeddings", true);
    apply("cls.predictions", WordPredictor(cx, s, bert.words.weight())).retrieve("logits");
  } else {
    if (blueprint.architecture == "BertForSequenceClassification") x = apply("pooler", Pooler(cx, s));
    apply("classifier", nn::Linear(cx, s.width, read_label_count(blueprint.config))).retrieve("logits");
  }
  return weights;
}

}  // namespace

Family bert_family() {
  return {.build = build,
          .architectures = {"BertModel", "BertForMaskedLM", "BertForSequenceClassification",
                            "BertForTokenClassification"},
          .prefix = "bert.",
          .spare_weights = {"embeddings.*_ids", "pooler.*", "cls.*", "classifier.*", "qa_outputs.*"}};
}

}  // namespace sinter::zoo
