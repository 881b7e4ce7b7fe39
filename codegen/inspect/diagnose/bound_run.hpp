// The buffers of a run that is timed, made beforehand.
#pragma once

#include "sinter/runtime/executable.hpp"

namespace sinter::diagnose {

class BoundRun {
 public:
  // `inputs` must outlive it.
  BoundRun(const Executable& executable, std::span<const Tensor> inputs) {
    std::vector<Extents> input_shapes;
    for (const Tensor& input : inputs) {
      input_shapes.push_back(input.extents());
      inputs_.push_back(input.view());
    }
    for (const Extents& shape : executable.output_shapes(input_shapes))
      results_.emplace_back(executable.signature().outputs[results_.size()].type.dtype, shape);
    for (Tensor& result : results_) outputs_.push_back(result.mutable_view());
  }
  BoundRun(const BoundRun&) = delete;
  BoundRun& operator=(const BoundRun&) = delete;

  // They may be pointed elsewhere, such as at a device's memory.
  std::span<TensorView> inputs() { return inputs_; }
  std::span<MutableTensorView> outputs() { return outputs_; }

  // Returns once the run is complete.
  void run(Context& context) const {
    context.run(inputs_, outputs_);
    context.synchronize();
  }

 private:
  std::vector<TensorView> inputs_;
  std::vector<Tensor> results_;
  std::vector<MutableTensorView> outputs_;
};

}  // namespace sinter::diagnose
