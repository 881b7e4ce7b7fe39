#include "sinter/codegen/compile.hpp"

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace {

// The graph is gone before the weights are packed, so that each is held only once.
Executable generate(ir::Graph graph, Isa isa, const PassOptions& options) {
  const StandardFloatMode float_mode;
  const cpu::Machine machine = cpu::describe_machine(isa);
  LoweredProgram lowered = cpu::lower(fusion::fuse(std::exchange(graph, {}), options), machine);
  cpu::LoadedKernels loaded = cpu::load_kernels(lowered.kernels, machine);
  lowered.program.kernels = std::move(loaded.functions);
  lowered.program.code = std::move(loaded.code);
  lowered.program.constants = std::move(lowered.constants).pack();
  return Executable(std::move(lowered.program));
}

Executable optimize_and_generate(ir::Graph graph, const CompileOptions& options) {
  const StandardFloatMode float_mode;  // constants fold as kernels would compute them
  verify(graph);
  return generate(passes::optimize(std::move(graph), options.passes), options.target.isa(), options.passes);
}

class CpuExecutor final : public Executor {
 public:
  explicit CpuExecutor(Context context) : context_(std::move(context)) {}

  std::vector<Tensor> execute(std::span<const Tensor> inputs) override { return context_.run(inputs); }

 private:
  Context context_;
};

}  // namespace

Executable compile(const Graph& graph, const CompileOptions& options) {
  return optimize_and_generate(graph.ir(), options);
}

Executable compile(Graph&& graph, const CompileOptions& options) {
  ir::Graph nodes = Graph(std::move(graph)).ir();
  return optimize_and_generate(std::move(nodes), options);
}

void CpuCompiler::apply(Compilation& compilation) const {
  passes::check_names(passes);
  verify(compilation.graph);
  compilation.executor =
      std::make_unique<CpuExecutor>(generate(compilation.graph, isa, passes).make_context(context));
}

}  // namespace sinter
