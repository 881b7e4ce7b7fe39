// Initial values for parameters. Each random tensor takes the next seed of the sequence that `Graph::seed`
// starts, so a program that makes its modules in the same order gets the same values.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter::nn::init {

Tensor constant(Extents extents, double value, DType dtype = DType::f32);
// Between -bound and bound.
Tensor uniform(Graph& graph, Extents extents, double bound, DType dtype = DType::f32);
// With mean 0.
Tensor normal(Graph& graph, Extents extents, double deviation = 1, DType dtype = DType::f32);

// While one exists, `uniform` and `normal` give zeros on its thread. That is for modules whose weights are
// about to be loaded: large tensors of zeros take neither time nor memory.
class Skip {
 public:
  Skip();
  Skip(const Skip&) = delete;
  Skip& operator=(const Skip&) = delete;
  ~Skip();
};

}  // namespace sinter::nn::init
