// Tensors that are made from nothing but sizes and numbers. None takes memory until it is needed.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

GraphTensor full(Graph& graph, Shape shape, double value, DType dtype = DType::f32,
                 Location location = Location::current());
GraphTensor zeros(Graph& graph, Shape shape, DType dtype = DType::f32,
                  Location location = Location::current());
GraphTensor ones(Graph& graph, Shape shape, DType dtype = DType::f32,
                 Location location = Location::current());
GraphTensor full_like(const GraphTensor& x, double value, Location location = Location::current());
GraphTensor zeros_like(const GraphTensor& x, Location location = Location::current());
GraphTensor ones_like(const GraphTensor& x, Location location = Location::current());

// start, start + step, ..., stopping short of `stop`. For a symbolic length, use `Graph::iota`.
GraphTensor arange(Graph& graph, double start, double stop, double step = 1, DType dtype = DType::f32,
                   Location location = Location::current());
// Ones at [i, i + offset], and zeros elsewhere.
GraphTensor eye(Graph& graph, const Dim& rows, const Dim& columns, std::int64_t offset = 0,
                DType dtype = DType::f32, Location location = Location::current());

struct RandomOptions {
  DType dtype = DType::f32;
  // With a seed, every run gives the same values. Without, each draws anew, from a sequence that
  // `Graph::seed` starts.
  std::optional<std::uint64_t> seed;
};
// From 0 to below 1. Every target gives the same bits.
GraphTensor uniform(Graph& graph, Shape shape, const RandomOptions& options = {},
                    Location location = Location::current());
// With mean 0 and variance 1.
GraphTensor normal(Graph& graph, Shape shape, const RandomOptions& options = {},
                   Location location = Location::current());

}  // namespace sinter
