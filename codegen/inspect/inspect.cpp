#include "sinter/codegen/inspect/inspect.hpp"

#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/inspect/history.hpp"
#include "sinter/codegen/inspect/kernels.hpp"
#include "sinter/codegen/inspect/sizes.hpp"
#include "sinter/codegen/inspect/source.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ir/verify.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/suggest.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace inspection {
namespace {

// What is shown when there need be no device to ask.
constexpr int default_architecture = 80;

std::vector<Inspection::Port> plain_ports(std::span<const Port> ports) {
  std::vector<Inspection::Port> plain;
  plain.reserve(ports.size());
  for (const Port& port : ports) plain.push_back({port.name, to_string(port.type)});
  return plain;
}

std::vector<Inspection::Port> state_of(const Signature& signature) {
  std::vector<Inspection::Port> plain;
  plain.reserve(signature.state.size());
  for (const StatePort& port : signature.state)
    plain.push_back({port.name, to_string(port.type), port.updated});
  std::ranges::stable_partition(plain, &Inspection::Port::updated);
  return plain;
}

Inspection::Sizes complete_sizes(const Signature& signature, const Inspection::Sizes& given) {
  const std::vector<Dim> symbols = signature.symbols();
  std::vector<std::string> names;
  names.reserve(symbols.size());
  for (const Dim& symbol : symbols) names.emplace_back(*symbol.symbol_name());
  Bindings bindings;
  for (const auto& [name, size] : given) {
    const auto known = std::ranges::find(names, name);
    if (known == names.end())
      fail(ErrorCode::invalid_argument, "there is no size '{}'.{}", name, did_you_mean(name, names));
    const Interval bounds = symbols[known - names.begin()].bounds();
    if (size < bounds.low || size > bounds.high)
      fail(ErrorCode::shape_mismatch, "size '{}' cannot be {}", name, size);
    bindings.set(name, size);
  }
  bindings = choose_sizes(signature, {}, std::move(bindings));
  Inspection::Sizes sizes;
  for (const std::string& name : names) sizes[name] = *bindings.find(name);
  return sizes;
}

std::string describe(const Target& target) {
  const std::optional<CudaOptions>& gpu = target.cuda_options();
  return gpu ? fmt::format("cuda sm_{}", gpu->architecture) : fmt::format("cpu {}", to_string(target.isa()));
}

}  // namespace

ir::Graph source_of(const Graph& graph, const CompileOptions& options) {
  return GraphState::of(graph).snapshot([&](const std::string&) { return options.fold_state; }).graph;
}

Target offline(const Target& target) {
  std::optional<CudaOptions> gpu = target.cuda_options();
  if (!gpu) return resolve(target);
  if (gpu->architecture == 0) gpu->architecture = default_architecture;
  return resolve(Target::cuda(*gpu));
}

Inspection inspect_source(ir::Graph source, const InspectOptions& options) {
  const StandardFloatMode float_mode;
  verify(source);
  const Signature signature = source.signature();
  Inspection result{.name = options.name,
                    .target = "reference",
                    .inputs = plain_ports(signature.inputs),
                    .outputs = plain_ports(signature.outputs),
                    .state = state_of(signature)};
  if (options.kernels) result.sizes = complete_sizes(signature, options.sizes);
  History history(source);
  PassOptions passes = options.compile.passes;
  passes.after_pass = [&](const PassReport& report, const ir::Graph& graph) {
    history.add(report, graph);
    if (options.compile.passes.after_pass) options.compile.passes.after_pass(report, graph);
  };
  source = passes::optimize(std::move(source), passes);
  if (!options.kernels) {
    result.passes = std::move(history).finish();
    return result;
  }

  const Target target = offline(options.compile.target);
  result.target = describe(target);
  fusion::Decisions decisions;
  const fusion::Plan plan = fusion::fuse(source, passes, &decisions);
  // Even turned off, it takes composites apart.
  if (const std::string name(fusion::pass_name); passes.disabled_passes.contains(name))
    history.add({.pass = name}, plan.graph);
  result.passes = std::move(history).finish();
  const LoweredProgram lowered = lower_for(plan, target);
  add_kernels(result, plan, decisions, lowered, target);
  if (options.generated_code) add_code(result, lowered, target);
  return result;
}

}  // namespace inspection

Inspection inspect(const Graph& graph, const InspectOptions& options) {
  Inspection result = inspection::inspect_source(inspection::source_of(graph, options.compile), options);
  result.state = inspection::state_of(graph.ir().signature());  // with what was folded
  const ir::ValueMap<bool> live = ir::live_nodes(graph.ir());
  for (const ir::Value value : graph.ir().values()) {
    if (!live[value]) result.unused.push_back(inspection::to_plain(graph.ir(), value));
  }
  return result;
}

}  // namespace sinter
