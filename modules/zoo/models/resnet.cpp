// ResNet: stages of residual blocks, each stage at half the resolution of the one before.
// Each part has the name that `transformers` gives it, which is how its weights are found.
#include <fmt/format.h>

#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/weights/checkpoint.hpp"
#include "sinter/modules/zoo/models/families.hpp"
#include "sinter/modules/zoo/models/settings.hpp"

namespace sinter::zoo {
namespace {

struct Settings {
  explicit Settings(const Config& config)
      : channels(config.size("num_channels", 3)),
        stem_width(config.size("embedding_size", 64)),
        widths(config.sizes("hidden_sizes", {256, 512, 1024, 2048})),
        depths(config.sizes("depths", {3, 4, 6, 3}, Config::most_layers)),
        bottleneck(config.choice("layer_type", {"bottleneck", "basic"}) == "bottleneck"),
        first_stage_strides(config.flag("downsample_in_first_stage", false)),
        reduction_strides(config.flag("downsample_in_bottleneck", false)),
        activation(read_activation(config, "hidden_act", "relu")) {
    if (depths.size() != widths.size()) config.reject("depths", "as long as hidden_sizes");
  }

  std::int64_t channels, stem_width;
  std::vector<std::int64_t> widths, depths;  // of each stage
  bool bottleneck, first_stage_strides, reduction_strides;
  Activation activation;
};

// The compiler folds the norm into the convolution's weights.
struct ConvNorm : nn::Module {
  ConvNorm(Graph& cx, std::int64_t in, std::int64_t out, int size, int stride = 1)
      : convolution(add("convolution", nn::Conv2d(cx, in, out, size,
                                                  {.stride = stride, .padding = size / 2, .bias = false}))),
        norm(add("normalization", nn::BatchNorm(cx, out))) {}

  GraphTensor forward(const GraphTensor& x) const override { return norm(convolution(x)); }

  nn::Conv2d convolution;
  nn::BatchNorm norm;
};

struct Block : nn::Module {
  Block(Graph& cx, const Settings& s, std::int64_t in, std::int64_t out, int stride)
      : activation(s.activation) {
    if (in != out || stride != 1) shortcut = add("shortcut", ConvNorm(cx, in, out, 1, stride));
    const std::int64_t narrow = out / 4;
    if (s.bottleneck) {
      layers = {ConvNorm(cx, in, narrow, 1, s.reduction_strides ? stride : 1),
                ConvNorm(cx, narrow, narrow, 3, s.reduction_strides ? 1 : stride),
                ConvNorm(cx, narrow, out, 1)};
    } else {
      layers = {ConvNorm(cx, in, out, 3, stride), ConvNorm(cx, out, out, 3)};
    }
    for (std::size_t i = 0; i < layers.size(); ++i) add(fmt::format("layer.{}", i), layers[i]);
  }

  // Between the layers it is always ReLU, whatever the config's activation.
  GraphTensor forward(const GraphTensor& x) const override {
    GraphTensor y = layers.front()(x);
    for (const ConvNorm& layer : std::span(layers).subspan(1)) y = layer(relu(y));
    return activation(y + (shortcut ? (*shortcut)(x) : x));
  }

  Activation activation;
  std::optional<ConvNorm> shortcut;
  std::vector<ConvNorm> layers;
};

// From images [batch, channels, height, width] to the last stage's features.
struct ResNet : nn::Module {
  ResNet(Graph& cx, const Settings& s)
      : activation(s.activation),
        stem(add("embedder.embedder", ConvNorm(cx, s.channels, s.stem_width, 7, 2))) {
    std::int64_t in = s.stem_width;
    for (std::size_t stage = 0; stage < s.widths.size(); ++stage) {
      for (std::int64_t i = 0; i < s.depths[stage]; ++i) {
        const int stride = i == 0 && (stage > 0 || s.first_stage_strides) ? 2 : 1;
        const Block block(cx, s, in, s.widths[stage], stride);
        blocks.push_back(add(fmt::format("encoder.stages.{}.layers.{}", stage, i), block));
        in = s.widths[stage];
      }
    }
  }

  GraphTensor forward(const GraphTensor& images) const override {
    GraphTensor x = max_pool(activation(stem(images)), 3, {.stride = 2, .padding = 1});
    for (const Block& block : blocks) x = block(x);
    return x;
  }

  Activation activation;
  ConvNorm stem;
  std::vector<Block> blocks;
};

StateDict build(Graph& cx, const Blueprint& blueprint) {
  const Settings s(blueprint.config);
  const Interval not_empty{.low = 1};
  const Shape shape{cx.dim("batch"), s.channels, cx.dim("height", not_empty), cx.dim("width", not_empty)};
  const ResNet resnet(cx, s);
  resnet.eval();
  const GraphTensor features = resnet(cx.input("pixel_values", shape));
  if (blueprint.architecture == "ResNetModel") {
    features.retrieve("last_hidden_state");
    mean(features, {2, 3}, true).retrieve("pooler_output");
    return resnet.state_dict();
  }
  const nn::Linear classifier(cx, s.widths.back(), read_label_count(blueprint.config));
  classifier(mean(features, {2, 3})).retrieve("logits");
  return checkpoint::join({{"", resnet.state_dict()}, {"classifier.1", classifier.state_dict()}});
}

}  // namespace

Family resnet_family() {
  return {.build = build,
          .architectures = {"ResNetModel", "ResNetForImageClassification"},
          .prefix = "resnet.",
          .spare_weights = {"classifier.*"}};
}

}  // namespace sinter::zoo
