#include "sinter/runtime/runner.hpp"

#include <cstring>
#include <utility>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

std::size_t steps_before_first_found_size(const Program& program) {
  for (const HostStep& step : program.host_steps) {
    if (step.found_size) return step.position;
  }
  return program.steps.size();
}

}  // namespace

Runner::Runner(std::shared_ptr<const Program> program, const ContextOptions& options)
    : program_(std::move(program)),
      state_(*program_, options.state),
      max_arena_bytes_(options.max_arena_bytes),
      log_(options.log),
      symbols_(signature().symbols()),
      symbol_values_(symbols_.size() + signature().found_sizes.size()),
      slot_offsets_(program_->slot_bytes.size()),
      first_late_step_(steps_before_first_found_size(*program_)) {
  if (max_arena_bytes_.value_or(0) < 0)
    fail(ErrorCode::invalid_argument, "max_arena_bytes cannot be negative, but is {}", *max_arena_bytes_);
  for (const Dim& symbol : symbols_) bindings_.set(*symbol.symbol_name(), 0);
  spans_.reserve(signature().inputs.size() + signature().outputs.size());
}

bool Runner::run(Inputs inputs, Outputs outputs, const StopCondition* stop) {
  succeeded_ = false;
  signature().bind(inputs, bindings_);
  check_outputs(outputs);
  check_overlaps(inputs, outputs);
  const StateStore::Lock lock = state_.lock();
  state_.check_folded();
  std::ranges::fill(std::span(symbol_values_).subspan(symbols_.size()), 0);
  if (stop != nullptr && stop->holds()) return false;
  stop_ = stop;
  try {
    execute(inputs, outputs, bindings_);
  } catch (const Stopped&) {
    return false;
  }
  succeeded_ = true;
  return true;
}

void Runner::announce_arena(std::int64_t bytes) const {
  if (max_arena_bytes_ && bytes > *max_arena_bytes_) {
    std::vector<std::string> sizes;
    sizes.reserve(symbols_.size());
    for (std::size_t i = 0; i < symbols_.size(); ++i)
      sizes.push_back(fmt::format("{} = {}", symbols_[i], symbol_values_[i]));
    fail(ErrorCode::out_of_memory, "a run{}{} needs an arena of {} bytes, but max_arena_bytes is {}",
         sizes.empty() ? "" : " with ", fmt::join(sizes, ", "), bytes, *max_arena_bytes_);
  }
  if (log_) log_(LogLevel::info, fmt::format("the arena grows from {} to {} bytes", arena_bytes(), bytes));
}

std::vector<Extents> Runner::output_shapes() const {
  if (!succeeded_)
    fail(ErrorCode::invalid_argument, "output_shapes: there has been no run, or the last one failed");
  std::vector<Extents> shapes;
  shapes.reserve(signature().outputs.size());
  for (const Port& output : signature().outputs) shapes.push_back(evaluate(output.type.shape, bindings_));
  return shapes;
}

void Runner::do_host_step(const HostStep& step, std::span<void* const> buffers) {
  check_stop();
  if (!step.found_size) return call(step, buffers);
  std::int64_t value = 0;
  std::memcpy(&value, buffers.front(), sizeof value);
  find_size(signature(), *step.found_size, value, step.node, bindings_);
  symbol_values_[symbols_.size() + *step.found_size] = value;
}

void Runner::call(const HostStep& step, std::span<void* const> buffers) {
  if (call_extents_.size() < buffers.size()) call_extents_.resize(buffers.size());
  call_operands_.clear();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    Extents& extents = call_extents_[i];
    extents.clear();
    for (const Dim& dim : step.types[i].shape) extents.push_back(dim.evaluate(bindings_));
    if (i + 1 < buffers.size()) call_operands_.push_back({step.types[i].dtype, extents, buffers[i]});
  }
  const MutableTensorView result{step.types.back().dtype, call_extents_[buffers.size() - 1], buffers.back()};
  const std::int64_t bytes = byte_count(result.dtype, result.extents);
  if (!step.function) {
    if (bytes == 0) return;  // a tap that has been through graph text
    fail(ErrorCode::unsupported, "{}: graph text does not hold the function to call", step.node);
  }
  if (bytes > 0) std::memset(result.data, 0, bytes);
  in_callback_ = true;
  try {
    (*step.function)(call_operands_, result);
  } catch (...) {
    in_callback_ = false;
    throw;
  }
  in_callback_ = false;
}

void Runner::note_failure(std::size_t steps_begun) const {
  if (std::ranges::none_of(std::span(program_->steps).first(steps_begun), &Step::updates_state)) return;
  state_.lose_updated();
  if (log_) log_(LogLevel::warning, "a run ended while it was updating the state, which is now invalid");
}

void Runner::check_outputs(Outputs outputs) const {
  const std::vector<Port>& ports = signature().outputs;
  if (outputs.size() != ports.size()) {
    fail(ErrorCode::invalid_argument, "the graph has {} outputs, but {} buffers were given", ports.size(),
         outputs.size());
  }
  const SizeLimits limits(signature(), bindings_);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    const MutableTensorView& output = outputs[i];
    const bool same_dtype = output.dtype == port.type.dtype;
    if (!same_dtype || !std::ranges::equal(port.type.shape, output.extents, {},
                                           [&](const Dim& dim) { return limits.of(dim); })) {
      const bool is_found = sizes_needed(signature(), element_count(port.type.shape)) > 0;
      fail(same_dtype ? ErrorCode::shape_mismatch : ErrorCode::type_mismatch,
           "output '{}' is {}{} in this run, but its buffer is {}", port.name, is_found ? "up to " : "",
           TensorType{port.type.dtype, to_shape(limits.of(port.type.shape))},
           TensorType{output.dtype, to_shape(output.extents)});
    }
    if (output.data == nullptr && byte_count(output.dtype, output.extents) > 0)
      fail(ErrorCode::invalid_argument, "the buffer of output '{}' is null", port.name);
  }
}

// In order of address, a buffer overlaps an earlier one if it begins before the furthest end so far.
void Runner::check_overlaps(Inputs inputs, Outputs outputs) {
  spans_.clear();
  const auto note = [&](const auto& views, const std::vector<Port>& ports, bool written) {
    for (std::size_t i = 0; i < views.size(); ++i) {
      const auto begin = reinterpret_cast<std::uintptr_t>(views[i].data);
      const std::int64_t bytes = byte_count(views[i].dtype, views[i].extents);
      if (bytes > 0) spans_.push_back({begin, begin + bytes, &ports[i], written});
    }
  };
  note(inputs, signature().inputs, false);
  note(outputs, signature().outputs, true);
  std::ranges::sort(spans_, {}, &BufferSpan::begin);
  BufferSpan furthest;
  BufferSpan furthest_written;
  for (const BufferSpan& span : spans_) {
    if (const BufferSpan& other = span.written ? furthest : furthest_written; span.begin < other.end) {
      const auto [output, second] = span.written ? std::pair(span, other) : std::pair(other, span);
      fail(ErrorCode::invalid_argument, "the buffer of output '{}' overlaps that of {} '{}'",
           output.port->name, second.written ? "output" : "input", second.port->name);
    }
    if (span.end > furthest.end) furthest = span;
    if (span.written) furthest_written = span;
  }
}

bool Runner::set_symbols(const Bindings& bindings) {
  bool changed = false;
  for (std::size_t i = 0; i < symbols_.size(); ++i) {
    const std::int64_t value = symbols_[i].evaluate(bindings);
    if (std::exchange(symbol_values_[i], value) != value) changed = true;
  }
  return changed;
}

std::int64_t Runner::lay_out_slots(const SizeLimits& limits, std::int64_t alignment) {
  std::int64_t end = 0;
  for (std::size_t slot = 0; slot < slot_offsets_.size(); ++slot) {
    std::int64_t largest = 0;
    for (const Dim& bytes : program_->slot_bytes[slot]) largest = std::max(largest, limits.of(bytes));
    slot_offsets_[slot] = end;
    end = checked_add(end, checked_round_up(largest, alignment));
  }
  return end;
}

void Runner::set_profiling(bool enabled) {
  if (enabled) {
    profile_.clear();
    for (const Step& step : program_->steps) profile_.push_back({.name = step.name, .origin = step.origin});
  }
  profiling_ = enabled;
}

void Runner::add_to_profile(std::size_t step, double seconds) {
  profile_[step].seconds += seconds;
  profile_[step].flops += static_cast<double>(program_->steps[step].flops.evaluate(bindings_));
}

std::int64_t byte_count(DType dtype, std::span<const std::int64_t> extents) {
  return checked_multiply(element_count(extents), size_of(dtype));
}

std::int64_t checked_round_up(std::int64_t bytes, std::int64_t alignment) {
  return checked_add(bytes, alignment - 1) / alignment * alignment;
}

std::string describe_failure(const IndexCheck& check, std::int64_t index, const Bindings& bindings) {
  return fmt::format("{}: index {} is out of range for an axis of size {}", check.node, index,
                     check.extent.evaluate(bindings));
}

}  // namespace sinter
