// What the decoders share: their input, and whether their attention goes through a KV cache.
#pragma once

#include "sinter/modules/nn/layers/decoding.hpp"
#include "sinter/modules/zoo/zoo.hpp"

namespace sinter::zoo {

class Decoding {
 public:
  struct Sizes {
    std::int64_t layers;
    std::int64_t key_heads;
    std::int64_t depth;      // of a head
    std::int64_t positions;  // the longest sequence that the model knows
  };

  // Adds the input `input_ids`, and a cache if the blueprint asks for one.
  Decoding(Graph& graph, const Blueprint& blueprint, const Sizes& sizes);

  // [batch, seq]
  const GraphTensor& ids() const { return ids_; }
  // Where each of a run's tokens lies in its whole sequence.
  const GraphTensor& positions() const { return positions_; }
  // Each token attends to itself and to all before it, in this run or an earlier one.
  GraphTensor attend(std::int64_t layer, const GraphTensor& q, const GraphTensor& k, const GraphTensor& v,
                     const nn::CausalOptions& options = {}) const;
  // The tokens of `x` whose logits are wanted: with a cache only the last, since scoring a whole vocabulary
  // can cost as much as the layers do.
  GraphTensor scored(const GraphTensor& x) const;

 private:
  std::optional<nn::KvCache> cache_;
  GraphTensor ids_;
  GraphTensor positions_;
};

}  // namespace sinter::zoo
