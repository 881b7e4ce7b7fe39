// Optimisers, with PyTorch's algorithms and defaults. They add a step's updates to the graph, so that each
// run is one step.
#pragma once

#include "sinter/modules/state_dict.hpp"

namespace sinter::optim {

// What an optimiser trains. Tensors that require no gradient are left alone.
struct Parameters {
  Parameters(StateDict tensors) : named(std::move(tensors)) {}
  // Under their own names.
  Parameters(const std::vector<GraphTensor>& tensors);
  Parameters(std::initializer_list<GraphTensor> tensors) : Parameters(std::vector(tensors)) {}

  StateDict named;
};

struct Clipping {
  std::optional<double> norm;   // of all the gradients together
  std::optional<double> value;  // of each element, applied first
};

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // Each of these makes a run take one step, and only one of them may be called, once. This one goes down the
  // gradient of `loss`, which is never stored.
  void minimize(const GraphTensor& loss, const Clipping& clipping = {},
                Location location = Location::current());
  // This takes the `grad()` that `backward` has made for each parameter, and clears it.
  void step(const Clipping& clipping = {}, Location location = Location::current());
  // This takes a gradient for each of `parameters()`.
  void apply(const std::vector<GraphTensor>& gradients, const Clipping& clipping = {},
             Location location = Location::current());

  const std::vector<GraphTensor>& parameters() const { return parameters_; }
  double learning_rate() const;
  // Takes effect in the next run, with no recompile.
  void set_learning_rate(double rate) const;
  // All that a checkpoint needs besides the model: `learning_rate`, `step`, `random_key` if the graph draws
  // random numbers, and for each parameter entries such as `NAME.exp_avg`. Those come with the step's
  // updates.
  StateDict state_dict() const;

 protected:
  Optimizer(const Parameters& parameters, double learning_rate, Location location);

  // One parameter's part in a step. A 16-bit one is given in f32.
  struct Update {
    GraphTensor value;
    GraphTensor gradient;
    GraphTensor learning_rate;  // these two are f64
    GraphTensor step;           // 1 in the first run
    // New state of the parameter's shape, all zeros at first.
    std::function<GraphTensor(const std::string& name)> buffer;
  };
  // Returns the parameter's next value.
  virtual GraphTensor next_value(const Update& update) const = 0;

 private:
  void keep_only(const std::function<bool(const GraphTensor&)>& is_wanted);

  std::vector<std::string> names_;
  std::vector<GraphTensor> parameters_;
  GraphTensor learning_rate_;
  GraphTensor step_;
  StateDict buffers_;
  bool applied_ = false;
};

struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class Sgd final : public Optimizer {
 public:
  explicit Sgd(const Parameters& parameters, const SgdOptions& options = {},
               Location location = Location::current());

 private:
  GraphTensor next_value(const Update& update) const override;

  SgdOptions options_;
};

struct RmsPropOptions {
  double learning_rate = 1e-2;
  double alpha = 0.99;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
};

class RmsProp final : public Optimizer {
 public:
  explicit RmsProp(const Parameters& parameters, const RmsPropOptions& options = {},
                   Location location = Location::current());

 private:
  GraphTensor next_value(const Update& update) const override;

  RmsPropOptions options_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::optional<double> weight_decay;  // by default 0 for Adam, and 0.01 for AdamW
};

// Weight decay is added to the gradient.
class Adam final : public Optimizer {
 public:
  explicit Adam(const Parameters& parameters, const AdamOptions& options = {},
                Location location = Location::current());

 private:
  GraphTensor next_value(const Update& update) const override;

  AdamOptions options_;
};

// Weight decay shrinks the parameter itself.
class AdamW final : public Optimizer {
 public:
  explicit AdamW(const Parameters& parameters, const AdamOptions& options = {},
                 Location location = Location::current());

 private:
  GraphTensor next_value(const Update& update) const override;

  AdamOptions options_;
};

// The gradients, limited as `clipping` says.
std::vector<GraphTensor> clip_gradients(std::vector<GraphTensor> gradients, const Clipping& clipping,
                                        Location location = Location::current());

}  // namespace sinter::optim
