// Softmax, the norms, GELU and attention.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

GraphTensor softmax(const GraphTensor& x, int axis = -1, Location location = Location::current());
GraphTensor log_softmax(const GraphTensor& x, int axis = -1, Location location = Location::current());

struct NormOptions {
  std::optional<GraphTensor> weight;
  std::optional<GraphTensor> bias;
  double epsilon = 1e-5;
  int axis = -1;  // the first of the trailing axes that are normalised
};
// (x - mean) / sqrt(variance + epsilon) * weight + bias
GraphTensor layer_norm(const GraphTensor& x, const NormOptions& options = {},
                       Location location = Location::current());
// x / sqrt(mean(x * x) + epsilon) * weight + bias
GraphTensor rms_norm(const GraphTensor& x, const NormOptions& options = {},
                     Location location = Location::current());

struct GeluOptions {
  bool approximate = false;  // by tanh
};
GraphTensor gelu(const GraphTensor& x, const GeluOptions& options = {},
                 Location location = Location::current());

struct AttentionOptions {
  // Stretches to [..., queries, keys]. A bool mask keeps the scores where it is true; a float one is added.
  std::optional<GraphTensor> mask;
  std::optional<double> scale;  // by default 1 / sqrt(depth)
  bool causal = false;          // query `i` sees the keys up to `i`
};
// softmax(q k^T * scale + mask) v, for q [..., queries, depth], k [..., keys, depth] and v [..., keys,
// width].
GraphTensor attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                      const AttentionOptions& options = {}, Location location = Location::current());

}  // namespace sinter
