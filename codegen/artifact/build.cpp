#include "sinter/codegen/artifact/build.hpp"

#include "sinter/codegen/artifact/stored_graph.hpp"
#include "sinter/codegen/cpu/image.hpp"
#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cuda/module.hpp"
#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/heap_trimmer.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/runtime/artifact/load.hpp"
#include "sinter/runtime/artifact/program_encoding.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter::artifact {
namespace {

constexpr std::string_view host_processor = "the host that compiled it";

std::string processor_name(const Target& target, cpu::Portability portability) {
  if (target.cuda_options()) return fmt::format("sm_{}", target.cuda_options()->architecture);
  return std::string(portability == cpu::Portability::host ? host_processor : cpu::level_name(target.isa()));
}

// One target's share of the work.
struct Job {
  Target target;
  Variant variant;
  LoweredProgram lowered;
};

std::vector<Job> plan_jobs(std::span<const Target> targets, cpu::Portability portability) {
  std::vector<Job> jobs;
  for (const Target& asked : targets) {
    if (asked.cuda_options().has_value() != targets.front().cuda_options().has_value())
      fail(ErrorCode::invalid_argument, "an artifact is for CPUs or for GPUs, not both");
    const Target target = resolve(asked);
    if (!target.cuda_options() && portability == cpu::Portability::level &&
        (target.isa() == Isa::neon) != cpu::host_runs(Isa::neon)) {
      fail(ErrorCode::unsupported, "code for {} must be compiled on a processor of that kind",
           cpu::level_name(target.isa()));
    }
    Variant variant{.processor = processor_name(target, portability),
                    .tf32 = target.cuda_options() && target.cuda_options()->tf32};
    if (std::ranges::none_of(jobs,
                             [&](const Job& job) { return job.variant.processor == variant.processor; }))
      jobs.push_back({target, std::move(variant), {}});
  }
  return jobs;
}

void generate(Job& job, cpu::Portability portability) {
  auto& [target, variant, lowered] = job;
  Program& program = lowered.program;
  if (target.cuda_options()) {
    program.cuda = cuda::build_module(lowered, *target.cuda_options());
    for (std::string& image : program.cuda->images) variant.images.emplace_back(std::move(image));
  } else {
    cpu::Image image = cpu::link_image(
        cpu::compile_objects(lowered.kernels, cpu::describe_machine(target.isa(), portability), portability));
    variant.images.emplace_back(std::move(image.bytes));
    variant.entries = std::move(image.entries);
  }
  variant.program = SharedBytes(encode_program(program));
  for (const Tensor& state : program.initial_state) variant.initial_state.push_back(store_tensor(state));
  for (const Tensor& constant : std::move(lowered.constants).pack()) variant.constants.emplace_back(constant);
}

}  // namespace

const ir::Node* find_host_call(const ir::Graph& graph) {
  for (const ir::Value value : graph.values()) {
    if (graph[value].is<ir::HostCall>()) return &graph[value];
  }
  return nullptr;
}

Contents build(Snapshot source, std::span<const Target> targets, const PassOptions& options,
               cpu::Portability portability) {
  const HeapTrimmer trimmer;
  const StandardFloatMode float_mode;
  std::vector<Job> jobs = plan_jobs(targets, portability);
  Contents contents;
  GraphRecorder recorder(source.graph, contents);
  {
    // The graph is gone before the weights are packed, so that each is held only once.
    const fusion::Plan plan = fusion::fuse(std::exchange(source.graph, {}), options);
    for (Job& job : jobs) {
      job.lowered = job.target.cuda_options()
                        ? lower_for(plan, job.target)
                        : cpu::lower(plan, cpu::describe_machine(job.target.isa(), portability));
    }
  }
  recorder.before_packing(jobs.front().lowered.constants);
  for (Job& job : jobs) {
    job.lowered.program.folded_state = source.folded;
    generate(job, portability);
    contents.variants.push_back(std::move(job.variant));
  }
  recorder.after_packing(contents.variants.front().constants.front());
  return contents;
}

Program load_built(const Contents& contents, const Target& target, std::vector<FoldedState> folded) {
  const std::optional<CudaOptions>& cuda = target.cuda_options();
  const Variant& first = contents.variants.front();
  // A CPU's level may be above the host's. A GPU's code is checked when it goes onto the device.
  const bool needs_check = !cuda && first.processor != host_processor;
  Program program = load_variant(needs_check ? choose_variant(contents, 0) : first, cuda ? cuda->device : 0);
  program.folded_state = std::move(folded);
  return program;
}

Executable generate_savable(Snapshot source, const CompileOptions& options) {
  std::vector<FoldedState> folded = source.folded;
  const auto contents = std::make_shared<const Contents>(
      build(std::move(source), std::span(&options.target, 1), options.passes, cpu::Portability::level));
  try {
    Program program = load_built(*contents, options.target, std::move(folded));
    program.artifact = contents;
    return Executable(std::move(program));
  } catch (const Error& error) {
    fail(error.code(), "cannot load the savable executable: {}", error.what());
  }
}

}  // namespace sinter::artifact
