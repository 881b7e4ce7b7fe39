#include "sinter/runtime/cuda/runner.hpp"

#include <limits>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/cuda/fault_log.hpp"
#include "sinter/runtime/cuda/kernel_abi.hpp"
#include "sinter/runtime/cuda/launches.hpp"
#include "sinter/runtime/cuda/loaded_program.hpp"
#include "sinter/runtime/cuda/resident_state.hpp"

namespace sinter::cuda {
namespace {

constexpr std::int64_t most_blocks = std::numeric_limits<std::int32_t>::max();

// A kernel that strays ruins the context for the whole process, so the driver is asked about both ends.
template <typename View>
void check_device_buffer(const Gpu& gpu, const View& view, std::string_view role, const std::string& name) {
  const std::int64_t bytes = byte_count(view.dtype, view.extents);
  if (view.memory == Memory::host || bytes == 0) return;
  const auto first = reinterpret_cast<DeviceAddress>(view.data);
  if (first % size_of(view.dtype) != 0) {
    fail(ErrorCode::invalid_argument, "the device buffer of {} '{}' is not aligned to its {}-byte elements",
         role, name, size_of(view.dtype));
  }
  for (const DeviceAddress address : {first, first + bytes - 1}) {
    int ordinal = -1;
    const Result result =
        gpu.driver().get_pointer_attribute(&ordinal, PointerAttribute::device_ordinal, address);
    if (result != Result::invalid_value) gpu.driver().check(result, "look up a buffer");
    if (ordinal == gpu.ordinal()) continue;
    fail(ErrorCode::invalid_argument, "the {} bytes of {} '{}' do not lie in the memory of {}", bytes, role,
         name, gpu.describe());
  }
}

// Whether a run may find a bad index when it has begun to update the state. It must then mark the state as
// lost before anyone else can look.
bool may_fail_while_updating(const std::vector<Step>& steps) {
  return std::any_of(std::ranges::find_if(steps, &Step::updates_state), steps.end(),
                     [](const Step& step) { return !step.checks.empty(); });
}

// The steps from `begin` to below `end`, which no host step interrupts.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// The arena holds the slots, then the scratch, then a stand-in for each buffer of the run that is on the host
// or not aligned for the kernels. Ports are
// numbered with the inputs first.
class CudaRunner final : public Runner {
 public:
  CudaRunner(std::shared_ptr<const Program> compiled, std::shared_ptr<const LoadedProgram> loaded,
             const ContextOptions& options);
  ~CudaRunner() override;

  void reserve(const Bindings& bindings) override;
  void synchronize() override;
  std::int64_t arena_bytes() const override { return arena_ ? arena_->size() : 0; }

 private:
  struct PortBuffer {
    std::int64_t bytes = 0;
    bool staged = true;
    DeviceAddress address = 0;  // that kernels get
  };

  void execute(Inputs inputs, Outputs outputs, const Bindings& bindings) override;
  void measure(const Bindings& bindings);
  void count_blocks(Stretch steps, const Bindings& bindings);
  void place_ports();
  void grow_arena(std::int64_t bytes);
  DeviceAddress address(const BufferRef& buffer) const;
  std::vector<Launch> launches_of(Stretch steps, const Bindings& bindings) const;
  void enqueue_kernels(Stretch steps, const Bindings& bindings);
  void time_kernels(Stretch steps, const Bindings& bindings);
  void stop_for_host(const HostStep& step, const Bindings& bindings);
  void run_to_completion(Inputs inputs, Outputs outputs, const Bindings& bindings);
  void finish(std::string_view when);

  std::shared_ptr<const LoadedProgram> loaded_;
  const Gpu& gpu_;
  const Driver& driver_;
  Queue queue_;
  StreamHandle stream_;
  bool in_flight_ = false;
  bool always_waits_;
  ResidentState resident_;
  FaultLog faults_;
  GraphCache graphs_;
  std::optional<Allocation> arena_;
  std::vector<Owned<EventHandle>> events_;  // between the kernels of a profiled run

  // These hold for `symbol_values()`, if `measured_`.
  bool measured_ = false;
  std::uint64_t sizes_id_ = 0;
  std::vector<std::int64_t> blocks_;
  std::int64_t scratch_offset_ = 0;
  std::int64_t scratch_end_ = 0;
  std::vector<PortBuffer> ports_;

  // Of the run at hand.
  GraphCache::Key key_;
  std::size_t steps_begun_ = 0;  // later ones have done nothing
};

CudaRunner::CudaRunner(std::shared_ptr<const Program> compiled, std::shared_ptr<const LoadedProgram> loaded,
                       const ContextOptions& options)
    : Runner(std::move(compiled), options),
      loaded_(std::move(loaded)),
      gpu_(*loaded_->gpu()),
      driver_(gpu_.driver()),
      queue_(gpu_, static_cast<StreamHandle>(options.stream)),
      stream_(queue_.stream()),
      always_waits_(!program().host_steps.empty() || may_fail_while_updating(program().steps)),
      resident_(loaded_->gpu(), state(), signature().state),
      faults_(loaded_->gpu(), program().steps),
      graphs_(options.max_graphs),
      blocks_(program().steps.size()),
      ports_(signature().inputs.size() + signature().outputs.size()) {}

CudaRunner::~CudaRunner() {
  if (in_flight_) gpu_.clean_up(driver_.synchronize_stream, stream_);
}

void CudaRunner::measure(const Bindings& bindings) {
  if (set_symbols(bindings)) measured_ = false;
  if (measured_) return;

  ++sizes_id_;
  count_blocks({0, first_late_step()}, bindings);
  const SizeLimits limits(signature(), bindings);
  scratch_offset_ = lay_out_slots(limits, device_alignment);
  scratch_end_ = scratch_offset_;
  for (const Step& step : program().steps) {
    if (limits.of(step.tasks) > 0)
      scratch_end_ = std::max(scratch_end_, checked_add(scratch_offset_, limits.of(step.scratch_bytes)));
  }
  auto buffer = ports_.begin();
  for (const std::vector<Port>* ports : {&signature().inputs, &signature().outputs}) {
    for (const Port& port : *ports)
      (buffer++)->bytes = byte_count(port.type.dtype, limits.of(port.type.shape));
  }
  measured_ = true;
}

void CudaRunner::count_blocks(Stretch steps, const Bindings& bindings) {
  for (std::size_t i = steps.begin; i < steps.end; ++i) {
    const Step& step = program().steps[i];
    blocks_[i] = step.tasks.evaluate(bindings);
    if (blocks_[i] > most_blocks) {
      fail(ErrorCode::unsupported, "kernel '{}' needs {} blocks at these sizes, but CUDA allows {}",
           step.name, blocks_[i], most_blocks);
    }
  }
  for (std::size_t i = steps.begin; i < steps.end; ++i) {
    const LibraryProduct* product = program().steps[i].product.get();
    if (product == nullptr || blocks_[i] == 0) continue;
    const std::size_t own = product->has_epilogue ? 2 : 1;
    const std::span<std::int64_t> ways = std::span(blocks_).subspan(i, own + product->alternatives);
    std::ranges::fill(queue_.has_cublas() ? ways.subspan(own) : ways.first(own), 0);
  }
}

void CudaRunner::place_ports() {
  std::int64_t end = scratch_end_;
  for (PortBuffer& port : ports_) {
    if (!port.staged) continue;
    const std::int64_t offset = checked_round_up(end, device_alignment);
    port.address = offset;
    end = checked_add(offset, port.bytes);
  }
  if (!arena_ || end > arena_->size()) grow_arena(end);
  for (PortBuffer& port : ports_) {
    if (port.staged) port.address += arena_->address();
  }
}

void CudaRunner::grow_arena(std::int64_t bytes) {
  announce_arena(bytes);
  if (in_flight_) driver_.check(driver_.synchronize_stream(stream_), "finish a run");
  graphs_.clear();
  arena_.reset();  // first, so that the old and the new are never held together
  arena_.emplace(loaded_->gpu(), bytes, "the arena");
}

void CudaRunner::reserve(const Bindings& bindings) {
  const Gpu::Scope scope(gpu_);
  measure(bindings);
  for (PortBuffer& port : ports_) port.staged = true;
  place_ports();
}

DeviceAddress CudaRunner::address(const BufferRef& buffer) const {
  switch (buffer.space) {
    case BufferRef::Space::input: return ports_[buffer.index].address;
    case BufferRef::Space::output: return ports_[signature().inputs.size() + buffer.index].address;
    case BufferRef::Space::state: return resident_.addresses()[buffer.index];
    case BufferRef::Space::constant: return loaded_->constant(buffer.index) + buffer.offset;
    case BufferRef::Space::arena: break;
  }
  return arena_->address() + slot_offset(buffer.index);
}

std::vector<Launch> CudaRunner::launches_of(Stretch steps, const Bindings& bindings) const {
  const DeviceAddress scratch = arena_->address() + scratch_offset_;
  std::vector<Launch> launches;
  for (std::size_t i = steps.begin; i < steps.end; ++i) {
    if (blocks_[i] == 0) continue;
    const Step& step = program().steps[i];
    std::vector<std::uint64_t> values;
    values.reserve(step.buffers.size() + symbol_values().size() + fixed_parameters);
    for (const BufferRef& buffer : step.buffers) values.push_back(address(buffer));
    if (step.product) {
      launches.push_back({i, bind_product(*step.product, bindings, values, scratch)});
      continue;
    }
    values.insert(values.end(), symbol_values().begin(), symbol_values().end());
    values.insert(values.end(), {scratch, faults_.address(), faults_.step_number(sizes_id_, i)});
    launches.push_back(
        {i, KernelLaunch{.function = loaded_->function(step.kernel),
                         .blocks = static_cast<unsigned>(blocks_[i]),
                         .threads = static_cast<unsigned>(program().cuda->entries[step.kernel].threads),
                         .parameters = std::move(values)}});
  }
  return launches;
}

void CudaRunner::enqueue_kernels(Stretch steps, const Bindings& bindings) {
  const auto is_zero = [](std::int64_t blocks) { return blocks == 0; };
  if (std::all_of(blocks_.data() + steps.begin, blocks_.data() + steps.end, is_zero)) return;
  key_.assign(symbol_values().begin(), symbol_values().end());
  key_.push_back(steps.begin);
  for (const PortBuffer& port : ports_) key_.push_back(port.address);
  key_.insert(key_.end(), resident_.addresses().begin(), resident_.addresses().end());
  GraphCache::Entry* entry = graphs_.find(key_);
  if (entry != nullptr && entry->recording.empty()) {
    entry->recording = record(gpu_, launches_of(steps, bindings));
    entry->sizes_id = sizes_id_;
  }
  faults_.expect(entry == nullptr ? sizes_id_ : entry->sizes_id, bindings, stream_);
  steps_begun_ = steps.end;
  if (entry == nullptr) {
    for (const Launch& launch : launches_of(steps, bindings)) queue_.launch(launch);
  } else {
    queue_.replay(entry->recording);
  }
}

void CudaRunner::time_kernels(Stretch steps, const Bindings& bindings) {
  const auto check = [&](Result result) { driver_.check(result, "time a kernel"); };
  const std::vector<Launch> kernels = launches_of(steps, bindings);
  while (events_.size() <= kernels.size()) {
    EventHandle event = nullptr;
    check(driver_.create_event(&event, 0));
    events_.push_back({event, {&gpu_, driver_.destroy_event}});
  }
  faults_.expect(sizes_id_, bindings, stream_);
  steps_begun_ = steps.end;
  check(driver_.record_event(events_[0].get(), stream_));
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    queue_.launch(kernels[i]);
    check(driver_.record_event(events_[i + 1].get(), stream_));
  }
  check(driver_.synchronize_stream(stream_));
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    float milliseconds = 0;
    check(driver_.get_elapsed_time(&milliseconds, events_[i].get(), events_[i + 1].get()));
    add_to_profile(kernels[i].step, milliseconds / 1e3);
  }
}

void CudaRunner::stop_for_host(const HostStep& step, const Bindings& bindings) {
  finish("");  // first, so that the host never sees what came of a bad index
  const auto wait = [&](Result copy) {
    driver_.check(copy, "copy a tensor for the host");
    driver_.check(driver_.synchronize_stream(stream_), "copy a tensor for the host");
  };
  const std::size_t operands = step.found_size ? 1 : step.buffers.size() - 1;
  std::vector<Tensor> copies;
  std::vector<void*> buffers;
  copies.reserve(step.buffers.size());
  buffers.reserve(step.buffers.size());
  for (std::size_t i = 0; i < step.buffers.size(); ++i) {
    const std::span<std::byte> bytes =
        copies.emplace_back(step.types[i].dtype, evaluate(step.types[i].shape, bindings)).mutable_bytes();
    buffers.push_back(bytes.data());
    if (i < operands && !bytes.empty())
      wait(driver_.copy_to_host(bytes.data(), address(step.buffers[i]), bytes.size(), stream_));
  }
  {
    const Gpu::Recess recess(gpu_);
    do_host_step(step, buffers);
  }
  in_flight_ = true;
  if (const std::span<const std::byte> result = copies.back().bytes(); !step.found_size && !result.empty())
    wait(driver_.copy_to_device(address(step.buffers.back()), result.data(), result.size(), stream_));
}

void CudaRunner::run_to_completion(Inputs inputs, Outputs outputs, const Bindings& bindings) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const PortBuffer& port = ports_[i];
    if (!port.staged || port.bytes == 0) continue;
    const void* data = inputs[i].data;
    driver_.check(inputs[i].memory == Memory::host
                      ? driver_.copy_to_device(port.address, data, port.bytes, stream_)
                      : driver_.copy_on_device(port.address, reinterpret_cast<DeviceAddress>(data),
                                               port.bytes, stream_),
                  "copy an input");
  }
  Stretch steps;
  const auto run_until = [&](std::size_t end) {
    steps = {steps.end, end};
    if (steps.begin >= first_late_step()) count_blocks(steps, bindings);
    profiling() ? time_kernels(steps, bindings) : enqueue_kernels(steps, bindings);
  };
  for (const HostStep& step : program().host_steps) {
    run_until(step.position);
    stop_for_host(step, bindings);
  }
  run_until(blocks_.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const PortBuffer& port = ports_[inputs.size() + i];
    const std::int64_t bytes = signature().found_sizes.empty()
                                   ? port.bytes
                                   : byte_count(signature().outputs[i].type).evaluate(bindings);
    if (!port.staged || bytes == 0) continue;
    void* data = outputs[i].data;
    driver_.check(
        outputs[i].memory == Memory::host
            ? driver_.copy_to_host(data, port.address, bytes, stream_)
            : driver_.copy_on_device(reinterpret_cast<DeviceAddress>(data), port.address, bytes, stream_),
        "copy an output");
  }
  finish("");
}

void CudaRunner::execute(Inputs inputs, Outputs outputs, const Bindings& bindings) {
  const Gpu::Scope scope(gpu_);
  bool waits = always_waits_ || profiling();
  auto port = ports_.begin();
  const auto take = [&](const auto& views, const std::vector<Port>& named, std::string_view role) {
    for (std::size_t i = 0; i < views.size(); ++i, ++port) {
      check_device_buffer(gpu_, views[i], role, named[i].name);
      port->address = reinterpret_cast<DeviceAddress>(views[i].data);
      port->staged = views[i].memory == Memory::host || port->address % buffer_alignment != 0;
      waits = waits || port->staged;
    }
  };
  take(inputs, signature().inputs, "input");
  take(outputs, signature().outputs, "output");
  if (waits) synchronize();
  measure(bindings);
  place_ports();
  in_flight_ = true;
  steps_begun_ = 0;
  try {
    resident_.acquire(stream_);
    if (waits) {
      run_to_completion(inputs, outputs, bindings);
    } else {
      enqueue_kernels({0, blocks_.size()}, bindings);
      resident_.publish(stream_);
    }
  } catch (...) {
    // A copy may still be using page-locked memory of the caller's, and other contexts will not wait.
    driver_.synchronize_stream(stream_);
    note_failure(steps_begun_);
    resident_.release();
    throw;
  }
  resident_.release();
}

void CudaRunner::synchronize() {
  if (!in_flight_) return;
  const Gpu::Scope scope(gpu_);
  finish(", in an earlier asynchronous run");
}

void CudaRunner::finish(std::string_view when) {
  const std::optional<FaultLog::Failure> failure = faults_.finish(stream_);
  in_flight_ = false;
  if (!failure) return;
  steps_begun_ = failure->step + 1;
  fail(ErrorCode::index_out_of_range, "{}{}", failure->message, when);
}

}  // namespace

std::shared_ptr<const LoadedProgram> load_program(Program& program) {
  return std::make_shared<const LoadedProgram>(program);
}

std::unique_ptr<Runner> make_runner(const std::shared_ptr<const Program>& program,
                                    const std::shared_ptr<const LoadedProgram>& loaded,
                                    const ContextOptions& options) {
  if (options.max_graphs < 0)
    fail(ErrorCode::invalid_argument, "max_graphs cannot be negative, but is {}", options.max_graphs);
  return std::make_unique<CudaRunner>(program, loaded, options);
}

}  // namespace sinter::cuda
