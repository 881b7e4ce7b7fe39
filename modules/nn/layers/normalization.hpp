// Layers that normalise: over each row's last axes, or over a batch.
#pragma once

#include "sinter/modules/nn/shaped_module.hpp"

namespace sinter::nn {

// The sizes of the last axes: `384` or `{8, 8}`.
struct TrailingSizes {
  TrailingSizes(std::int64_t size) : sizes{size} {}
  TrailingSizes(std::initializer_list<std::int64_t> list) : sizes(list) {}
  TrailingSizes(Extents list) : sizes(std::move(list)) {}

  Extents sizes;
};

struct LayerNormOptions {
  double epsilon = 1e-5;
  bool affine = true;  // whether it has parameters
  bool bias = true;
  DType dtype = DType::f32;
};

class LayerNorm : public SameShape {
 public:
  LayerNorm(Graph& graph, const TrailingSizes& sizes, const LayerNormOptions& options = {},
            Location location = Location::current());

  const std::optional<GraphTensor>& weight() const { return norm_.weight; }
  const std::optional<GraphTensor>& bias() const { return norm_.bias; }

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  Shape shape_;
  NormOptions norm_;
};

struct RMSNormOptions {
  std::optional<double> epsilon;  // by default the gap after 1 in f32, or in f64 for an f64 input
  bool affine = true;
  DType dtype = DType::f32;
};

class RMSNorm : public SameShape {
 public:
  RMSNorm(Graph& graph, const TrailingSizes& sizes, const RMSNormOptions& options = {},
          Location location = Location::current());

  const std::optional<GraphTensor>& weight() const { return weight_; }

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  Shape shape_;
  std::optional<double> epsilon_;
  std::optional<GraphTensor> weight_;
};

struct BatchNormOptions {
  double epsilon = 1e-5;
  // The share of each batch in the running statistics. With none, all the batches so far count alike.
  std::optional<double> momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;  // without which evaluation uses the batch's own too
  DType dtype = DType::f32;
};

// PyTorch's BatchNorm1d, 2d and 3d, for [batch, channels, space...]. A call in training mode uses the batch's
// statistics, and makes each run update `running_mean`, `running_var` and `num_batches_tracked`.
class BatchNorm : public SameShape {
 public:
  BatchNorm(Graph& graph, std::int64_t channels, const BatchNormOptions& options = {},
            Location location = Location::current());

  const std::optional<GraphTensor>& weight() const { return weight_; }
  const std::optional<GraphTensor>& bias() const { return bias_; }

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  struct Running {
    GraphTensor mean;
    GraphTensor variance;
    GraphTensor batches;
  };

  void track(const GraphTensor& mean, const GraphTensor& variance, const Dim& count) const;

  std::int64_t channels_;
  BatchNormOptions options_;
  std::optional<GraphTensor> weight_;
  std::optional<GraphTensor> bias_;
  std::optional<Running> running_;
};

}  // namespace sinter::nn
