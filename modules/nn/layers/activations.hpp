// Layers with no parameters that keep their input's shape.
#pragma once

#include "sinter/modules/nn/shaped_module.hpp"

namespace sinter::nn {

class ReLU : public SameShape {
 public:
  ReLU() : SameShape(Builtin{"ReLU"}) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return relu(x); }
};

class Sigmoid : public SameShape {
 public:
  Sigmoid() : SameShape(Builtin{"Sigmoid"}) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return sigmoid(x); }
};

// PyTorch's SiLU.
class Swish : public SameShape {
 public:
  Swish() : SameShape(Builtin{"Swish"}) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return swish(x); }
};

class Tanh : public SameShape {
 public:
  Tanh() : SameShape(Builtin{"Tanh"}) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return tanh(x); }
};

class GELU : public SameShape {
 public:
  explicit GELU(const GeluOptions& options = {}) : SameShape(Builtin{"GELU"}), options_(options) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return gelu(x, options_); }

 private:
  GeluOptions options_;
};

class Softmax : public SameShape {
 public:
  explicit Softmax(int axis = -1) : SameShape(Builtin{"Softmax"}), axis_(axis) {}

 protected:
  GraphTensor forward(const GraphTensor& x) const override { return softmax(x, axis_); }

 private:
  int axis_;
};

// Zeroes each element with this probability, anew in each run, and scales the rest so that the mean stays.
GraphTensor dropout(const GraphTensor& x, double probability, Location location = Location::current());

// The same in training mode, and nothing in evaluation mode.
class Dropout : public SameShape {
 public:
  explicit Dropout(double probability = 0.5, Location location = Location::current());

 protected:
  GraphTensor forward(const GraphTensor& x) const override;

 private:
  double probability_;
};

}  // namespace sinter::nn
