#include "sinter/runtime/cuda/runner.hpp"

#include <limits>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/runtime/cuda/fault_log.hpp"
#include "sinter/runtime/cuda/launches.hpp"
#include "sinter/runtime/cuda/loaded_program.hpp"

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

// The arena holds the slots, then the scratch, then a stand-in for each host buffer of the run. Ports are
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
  void place_ports();
  void grow_arena(std::int64_t bytes);
  DeviceAddress address(const BufferRef& buffer) const;
  std::vector<KernelLaunch> kernel_launches() const;
  void enqueue_kernels(const Bindings& bindings);
  void time_kernels(const Bindings& bindings);
  void run_to_completion(Inputs inputs, Outputs outputs, const Bindings& bindings);
  void finish(std::string_view when);

  std::shared_ptr<const LoadedProgram> loaded_;
  const Gpu& gpu_;
  const Driver& driver_;
  Owned<StreamHandle> own_stream_;
  StreamHandle stream_;
  bool in_flight_ = false;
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

  GraphCache::Key key_;  // of the run at hand
};

CudaRunner::CudaRunner(std::shared_ptr<const Program> compiled, std::shared_ptr<const LoadedProgram> loaded,
                       const ContextOptions& options)
    : Runner(std::move(compiled), options),
      loaded_(std::move(loaded)),
      gpu_(*loaded_->gpu()),
      driver_(gpu_.driver()),
      stream_(static_cast<StreamHandle>(options.stream)),
      faults_(loaded_->gpu(), program().steps),
      graphs_(options.max_graphs),
      blocks_(program().steps.size()),
      ports_(signature().inputs.size() + signature().outputs.size()) {
  if (stream_ != nullptr) return;
  const Gpu::Scope scope(gpu_);
  // Without flags, a stream keeps in order with the default stream, where callers fill and read their
  // buffers.
  driver_.check(driver_.create_stream(&stream_, 0), "make a stream");
  own_stream_ = {stream_, {&gpu_, driver_.destroy_stream}};
}

CudaRunner::~CudaRunner() {
  if (in_flight_) gpu_.clean_up(driver_.synchronize_stream, stream_);
}

void CudaRunner::measure(const Bindings& bindings) {
  if (set_symbols(bindings)) measured_ = false;
  if (measured_) return;

  ++sizes_id_;
  scratch_offset_ = lay_out_slots(bindings, device_alignment);
  scratch_end_ = scratch_offset_;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const Step& step = program().steps[i];
    blocks_[i] = step.tasks.evaluate(bindings);
    if (blocks_[i] > most_blocks) {
      fail(ErrorCode::unsupported, "kernel '{}' needs {} blocks at these sizes, but CUDA allows {}",
           step.name, blocks_[i], most_blocks);
    }
    if (blocks_[i] > 0)
      scratch_end_ =
          std::max(scratch_end_, checked_add(scratch_offset_, step.scratch_bytes.evaluate(bindings)));
  }
  auto buffer = ports_.begin();
  for (const std::vector<Port>* ports : {&signature().inputs, &signature().outputs}) {
    for (const Port& port : *ports)
      (buffer++)->bytes = byte_count(port.type.dtype, evaluate(port.type.shape, bindings));
  }
  measured_ = true;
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
    case BufferRef::Space::state: fail(ErrorCode::unsupported, "state is not supported on CUDA");
    case BufferRef::Space::constant: return loaded_->constant(buffer.index) + buffer.offset;
    case BufferRef::Space::arena: break;
  }
  return arena_->address() + slot_offset(buffer.index);
}

std::vector<KernelLaunch> CudaRunner::kernel_launches() const {
  std::vector<KernelLaunch> kernels;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    if (blocks_[i] == 0) continue;
    const Step& step = program().steps[i];
    std::vector<std::uint64_t> values;
    values.reserve(step.buffers.size() + symbol_values().size() + fixed_parameters);
    for (const BufferRef& buffer : step.buffers) values.push_back(address(buffer));
    values.insert(values.end(), symbol_values().begin(), symbol_values().end());
    values.push_back(arena_->address() + scratch_offset_);
    values.push_back(faults_.address());
    values.push_back(faults_.step_number(sizes_id_, i));
    kernels.push_back({.step = i,
                       .function = loaded_->function(step.kernel),
                       .blocks = static_cast<unsigned>(blocks_[i]),
                       .threads = static_cast<unsigned>(program().cuda->entries[step.kernel].threads),
                       .parameters = std::move(values)});
  }
  return kernels;
}

void CudaRunner::enqueue_kernels(const Bindings& bindings) {
  if (std::ranges::all_of(blocks_, [](std::int64_t blocks) { return blocks == 0; })) return;
  key_.assign(symbol_values().begin(), symbol_values().end());
  for (const PortBuffer& port : ports_) key_.push_back(port.address);
  GraphCache::Entry* entry = graphs_.find(key_);
  if (entry == nullptr) {
    faults_.expect(sizes_id_, bindings, stream_);
    for (const KernelLaunch& kernel : kernel_launches()) launch(gpu_, kernel, stream_);
    return;
  }
  if (!entry->graph) {
    entry->graph = instantiate(gpu_, kernel_launches());
    entry->sizes_id = sizes_id_;
  }
  faults_.expect(entry->sizes_id, bindings, stream_);
  driver_.check(driver_.launch_graph(entry->graph.get(), stream_), "launch a graph");
}

void CudaRunner::time_kernels(const Bindings& bindings) {
  const auto check = [&](Result result) { driver_.check(result, "time a kernel"); };
  const std::vector<KernelLaunch> kernels = kernel_launches();
  while (events_.size() <= kernels.size()) {
    EventHandle event = nullptr;
    check(driver_.create_event(&event, 0));
    events_.push_back({event, {&gpu_, driver_.destroy_event}});
  }
  faults_.expect(sizes_id_, bindings, stream_);
  check(driver_.record_event(events_[0].get(), stream_));
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    launch(gpu_, kernels[i], stream_);
    check(driver_.record_event(events_[i + 1].get(), stream_));
  }
  check(driver_.synchronize_stream(stream_));
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    float milliseconds = 0;
    check(driver_.get_elapsed_time(&milliseconds, events_[i].get(), events_[i + 1].get()));
    add_to_profile(kernels[i].step, milliseconds / 1e3);
  }
}

void CudaRunner::run_to_completion(Inputs inputs, Outputs outputs, const Bindings& bindings) {
  try {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const PortBuffer& port = ports_[i];
      if (!port.staged || port.bytes == 0) continue;
      driver_.check(driver_.copy_to_device(port.address, inputs[i].data, port.bytes, stream_),
                    "copy an input");
    }
    profiling() ? time_kernels(bindings) : enqueue_kernels(bindings);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const PortBuffer& port = ports_[inputs.size() + i];
      if (!port.staged || port.bytes == 0) continue;
      driver_.check(driver_.copy_to_host(outputs[i].data, port.address, port.bytes, stream_),
                    "copy an output");
    }
  } catch (...) {
    driver_.synchronize_stream(stream_);  // a copy may still be using page-locked memory of the caller's
    throw;
  }
  finish("");
}

void CudaRunner::execute(Inputs inputs, Outputs outputs, const Bindings& bindings) {
  const Gpu::Scope scope(gpu_);
  bool waits = profiling();
  auto port = ports_.begin();
  const auto take = [&](const auto& views, const std::vector<Port>& named, std::string_view role) {
    for (std::size_t i = 0; i < views.size(); ++i, ++port) {
      check_device_buffer(gpu_, views[i], role, named[i].name);
      port->staged = views[i].memory == Memory::host;
      port->address = reinterpret_cast<DeviceAddress>(views[i].data);
      waits = waits || port->staged;
    }
  };
  take(inputs, signature().inputs, "input");
  take(outputs, signature().outputs, "output");
  if (waits) synchronize();
  measure(bindings);
  place_ports();
  in_flight_ = true;
  waits ? run_to_completion(inputs, outputs, bindings) : enqueue_kernels(bindings);
}

void CudaRunner::synchronize() {
  if (!in_flight_) return;
  const Gpu::Scope scope(gpu_);
  finish(", in an earlier asynchronous run");
}

void CudaRunner::finish(std::string_view when) {
  const std::optional<std::string> failure = faults_.finish(stream_);
  in_flight_ = false;
  if (failure) fail(ErrorCode::index_out_of_range, "{}{}", *failure, when);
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
