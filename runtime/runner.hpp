// What a Context does on any back end: checks a run's buffers, and lays out the arena's slots for its sizes.
#pragma once

#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/runtime/bound_state.hpp"
#include "sinter/runtime/executable.hpp"

namespace sinter {

class Runner {
 public:
  using Inputs = std::span<const TensorView>;
  using Outputs = std::span<const MutableTensorView>;

  virtual ~Runner() = default;

  const Signature& signature() const { return program_->signature; }
  const BoundState& state() const { return state_; }
  // Returns false if `stop`, which may be null, has ended the run.
  bool run(Inputs inputs, Outputs outputs, const StopCondition* stop);
  // Whether a function of the user's has been called by the run, and has not returned.
  bool in_callback() const { return in_callback_; }
  std::vector<Extents> output_shapes() const;
  virtual void reserve(const Bindings& bindings) = 0;
  virtual void synchronize() {}
  virtual std::int64_t arena_bytes() const = 0;

  void set_profiling(bool enabled);
  const std::vector<KernelTime>& profile() const { return profile_; }

 protected:
  Runner(std::shared_ptr<const Program> program, const ContextOptions& options);

  // Takes buffers that fit the signature under `bindings`, which gains each size as it is found. The state is
  // locked.
  virtual void execute(Inputs inputs, Outputs outputs, const Bindings& bindings) = 0;

  const Program& program() const { return *program_; }
  // Puts the inputs' symbols in `symbol_values`, and tells whether that changed them.
  bool set_symbols(const Bindings& bindings);
  const std::vector<std::int64_t>& symbol_values() const { return symbol_values_; }
  // Updates `slot_offset`, and returns the aligned end of the last slot.
  std::int64_t lay_out_slots(const SizeLimits& limits, std::int64_t alignment);
  std::int64_t slot_offset(std::size_t slot) const { return slot_offsets_[slot]; }

  // The steps from this one on may use a found size, so each run measures them as it gets there.
  std::size_t first_late_step() const { return first_late_step_; }
  // `buffers` are the step's, in host memory.
  void do_host_step(const HostStep& step, std::span<void* const> buffers);

  // What `execute` throws to give up because of `stop()`.
  struct Stopped : std::exception {};
  const StopCondition* stop() const { return stop_; }
  void check_stop() const {
    if (stop_ != nullptr && stop_->holds()) throw Stopped();
  }

  // To be called before the arena grows. Throws if that is more than the options allow.
  void announce_arena(std::int64_t bytes) const;

  // For a run that has failed, in which only so many steps may have done anything.
  void note_failure(std::size_t steps_begun) const;

  bool profiling() const { return profiling_; }
  void add_to_profile(std::size_t step, double seconds);

 private:
  struct BufferSpan {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    const Port* port = nullptr;
    bool written = false;
  };

  void call(const HostStep& step, std::span<void* const> buffers);
  void check_outputs(Outputs outputs) const;
  void check_overlaps(Inputs inputs, Outputs outputs);

  std::shared_ptr<const Program> program_;
  BoundState state_;
  std::optional<std::int64_t> max_arena_bytes_;
  LogSink log_;
  std::vector<Dim> symbols_;
  Bindings bindings_;
  std::vector<std::int64_t> symbol_values_;
  std::vector<std::int64_t> slot_offsets_;
  std::size_t first_late_step_;
  const StopCondition* stop_ = nullptr;  // of the run at hand
  bool succeeded_ = false;               // the last run
  bool in_callback_ = false;

  // Kept, so that a run allocates nothing.
  std::vector<BufferSpan> spans_;
  std::vector<Extents> call_extents_;
  std::vector<TensorView> call_operands_;

  bool profiling_ = false;
  std::vector<KernelTime> profile_;
};

// These throw where the result overflows.
std::int64_t byte_count(DType dtype, std::span<const std::int64_t> extents);
std::int64_t checked_round_up(std::int64_t bytes, std::int64_t alignment);

// What to say when `index` has failed the check in a run with these sizes.
std::string describe_failure(const IndexCheck& check, std::int64_t index, const Bindings& bindings);

}  // namespace sinter
