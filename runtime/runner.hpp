// What a Context does: checks a run's buffers, lays out the arena for its sizes, and launches the steps.
#pragma once

#include "sinter/runtime/executable.hpp"
#include "sinter/runtime/launcher.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter {

class Context::Runner {
 public:
  Runner(std::shared_ptr<const Program> program, std::shared_ptr<ThreadPool> pool);

  const Signature& signature() const { return program_->signature; }
  void run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs);
  // Works out every size for these symbols, unless they are the last run's, and grows the arena to fit.
  void prepare(const Bindings& bindings);
  std::int64_t arena_bytes() const { return arena_bytes_; }

  void set_profiling(bool enabled);
  const std::vector<KernelTime>& profile() const { return profile_; }

 private:
  void check_outputs(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) const;
  void* address(const BufferRef& buffer, std::span<const TensorView> inputs,
                std::span<const MutableTensorView> outputs) const;
  void launch(std::size_t step);

  std::shared_ptr<const Program> program_;
  Launcher launcher_;
  std::vector<Dim> symbols_;
  Bindings bindings_;

  // These hold for `symbol_values_`, if `prepared_`.
  bool prepared_ = false;
  std::vector<std::int64_t> symbol_values_;
  std::vector<std::int64_t> slot_offsets_;
  std::vector<Launch> launches_;

  std::shared_ptr<std::byte> arena_;
  std::int64_t arena_bytes_ = 0;
  std::vector<void*> buffers_;  // of the step that is running

  bool profiling_ = false;
  std::vector<KernelTime> profile_;
};

}  // namespace sinter
