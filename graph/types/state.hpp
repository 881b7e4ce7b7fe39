// Tensors that outlast a run: parameters, optimiser moments, running statistics, caches.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter {

struct StateStore;

// A cheap handle to named tensors that runs read and update in place. Any number of contexts, on any threads
// and devices, may share one: a run that updates it has it to itself.
class State {
 public:
  State();

  std::vector<std::string> names() const;
  bool contains(std::string_view name) const;
  // The value now, which later runs do not change. Throws if a run failed while it was updating the tensor.
  Tensor get(std::string_view name) const;
  // Adds a tensor, or replaces one of the same dtype and shape.
  void set(const std::string& name, Tensor value) const;
  // The same for several, of which none changes if one does not fit.
  void set(const NamedTensors& values) const;
  // The same values, apart from these.
  State copy() const;

 private:
  friend struct StateStore;
  std::shared_ptr<StateStore> store_;
};

// A tensor of a State that compiled code holds as a constant.
struct FoldedState {
  std::string name;
  std::uint64_t stamp = 0;  // which tells whether it has changed since
};

}  // namespace sinter
