#include "sinter/modules/nn/layers/transformer.hpp"

namespace sinter::nn {
namespace {

// Makes a layer's parts.
struct Parts {
  Graph& graph;
  std::int64_t width;
  const TransformerOptions& options;
  Location location;

  MultiheadAttention attention(std::int64_t heads) const {
    return {graph,
            width,
            heads,
            {.dropout = options.dropout, .bias = options.bias, .dtype = options.dtype},
            location};
  }
  Linear<> widening() const {
    return {graph, width, options.feedforward, {options.bias, options.dtype}, location};
  }
  Linear<> narrowing() const {
    return {graph, options.feedforward, width, {options.bias, options.dtype}, location};
  }
  LayerNorm norm() const {
    return {
        graph, width, {.epsilon = options.epsilon, .bias = options.bias, .dtype = options.dtype}, location};
  }
};

// The tensor that runs through a layer, and to which each branch is added.
class Stream {
 public:
  Stream(GraphTensor x, const TransformerOptions& options, bool training)
      : x_(std::move(x)), options_(options), dropout_(training ? options.dropout : 0) {}

  void add_branch(const LayerNorm& norm, const std::function<GraphTensor(const GraphTensor&)>& branch) {
    x_ = options_.norm_first ? x_ + dropout(branch(norm(x_)), dropout_)
                             : norm(x_ + dropout(branch(x_), dropout_));
  }

  void add_feedforward(const LayerNorm& norm, const Linear<>& first, const Linear<>& second) {
    add_branch(norm, [&](const GraphTensor& x) {
      const GraphTensor hidden = first(x);
      return second(dropout(options_.activation == Activation::gelu ? gelu(hidden) : relu(hidden), dropout_));
    });
  }

  const GraphTensor& value() const { return x_; }

 private:
  GraphTensor x_;
  const TransformerOptions& options_;
  double dropout_;
};

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(Graph& graph, std::int64_t width, std::int64_t heads,
                                                 const TransformerOptions& options, Location location)
    : ModuleOf(Builtin{"TransformerEncoderLayer"}),
      options_(options),
      self_attention_(add("self_attn", Parts{graph, width, options, location}.attention(heads))),
      linear1_(add("linear1", Parts{graph, width, options, location}.widening())),
      linear2_(add("linear2", Parts{graph, width, options, location}.narrowing())),
      norm1_(add("norm1", Parts{graph, width, options, location}.norm())),
      norm2_(add("norm2", Parts{graph, width, options, location}.norm())) {}

GraphTensor TransformerEncoderLayer::forward(const GraphTensor& x, const Masks& masks) const {
  Stream stream(x, options_, training());
  stream.add_branch(norm1_, [&](const GraphTensor& input) { return self_attention_(input, masks); });
  stream.add_feedforward(norm2_, linear1_, linear2_);
  return stream.value();
}

TransformerDecoderLayer::TransformerDecoderLayer(Graph& graph, std::int64_t width, std::int64_t heads,
                                                 const TransformerOptions& options, Location location)
    : ModuleOf(Builtin{"TransformerDecoderLayer"}),
      options_(options),
      self_attention_(add("self_attn", Parts{graph, width, options, location}.attention(heads))),
      memory_attention_(add("multihead_attn", Parts{graph, width, options, location}.attention(heads))),
      linear1_(add("linear1", Parts{graph, width, options, location}.widening())),
      linear2_(add("linear2", Parts{graph, width, options, location}.narrowing())),
      norm1_(add("norm1", Parts{graph, width, options, location}.norm())),
      norm2_(add("norm2", Parts{graph, width, options, location}.norm())),
      norm3_(add("norm3", Parts{graph, width, options, location}.norm())) {}

GraphTensor TransformerDecoderLayer::forward(const GraphTensor& x, const GraphTensor& memory,
                                             const Masks& masks, const Masks& memory_masks) const {
  Stream stream(x, options_, training());
  stream.add_branch(norm1_, [&](const GraphTensor& input) { return self_attention_(input, masks); });
  stream.add_branch(norm2_, [&](const GraphTensor& input) {
    return memory_attention_(input, memory, memory, memory_masks);
  });
  stream.add_feedforward(norm3_, linear1_, linear2_);
  return stream.value();
}

}  // namespace sinter::nn
