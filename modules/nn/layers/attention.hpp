// Multi-head attention.
#pragma once

#include "sinter/modules/nn/layers/linear.hpp"

namespace sinter::nn {

// What a query may not see. As in PyTorch's layers, and unlike in the `attention` op, a bool mask hides the
// keys where it is true. A float one is added to the scores.
struct Masks {
  // [queries, keys], [batch * heads, queries, keys], or what stretches to [batch, heads, queries, keys].
  std::optional<GraphTensor> attn_mask;
  std::optional<GraphTensor> key_padding_mask;  // [batch, keys]
  bool causal = false;                          // query `i` sees the keys up to `i`

  auto tensors() { return std::tie(attn_mask, key_padding_mask); }
};

struct MultiheadAttentionOptions {
  double dropout = 0;  // of the attention weights
  bool bias = true;
  std::optional<std::int64_t> key_width;  // by default the queries'
  std::optional<std::int64_t> value_width;
  DType dtype = DType::f32;
};

// Takes queries [batch, queries, width] and keys and values [batch, keys, width], or all without a batch, and
// gives a tensor shaped like the queries.
class MultiheadAttention : public ModuleOf<GraphTensor(GraphTensor, GraphTensor, GraphTensor, Masks)> {
 public:
  MultiheadAttention(Graph& graph, std::int64_t width, std::int64_t heads,
                     const MultiheadAttentionOptions& options = {}, Location location = Location::current());

  GraphTensor operator()(const GraphTensor& query, const GraphTensor& key, const GraphTensor& value,
                         const Masks& masks = {}, Location location = Location::current()) const {
    return ModuleOf::operator()(query, key, value, masks, location);
  }
  // Self-attention.
  GraphTensor operator()(const GraphTensor& x, const Masks& masks = {},
                         Location location = Location::current()) const {
    return ModuleOf::operator()(x, x, x, masks, location);
  }

 protected:
  GraphTensor forward(const GraphTensor& query, const GraphTensor& key, const GraphTensor& value,
                      const Masks& masks) const override;

 private:
  Tensors project(const Tensors& inputs) const;

  std::int64_t width_;
  std::int64_t heads_;
  double dropout_;
  Tensors weights_;  // one for queries, keys and values together, or one for each if their widths differ
  std::optional<GraphTensor> bias_;
  Linear<> out_;
};

}  // namespace sinter::nn
