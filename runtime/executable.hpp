// A compiled graph, and the contexts that run it.
#pragma once

#include "sinter/graph/types/signature.hpp"
#include "sinter/runtime/thread_pool.hpp"

namespace sinter {

struct Program;
class Context;

struct ContextOptions {
  int threads = 0;                   // 0 for all available processors
  std::shared_ptr<ThreadPool> pool;  // used instead of threads of the context's own
};

// Immutable: a cheap handle that any number of threads may share.
class Executable {
 public:
  explicit Executable(std::shared_ptr<const Program> program);

  const Signature& signature() const;
  // The outputs' shapes for inputs of these shapes. Throws as a run with them would.
  std::vector<Extents> output_shapes(std::span<const Extents> input_shapes) const;
  // How many kernels a run launches.
  int kernel_count() const;

  Context make_context(const ContextOptions& options = {}) const;

 private:
  std::shared_ptr<const Program> program_;
};

// One kernel's share of the runs since profiling began.
struct KernelTime {
  std::string name;
  std::string origin;  // of its main node
  double flops = 0;    // in all those runs
  double seconds = 0;
};

// The memory and threads for one run at a time. It keeps its executable alive, and still works after a run
// has failed.
class Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // Reads and writes the caller's buffers, given in the signature's order. An output must overlap no other
  // buffer; after a failed run its contents are unspecified. Allocates nothing unless the arena must grow.
  void run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs);
  // The same, into new tensors.
  std::vector<Tensor> run(std::span<const Tensor> inputs);
  std::vector<Tensor> run(const NamedTensors& inputs);

  // Grows the arena now to what inputs of these shapes need.
  void reserve(std::span<const Extents> input_shapes);
  // The arena's size: intermediate tensors and each thread's scratch.
  std::int64_t arena_bytes() const;

  // Starts timing each kernel afresh, or stops.
  void set_profiling(bool enabled);
  // In launch order.
  std::vector<KernelTime> profile() const;

 private:
  friend class Executable;
  class Runner;
  explicit Context(std::unique_ptr<Runner> runner);
  Runner& runner() const;

  std::unique_ptr<Runner> runner_;
};

}  // namespace sinter
