// The steps that the attention operators share, on tensors of [batch, heads, length, depth].
#pragma once

#include "sinter/modules/onnx/call.hpp"

namespace sinter::onnx {

// From [batch, length, heads * depth], and back.
GraphTensor split_heads(const GraphTensor& x, const Dim& heads);
GraphTensor merge_heads(const GraphTensor& x);

// How queries and keys make scores: softcap * tanh(q k^T * scale / softcap) + bias.
struct Scoring {
  std::optional<double> scale;  // by default 1 / sqrt(depth)
  double softcap = 0;           // 0 for none
  std::optional<GraphTensor> bias;

  void add(const GraphTensor& term);
  // Makes the bias, which is of `dtype`, minus infinity wherever `visible` is false.
  void hide_unless(const GraphTensor& visible, DType dtype);
};

// In these two, several heads of the queries may share one of the keys and values.
GraphTensor attention_scores(const GraphTensor& q, const GraphTensor& k, const Scoring& scoring);
GraphTensor attend(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v, const Scoring& scoring);

// Turns the leading pairs of each head by angles whose cosines and sines are [batch, length, pairs]. A pair
// is two neighbours if `interleaved`, and otherwise two elements that are `pairs` apart.
GraphTensor rotate_pairs(const GraphTensor& x, const GraphTensor& cosines, const GraphTensor& sines,
                         bool interleaved);

}  // namespace sinter::onnx
