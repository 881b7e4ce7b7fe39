#include "sinter/runtime/runner.hpp"

#include <chrono>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace {

std::int64_t aligned(std::int64_t bytes) {
  return checked_add(bytes, memory_alignment - 1) / memory_alignment * memory_alignment;
}

template <typename View>
std::int64_t bytes_of(const View& view) {
  return checked_multiply(element_count(view.extents), size_of(view.dtype));
}

template <typename View>
bool overlap(const MutableTensorView& a, const View& b) {
  const auto first = reinterpret_cast<std::uintptr_t>(a.data);
  const auto second = reinterpret_cast<std::uintptr_t>(b.data);
  return std::max(first, second) < std::min(first + bytes_of(a), second + bytes_of(b));
}

}  // namespace

Context::Runner::Runner(std::shared_ptr<const Program> program, std::shared_ptr<ThreadPool> pool)
    : program_(std::move(program)),
      launcher_(std::move(pool)),
      symbols_(signature().symbols()),
      symbol_values_(symbols_.size()),
      slot_offsets_(program_->slot_bytes.size()),
      launches_(program_->steps.size()) {
  for (const Dim& symbol : symbols_) bindings_.set(*symbol.symbol_name(), 0);
  for (const Step& step : program_->steps) buffers_.resize(std::max(buffers_.size(), step.buffers.size()));
}

void Context::Runner::prepare(const Bindings& bindings) {
  for (std::size_t i = 0; i < symbols_.size(); ++i) {
    const std::int64_t value = symbols_[i].evaluate(bindings);
    if (std::exchange(symbol_values_[i], value) != value) prepared_ = false;
  }
  if (prepared_) return;

  std::int64_t tensor_bytes = 0;
  for (std::size_t slot = 0; slot < slot_offsets_.size(); ++slot) {
    std::int64_t largest = 0;
    for (const Dim& bytes : program_->slot_bytes[slot]) largest = std::max(largest, bytes.evaluate(bindings));
    slot_offsets_[slot] = tensor_bytes;
    tensor_bytes = checked_add(tensor_bytes, aligned(largest));
  }
  std::int64_t scratch_bytes = 0;
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    const Step& step = program_->steps[i];
    Launch& launch = launches_[i] = {.kernel = program_->kernels[step.kernel],
                                     .buffers = buffers_.data(),
                                     .symbols = symbol_values_.data(),
                                     .tasks = step.tasks.evaluate(bindings),
                                     .work = step.work.evaluate(bindings),
                                     .scratch_bytes = step.scratch_bytes.evaluate(bindings)};
    if (launch.tasks > 0)
      scratch_bytes =
          std::max(scratch_bytes, checked_multiply(launch.scratch_bytes, launcher_.workers_for(launch)));
  }
  if (const std::int64_t needed = checked_add(tensor_bytes, scratch_bytes);
      needed > arena_bytes_ || !arena_) {
    arena_.reset();  // first, so that the old and the new are never held together
    arena_bytes_ = 0;
    arena_ = allocate_bytes(needed);
    arena_bytes_ = needed;
  }
  for (Launch& launch : launches_) launch.scratch = arena_.get() + tensor_bytes;
  prepared_ = true;
}

void Context::Runner::check_outputs(std::span<const TensorView> inputs,
                                    std::span<const MutableTensorView> outputs) const {
  const std::vector<Port>& ports = signature().outputs;
  if (outputs.size() != ports.size()) {
    fail(ErrorCode::invalid_argument, "the graph has {} outputs, but {} buffers were given", ports.size(),
         outputs.size());
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    const MutableTensorView& output = outputs[i];
    const bool same_dtype = output.dtype == port.type.dtype;
    if (!same_dtype || !std::ranges::equal(port.type.shape, output.extents, {},
                                           [&](const Dim& dim) { return dim.evaluate(bindings_); })) {
      fail(same_dtype ? ErrorCode::shape_mismatch : ErrorCode::type_mismatch,
           "output '{}' is {} in this run, but its buffer is {}", port.name,
           TensorType{port.type.dtype, to_shape(evaluate(port.type.shape, bindings_))},
           TensorType{output.dtype, to_shape(output.extents)});
    }
    if (output.data == nullptr && bytes_of(output) > 0)
      fail(ErrorCode::invalid_argument, "the buffer of output '{}' is null", port.name);
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (!overlap(output, inputs[j])) continue;
      fail(ErrorCode::invalid_argument, "the buffer of output '{}' overlaps that of input '{}'", port.name,
           signature().inputs[j].name);
    }
    for (std::size_t j = 0; j < i; ++j) {
      if (!overlap(output, outputs[j])) continue;
      fail(ErrorCode::invalid_argument, "the buffers of outputs '{}' and '{}' overlap", ports[j].name,
           port.name);
    }
  }
}

// Kernels never write to inputs or constants, though they take all their buffers in one array.
void* Context::Runner::address(const BufferRef& buffer, std::span<const TensorView> inputs,
                               std::span<const MutableTensorView> outputs) const {
  switch (buffer.space) {
    case BufferRef::Space::input: return const_cast<void*>(inputs[buffer.index].data);
    case BufferRef::Space::output: return outputs[buffer.index].data;
    case BufferRef::Space::constant:
      return const_cast<std::byte*>(program_->constants[buffer.index].bytes().data()) + buffer.offset;
    case BufferRef::Space::arena: break;
  }
  return arena_.get() + slot_offsets_[buffer.index];
}

void Context::Runner::launch(std::size_t step) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = profiling_ ? Clock::now() : Clock::time_point();
  if (const Workspace* failed = launcher_.run(launches_[step])) {
    const IndexCheck& check = program_->steps[step].checks.at(failed->failed_check);
    fail(ErrorCode::index_out_of_range, "{}: index {} is out of range for an axis of size {}", check.node,
         failed->failed_index, check.extent.evaluate(bindings_));
  }
  if (profiling_) {
    profile_[step].seconds += std::chrono::duration<double>(Clock::now() - start).count();
    profile_[step].flops += static_cast<double>(program_->steps[step].flops.evaluate(bindings_));
  }
}

void Context::Runner::run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) {
  signature().bind(inputs, bindings_);
  check_outputs(inputs, outputs);
  prepare(bindings_);
  const StandardFloatMode float_mode;
  for (std::size_t step = 0; step < launches_.size(); ++step) {
    std::ranges::transform(program_->steps[step].buffers, buffers_.begin(),
                           [&](const BufferRef& buffer) { return address(buffer, inputs, outputs); });
    launch(step);
  }
}

void Context::Runner::set_profiling(bool enabled) {
  if (enabled) {
    profile_.clear();
    for (const Step& step : program_->steps) profile_.push_back({.name = step.name, .origin = step.origin});
  }
  profiling_ = enabled;
}

}  // namespace sinter
