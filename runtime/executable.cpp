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
  std::vector<Extents> shapes;
  for (const Port& output : signature().outputs) shapes.push_back(evaluate(output.type.shape, bindings));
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
  return *runner_;
}

void Context::run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) {
  runner().run(inputs, outputs);
}

std::vector<Tensor> Context::run(std::span<const Tensor> inputs) {
  const Signature& signature = runner().signature();
  std::vector<TensorView> input_views;
  input_views.reserve(inputs.size());
  for (const Tensor& input : inputs) input_views.push_back(input.view());
  Bindings bindings;
  signature.bind(input_views, bindings);

  std::vector<Tensor> outputs;
  std::vector<MutableTensorView> output_views;
  outputs.reserve(signature.outputs.size());
  output_views.reserve(signature.outputs.size());
  for (const Port& output : signature.outputs) {
    output_views.push_back(
        outputs.emplace_back(output.type.dtype, evaluate(output.type.shape, bindings)).mutable_view());
  }
  run(input_views, output_views);
  return outputs;
}

std::vector<Tensor> Context::run(const NamedTensors& inputs) {
  return run(runner().signature().in_order(inputs));
}

State Context::state() const { return runner().state().shared(); }

void Context::synchronize() { runner().synchronize(); }

void Context::reserve(std::span<const Extents> input_shapes) {
  runner().reserve(runner().signature().bind(input_shapes));
}

std::int64_t Context::arena_bytes() const { return runner().arena_bytes(); }

void Context::set_profiling(bool enabled) { runner().set_profiling(enabled); }

std::vector<KernelTime> Context::profile() const { return runner().profile(); }

}  // namespace sinter
