#include "sinter/tests/support/ways.hpp"

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/runtime/cuda/device.hpp"
#include "sinter/tests/simulator/control.hpp"

namespace sinter::test {
namespace {

ir::Graph with_inputs_built_in(const ir::Graph& graph, std::span<const Tensor> inputs) {
  const Bindings bindings = reference::bind_inputs(graph, inputs);
  ir::SymbolBounds sizes;
  for (const Dim& symbol : graph.signature().symbols()) {
    sizes.emplace(*symbol.symbol_name(), Interval{symbol.evaluate(bindings), symbol.evaluate(bindings)});
  }
  auto next = inputs.begin();
  return ir::transform(ir::specialize(graph, sizes), [&](ir::Graph& target, ir::Node node) {
    if (node.is<ir::Input>() && !node.is_state()) node.op = ir::Constant{*next++};
    return target.add(std::move(node));
  });
}

PassOptions pass_options(const Way& way) {
  PassOptions options{.backward_fusion = {.enabled = way.backward_fusion}, .verify = true};
  if (way.passes) return options;
  for (const passes::PassInfo& pass : passes::list_passes()) options.disabled_passes.insert(pass.name);
  return options;
}

std::string types_of(std::span<const Tensor> tensors) {
  std::vector<TensorType> types(tensors.size());
  std::ranges::transform(tensors, types.begin(), &Tensor::type);
  return fmt::format("{}", fmt::join(types, ", "));
}

[[noreturn]] void fail_for_underrun() {
  fail(ErrorCode::internal, "the run wrote before the start of a buffer");
}

class HostBuffer {
 public:
  static constexpr Memory memory = Memory::host;

  explicit HostBuffer(std::size_t size, std::span<const std::byte> contents = {}) : buffer_(size) {
    std::ranges::copy(contents, buffer_.bytes().begin());
  }

  void* data() { return buffer_.bytes().data(); }

  Tensor read(DType dtype, std::span<const std::int64_t> extents) {
    if (buffer_.underrun()) fail_for_underrun();
    return Tensor(TensorView{dtype, extents, data()});
  }

 private:
  GuardedBuffer buffer_;
};

// The last bytes of an allocation, after a margin of poison. It ends where the simulator's guard begins, so
// it starts at whatever alignment its size gives it.
class DeviceBuffer {
 public:
  static constexpr Memory memory = Memory::device;

  explicit DeviceBuffer(std::size_t size, std::span<const std::byte> contents = {})
      : tensor_(upload(size, contents)) {}

  void* data() { return static_cast<std::byte*>(tensor_.mutable_view().data) + margin; }

  Tensor read(DType dtype, std::span<const std::int64_t> extents) {
    const Tensor copy = tensor_.to_host();
    if (std::ranges::count(copy.bytes().first(margin), GuardedBuffer::poison) != margin) fail_for_underrun();
    return Tensor(TensorView{dtype, extents, copy.bytes().data() + margin});
  }

 private:
  // It keeps the buffer aligned, so that kernels get the buffer itself and not a copy.
  static constexpr std::size_t margin = 256;

  static DeviceTensor upload(std::size_t size, std::span<const std::byte> contents) {
    // It keeps the primary context alive from one test to the next, since a real one is slow to make.
    static const CudaDevice device;
    Tensor bytes(DType::u8, {static_cast<std::int64_t>(margin + size)});
    std::ranges::fill(bytes.mutable_bytes(), GuardedBuffer::poison);
    std::ranges::copy(contents, bytes.mutable_bytes().subspan(margin).begin());
    return bytes.to(device);
  }

  DeviceTensor tensor_;
};

std::string name_of(const std::optional<Target>& target) {
  if (!target) return "reference";
  if (!target->cuda_options()) return std::string(to_string(target->isa()));
  return target->cuda_options()->tf32 ? "cuda with TF32" : "cuda";
}

}  // namespace

std::string to_string(const Way& way) {
  return fmt::format("{}, passes {}, values as {}, {} thread(s){}", name_of(way.target),
                     way.passes ? "on" : "off", way.constants ? "constants" : "inputs", way.threads,
                     way.backward_fusion ? "" : ", no backward fusion");
}

Target native_target() {
  const char* name = secure_getenv("SINTER_TEST_TARGET");
  if (name == nullptr || std::string_view(name) == "cpu") return Target::cpu();
  if (std::string_view(name) == "cuda") return Target::cuda();
  fail(ErrorCode::invalid_argument, "SINTER_TEST_TARGET must be cpu or cuda, not '{}'", name);
}

std::vector<Target> all_targets() {
  if (native_target().cuda_options()) return {native_target()};
  std::vector<Target> targets;
  targets.reserve(all_isas.size());
  for (const Isa isa : all_isas) targets.push_back(Target::cpu(isa));
  return targets;
}

std::vector<Way> each_target() {
  std::vector<Way> ways;
  if (!native_target().cuda_options()) ways.emplace_back();
  for (const Target& target : all_targets()) ways.push_back({target});
  return ways;
}

std::vector<Way> all_ways() {
  std::vector<Way> ways;
  for (const bool constants : {false, true}) {
    for (const bool passes : {true, false}) {
      for (const Way& way : each_target()) ways.push_back({way.target, passes, constants});
    }
  }
  return ways;
}

std::vector<Way> each_target_and_one_more(std::size_t turn) {
  std::vector<Way> rest = all_ways();
  std::erase_if(rest, [](const Way& way) { return !way.target || (way.passes && !way.constants); });
  std::vector<Way> ways = each_target();
  ways.push_back(rest[turn % rest.size()]);
  return ways;
}

std::vector<std::optional<Way>> graph_ways() {
  const Target target = native_target();
  if (target.cuda_options()) return {Way{target}};
  return {std::nullopt, Way{}, Way{target}, Way{.target = target, .passes = false}};
}

void compile_in(Graph& graph, const std::optional<Way>& way) {
  if (!way) return;
  const PassOptions options = pass_options(*way);
  if (!way->target) {
    graph.compile(GenericCompiler{options});
  } else if (const std::optional<CudaOptions>& cuda = way->target->cuda_options()) {
    graph.compile(GenericCompiler{options}, CudaCompiler{*cuda, options});
  } else {
    graph.compile(GenericCompiler{options},
                  CpuCompiler{way->target->isa(), options, {.threads = way->threads}});
  }
}

Runner::Runner(ir::Graph graph, const Way& way) : way_(way), source_(std::move(graph)) {
  if (!way_.constants) prepare(source_);
}

void Runner::prepare(ir::Graph graph) {
  if (way_.target) {
    executable_ = compile(Graph(std::move(graph)), {*way_.target, pass_options(way_)});
    context_.reset();  // which frees the arena
    context_ = executable_->make_context(
        {.threads = way_.threads, .allocator = way_.target->cuda_options() ? nullptr : arena_.get()});
  } else {
    prepared_ = passes::optimize(std::move(graph), pass_options(way_));
  }
}

std::vector<Tensor> Runner::run(std::span<const Tensor> inputs) {
  if (way_.constants) prepare(with_inputs_built_in(source_, std::exchange(inputs, {})));
  const State initial = initial_state(source_);
  if (!way_.target) return with_updates(reference::evaluate(prepared_, inputs, initial), source_, initial);
  const State state = context_->state();
  for (const ir::Output& update : source_.outputs(ir::Output::Role::update))
    state.set(update.name, initial.get(update.name));
  return with_updates(
      way_.target->cuda_options() ? run_guarded<DeviceBuffer>(inputs) : run_guarded<HostBuffer>(inputs),
      source_, state);
}

template <typename Buffer>
std::vector<Tensor> Runner::run_guarded(std::span<const Tensor> inputs) {
  std::deque<Buffer> buffers;
  std::vector<TensorView> input_views;
  std::vector<Extents> input_shapes;
  for (const Tensor& input : inputs) {
    input_views.push_back({input.dtype(), input.extents(),
                           buffers.emplace_back(input.bytes().size(), input.bytes()).data(), Buffer::memory});
    input_shapes.push_back(input.extents());
  }
  const std::vector<Extents> output_shapes = executable_->output_shapes(input_shapes);
  std::vector<MutableTensorView> output_views;
  for (const Extents& shape : output_shapes) {
    const DType dtype = executable_->signature().outputs[output_views.size()].type.dtype;
    output_views.push_back(
        {dtype, shape, buffers.emplace_back(element_count(shape) * size_of(dtype)).data(), Buffer::memory});
  }

  arena_->poison();
  context_->run(input_views, output_views);
  context_->synchronize();

  if (arena_->underrun()) fail_for_underrun();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (buffers[i].read(inputs[i].dtype(), inputs[i].extents()) != inputs[i])
      fail(ErrorCode::internal, "the run changed input {}", i);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(output_views.size());
  for (const MutableTensorView& view : output_views) {
    outputs.push_back(buffers[inputs.size() + outputs.size()].read(view.dtype, view.extents));
  }
  return outputs;
}

std::vector<Trial> trials_of(const ir::Graph& graph, std::span<const std::vector<Tensor>> runs) {
  std::vector<Trial> trials;
  trials.reserve(runs.size());
  for (const std::vector<Tensor>& inputs : runs) trials.push_back({inputs, Expectation(graph, inputs)});
  return trials;
}

Comparison compare_ways(const ir::Graph& graph, std::span<const Trial> trials, std::span<const Way> ways) {
  Comparison total;
  for (const Way& way : ways) {
    try {
      Runner runner(graph, way);
      for (const Trial& trial : trials) {
        const Comparison one = trial.expected.compare(runner.run(trial.inputs));
        if (!one.agrees())
          total.faults += fmt::format("{}, on {}:\n", to_string(way), types_of(trial.inputs));
        total += one;
        if (!one.agrees()) break;
      }
    } catch (const Error& error) {
      total.faults += fmt::format("{}: {}\n", to_string(way), error.what());
      // One faulty kernel should not fail every later test.
      if (const simulator::Control* control = simulator::control()) control->clear_errors();
    }
  }
  return total;
}

}  // namespace sinter::test
