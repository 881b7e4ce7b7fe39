#include "sinter/modules/nn/layers/sequential.hpp"

#include "sinter/modules/nn/module_record.hpp"

namespace sinter::nn {

void Sequential<>::add_step(const ModuleBase& layer, std::function<GraphTensor(const GraphTensor&)> step) {
  ModuleRecord::add_step(*this, layer, std::move(step));
}

GraphTensor Sequential<>::forward(const GraphTensor& x) const {
  // A copy, since a hook may append. What a derived class has added by name is no step.
  const std::vector<ModuleRecord::Part> parts = ModuleRecord::of(*this).parts;
  GraphTensor value = x;
  for (const ModuleRecord::Part& each : parts) {
    if (each.step) value = each.step(value);
  }
  return value;
}

}  // namespace sinter::nn
