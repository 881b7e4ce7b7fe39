// The transformer's layers, on [batch, length, width].
#pragma once

#include "sinter/modules/nn/layers/activations.hpp"
#include "sinter/modules/nn/layers/attention.hpp"
#include "sinter/modules/nn/layers/normalization.hpp"

namespace sinter::nn {

enum class Activation { relu, gelu };

struct TransformerOptions {
  std::int64_t feedforward = 2048;  // the hidden width
  double dropout = 0.1;
  Activation activation = Activation::relu;
  double epsilon = 1e-5;
  bool norm_first = false;  // normalises each branch's input instead of its sum
  bool bias = true;
  DType dtype = DType::f32;
};

// Self-attention, and a feed-forward network.
class TransformerEncoderLayer : public ModuleOf<GraphTensor(GraphTensor, Masks)> {
 public:
  TransformerEncoderLayer(Graph& graph, std::int64_t width, std::int64_t heads,
                          const TransformerOptions& options = {}, Location location = Location::current());

  GraphTensor operator()(const GraphTensor& x, const Masks& masks = {},
                         Location location = Location::current()) const {
    return ModuleOf::operator()(x, masks, location);
  }

 protected:
  GraphTensor forward(const GraphTensor& x, const Masks& masks) const override;

 private:
  TransformerOptions options_;
  MultiheadAttention self_attention_;
  Linear<> linear1_;
  Linear<> linear2_;
  LayerNorm norm1_;
  LayerNorm norm2_;
};

// Self-attention, attention to an encoder's `memory`, and a feed-forward network.
class TransformerDecoderLayer : public ModuleOf<GraphTensor(GraphTensor, GraphTensor, Masks, Masks)> {
 public:
  TransformerDecoderLayer(Graph& graph, std::int64_t width, std::int64_t heads,
                          const TransformerOptions& options = {}, Location location = Location::current());

  GraphTensor operator()(const GraphTensor& x, const GraphTensor& memory, const Masks& masks = {},
                         const Masks& memory_masks = {}, Location location = Location::current()) const {
    return ModuleOf::operator()(x, memory, masks, memory_masks, location);
  }

 protected:
  GraphTensor forward(const GraphTensor& x, const GraphTensor& memory, const Masks& masks,
                      const Masks& memory_masks) const override;

 private:
  TransformerOptions options_;
  MultiheadAttention self_attention_;
  MultiheadAttention memory_attention_;
  Linear<> linear1_;
  Linear<> linear2_;
  LayerNorm norm1_;
  LayerNorm norm2_;
  LayerNorm norm3_;
};

}  // namespace sinter::nn
