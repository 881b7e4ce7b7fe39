// Ops for which a run stops to let the host do something. On a GPU each of them waits for the device.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

// Calls `callback` with x's value in each run, and returns `x`. What it throws ends the run.
GraphTensor tap(const GraphTensor& x, std::function<void(const Tensor&)> callback,
                Location location = Location::current());

// The result of C++ code, which fills a zeroed buffer of `type`. It has no gradient unless a CustomFunction
// gives it one, and is called only if its result is used.
GraphTensor host_call(const std::vector<GraphTensor>& operands, TensorType type, HostFunction function,
                      Location location = Location::current());

// The i64 indices [count, rank] of the elements that are not zero, in row-major order. The count is a new
// symbol, which each run finds.
GraphTensor nonzero(const GraphTensor& x, Location location = Location::current());

}  // namespace sinter
