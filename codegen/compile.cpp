#include "sinter/codegen/compile.hpp"

#include "sinter/codegen/artifact/build.hpp"
#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/heap_trimmer.hpp"
#include "sinter/codegen/inspect/source.hpp"
#include "sinter/codegen/snapshot.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace {

// The graph is gone before the weights are packed, so that each is held only once.
Executable generate(Snapshot source, const Target& target, const PassOptions& options) {
  const HeapTrimmer trimmer;
  const StandardFloatMode float_mode;
  const Target machine = resolve(target);
  LoweredProgram lowered = lower_for(fusion::fuse(std::exchange(source.graph, {}), options), machine);
  Program program = generate_code(std::move(lowered), machine);
  program.folded_state = std::move(source.folded);
  return Executable(std::move(program));
}

class ContextExecutor final : public Executor {
 public:
  explicit ContextExecutor(Context context) : context_(std::move(context)) {}

  std::vector<Tensor> execute(std::span<const Tensor> inputs) override { return context_.run(inputs); }

 private:
  Context context_;
};

void install(Compilation& compilation, const Target& target, const PassOptions& options,
             ContextOptions context) {
  context.state = compilation.state;
  passes::check_names(options);
  verify(compilation.graph);
  CompileOptions back_end{target, options};
  back_end.passes.pipeline = {std::string(fusion::pass_name)};
  inspection::dump_if_asked(compilation.graph, back_end);
  compilation.executor =
      std::make_unique<ContextExecutor>(generate({compilation.graph}, target, options).make_context(context));
}

}  // namespace

Snapshot take_snapshot(const Graph& graph, const CompileOptions& options) {
  return GraphState::of(graph).snapshot([&](const std::string&) { return options.fold_state; });
}

Snapshot optimize_snapshot(Snapshot source, const CompileOptions& options) {
  const StandardFloatMode float_mode;  // constants fold as kernels would compute them
  verify(source.graph);
  inspection::dump_if_asked(source.graph, options);
  source.graph = passes::optimize(std::move(source.graph), options.passes);
  return source;
}

Executable compile_snapshot(Snapshot source, const CompileOptions& options) {
  source = optimize_snapshot(std::move(source), options);
  // A graph that calls the host still runs. It is `save` that refuses it.
  if (options.savable && artifact::find_host_call(source.graph) == nullptr)
    return artifact::generate_savable(std::move(source), options);
  return generate(std::move(source), options.target, options.passes);
}

Executable compile(const Graph& graph, const CompileOptions& options) {
  return compile_snapshot(take_snapshot(graph, options), options);
}

Executable compile(Graph&& graph, const CompileOptions& options) {
  Snapshot source = take_snapshot(Graph(std::move(graph)), options);
  return compile_snapshot(std::move(source), options);
}

void CpuCompiler::apply(Compilation& compilation) const {
  install(compilation, Target::cpu(isa), passes, context);
}

void CudaCompiler::apply(Compilation& compilation) const {
  install(compilation, Target::cuda(cuda), passes, {});
}

}  // namespace sinter
