// Hooks on gradients, of one tensor or of several at once.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

// It is given its tensors' gradients, and may replace them.
using GradientHook = std::function<void(std::vector<GraphTensor>& gradients)>;

struct GradientHooks {
  struct Entry {
    std::vector<ir::Value> values;
    std::vector<ir::Value> witnesses;
    GradientHook hook;
  };

  std::map<int, Entry> entries;  // by their order of registration
  int next = 0;
};

// Calls `hook` once for each gradient that is built through any of `tensors` or `witnesses`. The tensors are
// floats, at least one, and nothing that is hooked may lie on a path from one of them to another. Hooks on
// later nodes run first.
HookHandle hook_gradients(const std::vector<GraphTensor>& tensors, const std::vector<GraphTensor>& witnesses,
                          GradientHook hook, Location location);

// A new node with x's value, whose gradient is only what reaches it through that node.
GraphTensor identity(const GraphTensor& x, Location location);

}  // namespace sinter
