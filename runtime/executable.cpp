#include "sinter/runtime/executable.hpp"

#include "sinter/runtime/cpu_runner.hpp"
#include "sinter/runtime/cuda/runner.hpp"

namespace sinter {

Executable::Executable(Program program) {
  if (program.cuda) on_device_ = cuda::load_program(program);
  program_ = std::make_shared<const Program>(std::move(program));
}

const Signature& Executable::signature() const { return program_->signature; }

std::vector<Extents> Executable::output_shapes(std::span<const Extents> input_shapes) const {
  const Bindings bindings = signature().bind(input_shapes);
  const SizeLimits limits(signature(), bindings);
  std::vector<Extents> shapes;
  for (const Port& output : signature().outputs) shapes.push_back(limits.of(output.type.shape));
  return shapes;
}

int Executable::kernel_count() const { return static_cast<int>(program_->steps.size()); }

Context Executable::make_context(const ContextOptions& options) const {
  return Context(on_device_ ? cuda::make_runner(program_, on_device_, options)
                            : make_cpu_runner(program_, options));
}

Context::Context(std::unique_ptr<Runner> runner) : runner_(std::move(runner)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

Runner& Context::runner() const {
  if (!runner_) throw Error(ErrorCode::invalid_argument, "this Context has been moved from");
  if (runner_->in_callback())
    throw Error(ErrorCode::invalid_argument, "a callback cannot use the Context that calls it");
  return *runner_;
}

void Context::run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) {
  runner().run(inputs, outputs, nullptr);
}

bool Context::try_run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs,
                      const StopCondition& stop) {
  return runner().run(inputs, outputs, &stop);
}

std::vector<Tensor> Context::run(std::span<const Tensor> inputs) {
  const Signature& signature = runner().signature();
  std::vector<TensorView> input_views;
  input_views.reserve(inputs.size());
  for (const Tensor& input : inputs) input_views.push_back(input.view());
  Bindings bindings;
  signature.bind(input_views, bindings);
  const SizeLimits limits(signature, bindings);

  std::vector<Tensor> outputs;
  std::vector<MutableTensorView> output_views;
  outputs.reserve(signature.outputs.size());
  output_views.reserve(signature.outputs.size());
  for (const Port& output : signature.outputs) {
    output_views.push_back(
        outputs.emplace_back(output.type.dtype, limits.of(output.type.shape)).mutable_view());
  }
  run(input_views, output_views);
  if (signature.found_sizes.empty()) return outputs;

  const std::vector<Extents> shapes = output_shapes();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Tensor& output = outputs[i];
    if (output.extents() != shapes[i])
      output = Tensor(TensorView{output.dtype(), shapes[i], output.bytes().data()});
  }
  return outputs;
}

std::vector<Tensor> Context::run(const NamedTensors& inputs) {
  return run(runner().signature().in_order(inputs));
}

std::vector<Extents> Context::output_shapes() const { return runner().output_shapes(); }

State Context::state() const { return runner().state().shared(); }

void Context::synchronize() { runner().synchronize(); }

void Context::reserve(std::span<const Extents> input_shapes) {
  runner().reserve(runner().signature().bind(input_shapes));
}

std::int64_t Context::arena_bytes() const { return runner().arena_bytes(); }

void Context::set_profiling(bool enabled) { runner().set_profiling(enabled); }

std::vector<KernelTime> Context::profile() const { return runner().profile(); }

}  // namespace sinter
