// Layers over 1 to 3 spatial axes. They take [batch, channels, space...], or the same without a batch.
#pragma once

#include "sinter/graph/ops.hpp"
#include "sinter/modules/nn/module.hpp"

namespace sinter::nn {

struct ConvLayerOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;  // zeros on each side
  PerAxis dilation = 1;
  int groups = 1;
  bool bias = true;
  DType dtype = DType::f32;
};

// By `weight` [out, in / groups, kernel...] and `bias` [out].
template <int Rank>
class Conv : public Module {
 public:
  Conv(Graph& graph, std::int64_t in, std::int64_t out, const PerAxis& kernel,
       const ConvLayerOptions& options = {}, Location location = Location::current());

  const GraphTensor& weight() const { return weight_; }
  const std::optional<GraphTensor>& bias() const { return options_.bias; }

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  GraphTensor weight_;
  ConvOptions options_;
};

template <int Rank>
class MaxPool : public Module {
 public:
  explicit MaxPool(PerAxis size, PoolOptions options = {});

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  PerAxis size_;
  PoolOptions options_;
};

template <int Rank>
class AvgPool : public Module {
 public:
  explicit AvgPool(PerAxis size, PoolOptions options = {});

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  PerAxis size_;
  PoolOptions options_;
};

// Averages down to these sizes.
template <int Rank>
class AdaptiveAvgPool : public Module {
 public:
  explicit AdaptiveAvgPool(PerAxis sizes);

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  PerAxis sizes_;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;
using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;
using MaxPool3d = MaxPool<3>;
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;
using AvgPool3d = AvgPool<3>;
using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;

// Makes one axis of those from `first` on.
class Flatten : public Module {
 public:
  explicit Flatten(int first = 1) : Module(Builtin{"Flatten"}), first_(first) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return flatten(x, first_); }

 private:
  int first_;
};

}  // namespace sinter::nn
