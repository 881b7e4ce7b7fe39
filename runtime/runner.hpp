// What a Context does on any back end: checks a run's buffers, and lays out the arena's slots for its sizes.
#pragma once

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
  void run(Inputs inputs, Outputs outputs);
  virtual void reserve(const Bindings& bindings) = 0;
  virtual void synchronize() {}
  virtual std::int64_t arena_bytes() const = 0;

  void set_profiling(bool enabled);
  const std::vector<KernelTime>& profile() const { return profile_; }

 protected:
  Runner(std::shared_ptr<const Program> program, const ContextOptions& options);

  // Takes buffers that fit the signature under `bindings`. The state is locked.
  virtual void execute(Inputs inputs, Outputs outputs, const Bindings& bindings) = 0;

  const Program& program() const { return *program_; }
  // Updates `symbol_values`, and tells whether that changed them.
  bool set_symbols(const Bindings& bindings);
  const std::vector<std::int64_t>& symbol_values() const { return symbol_values_; }
  // Updates `slot_offset`, and returns the aligned end of the last slot.
  std::int64_t lay_out_slots(const Bindings& bindings, std::int64_t alignment);
  std::int64_t slot_offset(std::size_t slot) const { return slot_offsets_[slot]; }

  bool profiling() const { return profiling_; }
  void add_to_profile(std::size_t step, double seconds);

 private:
  struct BufferSpan {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    const Port* port = nullptr;
    bool written = false;
  };

  void check_outputs(Outputs outputs) const;
  void check_overlaps(Inputs inputs, Outputs outputs);

  std::shared_ptr<const Program> program_;
  BoundState state_;
  std::vector<Dim> symbols_;
  Bindings bindings_;
  std::vector<BufferSpan> spans_;  // kept, so that a run allocates nothing
  std::vector<std::int64_t> symbol_values_;
  std::vector<std::int64_t> slot_offsets_;

  bool profiling_ = false;
  std::vector<KernelTime> profile_;
};

// These throw where the result overflows.
std::int64_t byte_count(DType dtype, std::span<const std::int64_t> extents);
std::int64_t checked_round_up(std::int64_t bytes, std::int64_t alignment);

// What to say when `index` has failed the check in a run with these sizes.
std::string describe_failure(const IndexCheck& check, std::int64_t index, const Bindings& bindings);

}  // namespace sinter
