// Loss functions, with PyTorch's definitions.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter::nn {

// What becomes of the elements' losses.
enum class Reduction { mean, sum, none };

// In these the target has the prediction's shape: it does not broadcast.
GraphTensor mse_loss(const GraphTensor& prediction, const GraphTensor& target,
                     Reduction reduction = Reduction::mean, Location location = Location::current());
GraphTensor l1_loss(const GraphTensor& prediction, const GraphTensor& target,
                    Reduction reduction = Reduction::mean, Location location = Location::current());
// Quadratic up to an error of `delta`, and linear beyond.
GraphTensor huber_loss(const GraphTensor& prediction, const GraphTensor& target, double delta = 1,
                       Reduction reduction = Reduction::mean, Location location = Location::current());
// Each logarithm is at least -100.
GraphTensor binary_cross_entropy(const GraphTensor& probability, const GraphTensor& target,
                                 Reduction reduction = Reduction::mean,
                                 Location location = Location::current());
GraphTensor binary_cross_entropy_with_logits(const GraphTensor& logit, const GraphTensor& target,
                                             Reduction reduction = Reduction::mean,
                                             Location location = Location::current());
// target * (log(target) - log_probability). The mean is over the first axis alone: PyTorch's "batchmean".
GraphTensor kl_div(const GraphTensor& log_probability, const GraphTensor& target,
                   Reduction reduction = Reduction::mean, Location location = Location::current());

struct CrossEntropyOptions {
  int axis = -1;                     // of the classes
  std::int64_t ignore_index = -100;  // a label that counts for nothing, not even in the mean's divisor
  double label_smoothing = 0;
  Reduction reduction = Reduction::mean;
};
// The target is either integer labels, without the axis of the classes, or probabilities shaped like the
// logits. A label that is no class fails the run.
GraphTensor cross_entropy(const GraphTensor& logits, const GraphTensor& target,
                          const CrossEntropyOptions& options = {}, Location location = Location::current());

}  // namespace sinter::nn
