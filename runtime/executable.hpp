// A compiled graph, and the contexts that run it.
#pragma once

#include <filesystem>
#include <memory_resource>

#include "sinter/graph/types/signature.hpp"
#include "sinter/graph/types/state.hpp"
#include "sinter/runtime/log.hpp"
#include "sinter/runtime/stop.hpp"
#include "sinter/runtime/thread_pool.hpp"

namespace sinter {

namespace cuda {
class LoadedProgram;
}

struct Program;
class Context;
class Runner;

struct ContextOptions {
  // What runs read and update. Tensors that it lacks are added, with the values that they had at compile
  // time. By default each context has a State of its own.
  std::optional<State> state;
  // Sizes that need a larger arena are refused as `out_of_memory`, before anything runs.
  std::optional<std::int64_t> max_arena_bytes;
  LogSink log;

  // On the CPU.
  int threads = 0;                                 // 0 for `available_threads()`
  std::shared_ptr<ThreadPool> pool;                // used instead of threads of the context's own
  std::pmr::memory_resource* allocator = nullptr;  // gives the arena, and outlives the context

  // On a GPU.
  void* stream = nullptr;  // a cudaStream_t that outlives the context, used instead of a stream of its own
  int max_graphs = 16;     // how many sets of shapes and buffer addresses are kept for replay as CUDA Graphs
};

// Immutable: a cheap handle that any number of threads may share.
class Executable {
 public:
  // Loads a CUDA program's kernels and constants onto its device, once for all contexts.
  explicit Executable(Program program);

  const Signature& signature() const;
  // The shapes of the outputs' buffers, for inputs of these shapes. A size that only the run finds, such as
  // the count of a `nonzero`, is at its upper bound. Throws as a run with them would.
  std::vector<Extents> output_shapes(std::span<const Extents> input_shapes) const;
  // How many kernels a run launches.
  int kernel_count() const;

  Context make_context(const ContextOptions& options = {}) const;

  // Writes an artifact, whole or not at all. It must have been compiled as `savable`, or loaded from one.
  void save(const std::filesystem::path& path) const;

 private:
  std::shared_ptr<const Program> program_;
  std::shared_ptr<const cuda::LoadedProgram> on_device_;  // null for the CPU
};

// One kernel's share of the runs since profiling began.
struct KernelTime {
  std::string name;
  std::string origin;  // of its main node
  double flops = 0;    // in all those runs
  double seconds = 0;
};

// The memory, and the threads or the stream, for one run at a time. It keeps its executable alive, and still
// works after a run has failed.
class Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // Reads and writes the caller's buffers, given in the signature's order. An output must overlap no other
  // buffer; after a failed run its contents are unspecified. On the CPU it allocates nothing unless the
  // arena must grow. On a GPU, a run whose buffers are all in device memory may return before it is complete.
  void run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs);
  // The same, unless `stop` comes to hold first. Then it returns false, the outputs are unspecified, and the
  // state is either unchanged or marked invalid. Kernels that a GPU has been given are not called back.
  [[nodiscard]] bool try_run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs,
                             const StopCondition& stop);
  // As `run`, into new tensors.
  std::vector<Tensor> run(std::span<const Tensor> inputs);
  std::vector<Tensor> run(const NamedTensors& inputs);
  // The shapes of the last run's outputs. One that is smaller than its buffer lies densely at the buffer's
  // start. Throws unless there was such a run and it did not throw.
  std::vector<Extents> output_shapes() const;

  // Waits for runs that have returned early, and throws the first error that they met. A run with a host
  // buffer does this before it starts.
  void synchronize();

  State state() const;

  // Grows the arena now to what inputs of these shapes need.
  void reserve(std::span<const Extents> input_shapes);
  // The arena's size: intermediate tensors, scratch, and on a GPU the copies of host buffers.
  std::int64_t arena_bytes() const;

  // Starts timing each kernel afresh, or stops.
  void set_profiling(bool enabled);
  // In launch order.
  std::vector<KernelTime> profile() const;

 private:
  friend class Executable;
  explicit Context(std::unique_ptr<Runner> runner);
  Runner& runner() const;

  std::unique_ptr<Runner> runner_;
};

}  // namespace sinter
