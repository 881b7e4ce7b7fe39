// Linear maps, and tables of vectors.
#pragma once

#include "sinter/modules/nn/shaped_module.hpp"

namespace sinter::nn {

// x @ transpose(weight) + bias
GraphTensor linear(const GraphTensor& x, const GraphTensor& weight,
                   const std::optional<GraphTensor>& bias = {}, Location location = Location::current());

struct LinearOptions {
  bool bias = true;
  DType dtype = DType::f32;
};

// From [..., in] to [..., out], by `weight` [out, in] and `bias` [out]. It is `Linear(graph, 3, 4)`, of the
// type `Linear<>`, or `Linear<3, 4>(graph)`.
template <std::int64_t In = dynamic, std::int64_t Out = dynamic>
class Linear;

template <>
class Linear<> : public Module {
 public:
  Linear(Graph& graph, std::int64_t in, std::int64_t out, const LinearOptions& options = {},
         Location location = Location::current());

  const GraphTensor& weight() const { return weight_; }
  const std::optional<GraphTensor>& bias() const { return bias_; }

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  GraphTensor weight_;
  std::optional<GraphTensor> bias_;
};

template <std::int64_t In, std::int64_t Out>
class Linear : public Mapping<In, Out, Linear<>> {
  static_assert(In > 0 && Out > 0,
                "Linear: both sizes must be positive. For others, use Linear(graph, in, out)");

 public:
  explicit Linear(Graph& graph, const LinearOptions& options = {}, Location location = Location::current())
      : Mapping<In, Out, Linear<>>(graph, In, Out, options, location) {}
};

Linear(Graph&, std::int64_t, std::int64_t, const LinearOptions& = {}, Location = {}) -> Linear<>;

struct EmbeddingOptions {
  std::optional<std::int64_t> padding_index;  // a row that starts as zeros and gets no gradient
  DType dtype = DType::f32;
};

// From integer indices [...] to those rows [..., width] of `weight` [count, width], as `gather` takes them.
class Embedding : public Module {
 public:
  Embedding(Graph& graph, std::int64_t count, std::int64_t width, const EmbeddingOptions& options = {},
            Location location = Location::current());

  const GraphTensor& weight() const { return weight_; }

 protected:
  GraphTensor forward(const GraphTensor& indices) const override;

 private:
  std::optional<std::int64_t> padding_index_;
  GraphTensor weight_;
};

}  // namespace sinter::nn
