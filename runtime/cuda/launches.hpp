// Kernel launches, made one by one or replayed as a CUDA Graph. All of this needs a Gpu::Scope.
#pragma once

#include <list>
#include <span>
#include <vector>

#include "sinter/runtime/cuda/gpu.hpp"

namespace sinter::cuda {

struct KernelLaunch {
  std::size_t step = 0;
  FunctionHandle function = nullptr;
  unsigned blocks = 0;
  unsigned threads = 0;
  std::vector<std::uint64_t> parameters;
};

void launch(const Gpu& gpu, const KernelLaunch& kernel, StreamHandle stream);

// A graph that runs the kernels one after another.
Owned<GraphExecHandle> instantiate(const Gpu& gpu, std::span<const KernelLaunch> kernels);

// The most recently used graphs. One may be dropped while it runs: the driver lets it finish.
class GraphCache {
 public:
  // Whatever decides the kernels' grids and parameters.
  using Key = std::vector<std::uint64_t>;

  struct Entry {
    Key key;
    std::uint64_t sizes_id = 0;  // see FaultLog
    Owned<GraphExecHandle> graph;
  };

  explicit GraphCache(std::size_t capacity) : capacity_(capacity) {}

  // The key's entry, for the caller to fill in. Null the first time, so that what never comes again does not
  // pay for a graph, nor push one out.
  Entry* find(const Key& key);
  void clear();

 private:
  std::size_t capacity_;
  // Each has the latest first.
  std::list<Key> seen_once_;
  std::list<Entry> entries_;
};

}  // namespace sinter::cuda
