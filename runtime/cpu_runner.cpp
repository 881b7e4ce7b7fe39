#include "sinter/runtime/cpu_runner.hpp"

#include <chrono>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/float_mode.hpp"
#include "sinter/runtime/launcher.hpp"

namespace sinter {
namespace {

template <typename View>
void check_on_host(std::span<const View> buffers, const std::vector<Port>& ports, std::string_view role) {
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].memory == Memory::host) continue;
    fail(ErrorCode::invalid_argument, "{} '{}' is in device memory, but the graph was compiled for the CPU",
         role, ports[i].name);
  }
}

std::shared_ptr<ThreadPool> pool_for(const ContextOptions& options) {
  if (options.pool) return options.pool;
  return make_thread_pool(options.threads == 0 ? available_threads() : options.threads);
}

std::shared_ptr<std::byte> allocate_from(std::pmr::memory_resource* allocator, std::int64_t bytes) {
  if (allocator == nullptr) return allocate_bytes(bytes);
  const std::size_t size = std::max<std::int64_t>(bytes, 1);
  try {
    return {static_cast<std::byte*>(allocator->allocate(size, memory_alignment)),
            [allocator, size](std::byte* block) { allocator->deallocate(block, size, memory_alignment); }};
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "the context's allocator cannot give {} bytes", size);
  }
}

class CpuRunner final : public Runner {
 public:
  CpuRunner(std::shared_ptr<const Program> compiled, const ContextOptions& options)
      : Runner(std::move(compiled), options),
        launcher_(pool_for(options)),
        allocator_(options.allocator),
        launches_(program().steps.size()),
        state_buffers_(signature().state.size()) {
    for (const Step& step : program().steps) buffers_.resize(std::max(buffers_.size(), step.buffers.size()));
    for (const HostStep& step : program().host_steps)
      buffers_.resize(std::max(buffers_.size(), step.buffers.size()));
  }

  void reserve(const Bindings& bindings) override;
  std::int64_t arena_bytes() const override { return arena_bytes_; }

 private:
  void execute(Inputs inputs, Outputs outputs, const Bindings& bindings) override;
  void* address(const BufferRef& buffer, Inputs inputs, Outputs outputs) const;
  void launch(std::size_t step, const Bindings& bindings);
  void launch_until(std::size_t end, Inputs inputs, Outputs outputs, const Bindings& bindings);

  Launcher launcher_;
  std::pmr::memory_resource* allocator_;
  std::vector<Launch> launches_;
  std::vector<std::byte*> state_buffers_;
  bool prepared_ = false;  // whether the slots and `launches_` hold for `symbol_values()`

  std::shared_ptr<std::byte> arena_;
  std::int64_t arena_bytes_ = 0;
  std::vector<void*> buffers_;   // of the step that is running
  std::size_t steps_begun_ = 0;  // by the run at hand
};

void CpuRunner::reserve(const Bindings& bindings) {
  if (set_symbols(bindings)) prepared_ = false;
  if (prepared_) return;

  const SizeLimits limits(signature(), bindings);
  const std::int64_t tensor_bytes = lay_out_slots(limits, memory_alignment);
  std::int64_t scratch_bytes = 0;
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    const Step& step = program().steps[i];
    Launch& launch = launches_[i] = {.kernel = program().kernels[step.kernel],
                                     .buffers = buffers_.data(),
                                     .symbols = symbol_values().data(),
                                     .tasks = limits.of(step.tasks),
                                     .work = limits.of(step.work),
                                     .scratch_bytes = limits.of(step.scratch_bytes)};
    if (launch.tasks > 0)
      scratch_bytes =
          std::max(scratch_bytes, checked_multiply(launch.scratch_bytes, launcher_.workers_for(launch)));
  }
  if (const std::int64_t needed = checked_add(tensor_bytes, scratch_bytes);
      needed > arena_bytes_ || !arena_) {
    announce_arena(needed);
    arena_.reset();  // first, so that the old and the new are never held together
    arena_bytes_ = 0;
    arena_ = allocate_from(allocator_, needed);
    arena_bytes_ = needed;
  }
  for (Launch& launch : launches_) launch.scratch = arena_.get() + tensor_bytes;
  prepared_ = true;
}

// Kernels never write to inputs or constants, though they take all their buffers in one array.
void* CpuRunner::address(const BufferRef& buffer, Inputs inputs, Outputs outputs) const {
  switch (buffer.space) {
    case BufferRef::Space::input: return const_cast<void*>(inputs[buffer.index].data);
    case BufferRef::Space::output: return outputs[buffer.index].data;
    case BufferRef::Space::state: return state_buffers_[buffer.index];
    case BufferRef::Space::constant:
      return const_cast<std::byte*>(program().constants[buffer.index].bytes().data()) + buffer.offset;
    case BufferRef::Space::arena: break;
  }
  return arena_.get() + slot_offset(buffer.index);
}

void CpuRunner::launch(std::size_t step, const Bindings& bindings) {
  using Clock = std::chrono::steady_clock;
  if (step >= first_late_step()) {
    const Step& sizes = program().steps[step];
    launches_[step].tasks = sizes.tasks.evaluate(bindings);
    launches_[step].work = sizes.work.evaluate(bindings);
    launches_[step].scratch_bytes = sizes.scratch_bytes.evaluate(bindings);
  }
  const Clock::time_point start = profiling() ? Clock::now() : Clock::time_point();
  if (const Workspace* failed = launcher_.run(launches_[step], stop())) {
    const IndexCheck& check = program().steps[step].checks.at(failed->failed_check);
    throw Error(ErrorCode::index_out_of_range, describe_failure(check, failed->failed_index, bindings));
  }
  if (launcher_.stopped()) throw Stopped();
  if (profiling()) add_to_profile(step, std::chrono::duration<double>(Clock::now() - start).count());
}

void CpuRunner::launch_until(std::size_t end, Inputs inputs, Outputs outputs, const Bindings& bindings) {
  const StandardFloatMode float_mode;
  while (steps_begun_ < end) {
    check_stop();
    std::ranges::transform(program().steps[steps_begun_].buffers, buffers_.begin(),
                           [&](const BufferRef& buffer) { return address(buffer, inputs, outputs); });
    launch(steps_begun_++, bindings);
  }
}

void CpuRunner::execute(Inputs inputs, Outputs outputs, const Bindings& bindings) {
  check_on_host(inputs, signature().inputs, "input");
  check_on_host(outputs, signature().outputs, "output");
  reserve(bindings);
  for (std::size_t i = 0; i < state_buffers_.size(); ++i) {
    StateSlot& slot = state().slot(i);
    state_buffers_[i] = signature().state[i].updated ? slot.host_for_writing()
                                                     : const_cast<std::byte*>(slot.host().bytes().data());
  }
  steps_begun_ = 0;
  try {
    for (const HostStep& step : program().host_steps) {
      launch_until(step.position, inputs, outputs, bindings);
      std::ranges::transform(step.buffers, buffers_.begin(),
                             [&](const BufferRef& buffer) { return address(buffer, inputs, outputs); });
      do_host_step(step, std::span(buffers_).first(step.buffers.size()));
    }
    launch_until(launches_.size(), inputs, outputs, bindings);
  } catch (...) {
    note_failure(steps_begun_);
    throw;
  }
}

}  // namespace

std::unique_ptr<Runner> make_cpu_runner(std::shared_ptr<const Program> program,
                                        const ContextOptions& options) {
  if (options.stream != nullptr)
    fail(ErrorCode::invalid_argument, "a stream was given, but the graph was compiled for the CPU");
  return std::make_unique<CpuRunner>(std::move(program), options);
}

}  // namespace sinter
