// Convolution and pooling over 1 to 3 spatial axes, in PyTorch's layouts: x is [batch, channels, space...].
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

// A number for each spatial axis, or one for them all.
struct PerAxis {
  PerAxis(int value) : values{value} {}
  PerAxis(std::initializer_list<int> list) : values(list) {}
  PerAxis(std::vector<int> list) : values(std::move(list)) {}

  std::vector<int> values;
};

struct ConvOptions {
  std::optional<GraphTensor> bias;
  PerAxis stride = 1;
  PerAxis padding = 0;  // zeros on each side
  PerAxis dilation = 1;
  int groups = 1;
};
// Cross-correlation with the weight [features, channels / groups, kernel...].
GraphTensor conv(const GraphTensor& x, const GraphTensor& weight, const ConvOptions& options = {},
                 Location location = Location::current());

struct PoolOptions {
  std::optional<PerAxis> stride;  // by default the window's size
  PerAxis padding = 0;
  PerAxis dilation = 1;
  bool ceil_mode = false;     // keeps a last window that hangs over the end
  bool count_padding = true;  // in an average's divisor
};
// Padding never wins a maximum.
GraphTensor max_pool(const GraphTensor& x, const PerAxis& size, const PoolOptions& options = {},
                     Location location = Location::current());
GraphTensor avg_pool(const GraphTensor& x, const PerAxis& size, const PoolOptions& options = {},
                     Location location = Location::current());
// Averages down to these sizes, as PyTorch's `adaptive_avg_pool`.
GraphTensor adaptive_avg_pool(const GraphTensor& x, const PerAxis& sizes,
                              Location location = Location::current());

}  // namespace sinter
