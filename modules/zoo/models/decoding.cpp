#include "sinter/modules/zoo/models/decoding.hpp"

#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::zoo {
namespace {

std::optional<nn::KvCache> make_cache(Graph& graph, const Blueprint& blueprint,
                                      const Decoding::Sizes& sizes) {
  if (!blueprint.cache_capacity) return std::nullopt;
  const std::int64_t capacity = *blueprint.cache_capacity;
  if (capacity < 1 || capacity > sizes.positions) {
    fail(ErrorCode::invalid_argument, "a cache cannot hold {} tokens: the model takes 1 to {}", capacity,
         sizes.positions);
  }
  return nn::KvCache(
      graph, {.layers = sizes.layers, .heads = sizes.key_heads, .depth = sizes.depth, .capacity = capacity});
}

}  // namespace

Decoding::Decoding(Graph& graph, const Blueprint& blueprint, const Sizes& sizes)
    : cache_(make_cache(graph, blueprint, sizes)),
      ids_(graph.input("input_ids",
                       {cache_ ? Dim(1) : graph.dim("batch"), graph.dim("seq", {1, sizes.positions})},
                       DType::i64)),
      positions_(cache_ ? cache_->positions(ids_.dim(1)) : graph.iota(ids_.dim(1))) {
  blueprint.config.expect("is_causal", true);
}

GraphTensor Decoding::attend(std::int64_t layer, const GraphTensor& q, const GraphTensor& k,
                             const GraphTensor& v, const nn::CausalOptions& options) const {
  return cache_ ? cache_->attend(layer, q, k, v, options) : nn::causal_attention(q, k, v, options);
}

GraphTensor Decoding::scored(const GraphTensor& x) const { return cache_ ? slice(x, 1, {.start = -1}) : x; }

}  // namespace sinter::zoo
