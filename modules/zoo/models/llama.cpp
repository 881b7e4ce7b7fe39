// Llama: a decoder with rotary positions, RMS norms, gated feed-forward nets, and groups of query heads that
// share their keys. Each part has the name that `transformers` gives it, which is how its weights are found.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/zoo/models/decoding.hpp"
#include "sinter/modules/zoo/models/families.hpp"
#include "sinter/modules/zoo/models/heads.hpp"
#include "sinter/modules/zoo/models/settings.hpp"

namespace sinter::zoo {
namespace {

// Llama 3 slows the pairs that turn less than `low` times in the context that it was first trained on, leaves
// those that turn more than `high` times, and blends between the two.
double stretch_like_llama3(const Config& rope, double frequency) {
  const double low = read_positive(rope, "low_freq_factor");
  const double high = read_positive(rope, "high_freq_factor");
  if (high <= low) rope.reject("high_freq_factor", "above low_freq_factor");
  const double turns =
      read_positive(rope, "original_max_position_embeddings") * frequency / 2 / std::numbers::pi;
  const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
  return std::lerp(frequency / read_positive(rope, "factor"), frequency, kept);
}

// Older configs have `rope_theta` beside `rope_scaling`, and newer ones have both in `rope_parameters`.
nn::RotaryOptions read_rotary(const Config& config, std::int64_t depth) {
  const Config rope =
      config.section(config.section("rope_scaling").keys().empty() ? "rope_parameters" : "rope_scaling");
  const std::string type =
      rope.choice(rope.has("rope_type") ? "rope_type" : "type", {"default", "linear", "llama3"});
  config.expect("rope_interleaved", false);
  for (const Config& level : {config, rope}) {
    if (level.number("partial_rotary_factor", 1) != 1)
      level.refuse("partial_rotary_factor", "Sinter has only 1");
  }
  if (depth % 2 != 0)
    config.reject(config.has("head_dim") ? "head_dim" : "hidden_size", "even for each head");

  const double base = read_positive(rope, "rope_theta", read_positive(config, "rope_theta", 10000));
  nn::RotaryOptions options;
  for (std::int64_t i = 0; i < depth; i += 2) {
    double frequency = std::pow(base, -static_cast<double>(i) / static_cast<double>(depth));
    if (type == "linear") frequency /= read_positive(rope, "factor");
    if (type == "llama3") frequency = stretch_like_llama3(rope, frequency);
    options.frequencies.push_back(frequency);
  }
  return options;
}

struct Settings {
  explicit Settings(const Config& config)
      : vocabulary(config.size("vocab_size", 32000)),
        positions(config.size("max_position_embeddings", 2048)),
        layers(config.size("num_hidden_layers", 32, Config::most_layers)),
        width(config.size("hidden_size", 4096)),
        heads(read_heads(config, "num_attention_heads", 32, width)),
        key_heads(read_heads(config, "num_key_value_heads", heads, heads)),
        depth(config.size("head_dim", width / heads)),
        inner_width(config.size("intermediate_size", 11008)),
        tied(config.flag("tie_word_embeddings", false)),
        activation(read_activation(config, "hidden_act", "silu")),
        attention{.bias = config.flag("attention_bias", false)},
        feed_forward{.bias = config.flag("mlp_bias", false)},
        norm{.epsilon = read_positive(config, "rms_norm_eps", 1e-6)},
        rotary(read_rotary(config, depth)) {}

  std::int64_t vocabulary, positions, layers, width, heads, key_heads, depth, inner_width;
  bool tied;
  Activation activation;
  nn::LinearOptions attention, feed_forward;
  nn::RMSNormOptions norm;
  nn::RotaryOptions rotary;
};

struct LlamaLayer : nn::ModuleOf<GraphTensor(GraphTensor, Decoding)> {
  LlamaLayer(Graph& cx, const Settings& settings, std::int64_t index)
      : s(settings),
        index(index),
        attention_norm(add("input_layernorm", nn::RMSNorm(cx, s.width, s.norm))),
        feed_forward_norm(add("post_attention_layernorm", nn::RMSNorm(cx, s.width, s.norm))),
        query(add("self_attn.q_proj", nn::Linear(cx, s.width, s.heads * s.depth, s.attention))),
        key(add("self_attn.k_proj", nn::Linear(cx, s.width, s.key_heads * s.depth, s.attention))),
        value(add("self_attn.v_proj", nn::Linear(cx, s.width, s.key_heads * s.depth, s.attention))),
        out(add("self_attn.o_proj", nn::Linear(cx, s.heads * s.depth, s.width, s.attention))),
        gate(add("mlp.gate_proj", nn::Linear(cx, s.width, s.inner_width, s.feed_forward))),
        up(add("mlp.up_proj", nn::Linear(cx, s.width, s.inner_width, s.feed_forward))),
        down(add("mlp.down_proj", nn::Linear(cx, s.inner_width, s.width, s.feed_forward))) {}

  GraphTensor attend(const GraphTensor& x, const Decoding& decoding) const {
    const GraphTensor q = nn::rotary(split_heads(query(x), s.heads), decoding.positions(), s.rotary);
    const GraphTensor k = nn::rotary(split_heads(key(x), s.key_heads), decoding.positions(), s.rotary);
    const GraphTensor v = split_heads(value(x), s.key_heads);
    return out(join_heads(decoding.attend(index, q, k, v)));
  }

  GraphTensor feed_forward(const GraphTensor& x) const {
    const GraphTensor openness = s.activation(gate(x));
    return down(openness * up(x));
  }

  GraphTensor forward(const GraphTensor& x, const Decoding& decoding) const override {
    const GraphTensor mixed = x + attend(attention_norm(x), decoding);
    return mixed + feed_forward(feed_forward_norm(mixed));
  }

  Settings s;
  std::int64_t index;
  nn::RMSNorm attention_norm, feed_forward_norm;
  nn::Linear<> query, key, value, out, gate, up, down;
};

// From token ids to a score for each token that could come next.
struct Llama : nn::ModuleOf<GraphTensor(GraphTensor, Decoding)> {
  Llama(Graph& cx, const Settings& s)
      : words(add("embed_tokens", nn::Embedding(cx, s.vocabulary, s.width))),
        norm(add("norm", nn::RMSNorm(cx, s.width, s.norm))),
        head(s.tied ? parameter("lm_head.weight", words.weight())
                    : parameter(cx, "lm_head.weight", Tensor(DType::f32, {s.vocabulary, s.width}))) {
    for (std::int64_t i = 0; i < s.layers; ++i)
      layers.push_back(add(fmt::format("layers.{}", i), LlamaLayer(cx, s, i)));
  }

  GraphTensor forward(const GraphTensor& ids, const Decoding& decoding) const override {
    GraphTensor x = words(ids);
    for (const LlamaLayer& layer : layers) x = layer(x, decoding);
    return nn::linear(norm(decoding.scored(x)), head);
  }

  nn::Embedding words;
  nn::RMSNorm norm;
  GraphTensor head;
  std::vector<LlamaLayer> layers;
};

StateDict build(Graph& cx, const Blueprint& blueprint) {
  const Settings s(blueprint.config);
  const Decoding decoding(cx, blueprint, {s.layers, s.key_heads, s.depth, s.positions});
  const Llama model(cx, s);
  model(decoding.ids(), decoding).retrieve("logits");
  return model.state_dict();
}

}  // namespace

Family llama_family() {
  return {.build = build,
          .architectures = {"LlamaForCausalLM"},
          .prefix = "model.",
          .spare_weights = {"*rotary_emb.inv_freq"},
          .has_cache = true};
}

}  // namespace sinter::zoo
