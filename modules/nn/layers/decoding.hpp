// What a decoder needs to generate text: rotary embeddings, causal attention, and a cache of keys and values.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter::nn {

struct RotaryOptions {
  double base = 10000;  // pair `i` turns by base^(-2i / depth) a position
  // Each pair's angle a position, instead. With fewer than depth / 2, the last features are left alone.
  std::vector<double> frequencies;
  bool interleaved = false;  // pairs are neighbours, not one feature from each half
};

// Turns pairs of the features of x [batch, heads, tokens, depth] by their token's position. `positions` are
// integers, [tokens] or [batch, tokens].
GraphTensor rotary(const GraphTensor& x, const GraphTensor& positions, const RotaryOptions& options = {},
                   Location location = Location::current());

struct CausalOptions {
  // bool [batch, keys], false at padding. A query always sees its own key, so padding gives no NaN.
  std::optional<GraphTensor> keep;
  std::optional<std::int64_t> window;  // how many keys a query sees at most, its own included
  std::optional<double> scale;         // by default 1 / sqrt(depth)
};

// Attention of q [batch, heads, tokens, depth] to k and v [batch, key heads, keys, depth]. The queries belong
// to the last keys, and none sees a later one. Each run of `heads / key heads` heads shares one key head.
GraphTensor causal_attention(const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                             const CausalOptions& options = {}, Location location = Location::current());

struct KvCacheOptions {
  std::int64_t layers = 0;
  std::int64_t heads = 0;  // of keys and values
  std::int64_t depth = 0;
  std::int64_t capacity = 0;  // in tokens
  std::int64_t batch = 1;
  DType dtype = DType::f32;
  std::string name = "cache";  // which the names of its state begin with
};

// The keys and values of the tokens of earlier runs, as state. Each run appends its own, so one compiled
// graph takes a prompt and then a token at a time. A cheap handle.
class KvCache {
 public:
  KvCache(Graph& graph, const KvCacheOptions& options, Location location = Location::current());

  // How many tokens it holds when a run begins.
  const Dim& length() const;
  // The i64 positions of a run's tokens: length, length + 1, ...
  GraphTensor positions(const Dim& tokens, Location location = Location::current()) const;
  // Appends k and v [batch, key heads, tokens, depth] to the layer's, and gives `causal_attention` to all
  // that it then holds. A run whose tokens do not fit fails, and changes nothing.
  GraphTensor attend(std::int64_t layer, const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                     const CausalOptions& options = {}, Location location = Location::current()) const;

 private:
  struct Layers;
  std::shared_ptr<const Layers> layers_;
};

// How many tokens the cache of that name holds, in a graph's or a context's state.
std::int64_t cached_tokens(const State& state, std::string_view name = "cache");
// Forgets all but the first `tokens`, without touching the keys and values.
void rewind_cache(const State& state, std::int64_t tokens = 0, std::string_view name = "cache");

}  // namespace sinter::nn
