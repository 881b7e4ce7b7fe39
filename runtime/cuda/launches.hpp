// Kernel launches, made one by one or replayed as a CUDA Graph. All of this needs a Gpu::Scope.
#pragma once

#include <list>
#include <span>
#include <variant>
#include <vector>

#include "sinter/runtime/cuda/cublas.hpp"

namespace sinter::cuda {

struct KernelLaunch {
  FunctionHandle function = nullptr;
  unsigned blocks = 0;
  unsigned threads = 0;
  std::vector<std::uint64_t> parameters;
};

struct Launch {
  std::size_t step = 0;
  std::variant<KernelLaunch, BoundProduct> work;
};

// Launches that are ready to be repeated: each row of kernels as a graph, between the calls to cuBLAS. Only
// capturing a stream could put those in a graph too, and they run long enough not to need it.
using Recording = std::vector<std::variant<Owned<GraphExecHandle>, BoundProduct>>;

Recording record(const Gpu& gpu, std::span<const Launch> launches);

// A stream, and the ways to put work on it.
class Queue {
 public:
  // Makes a stream of its own if `stream` is null. That needs no Scope.
  Queue(const Gpu& gpu, StreamHandle stream);

  StreamHandle stream() const { return stream_; }
  // Loads it on the first call. A BoundProduct may be launched only once this has been true.
  bool has_cublas();
  void launch(const Launch& launch) const;
  void replay(const Recording& recording) const;

 private:
  const Gpu& gpu_;
  Owned<StreamHandle> own_stream_;
  StreamHandle stream_;
  bool sought_cublas_ = false;
  std::unique_ptr<Cublas> cublas_;
};

// The most recently used graphs. One may be dropped while it runs: the driver lets it finish.
class GraphCache {
 public:
  // Whatever decides the kernels' grids and parameters.
  using Key = std::vector<std::uint64_t>;

  struct Entry {
    Key key;
    std::uint64_t sizes_id = 0;  // see FaultLog
    Recording recording;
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
