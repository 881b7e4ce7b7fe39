#include "sinter/codegen/inspect/kernels.hpp"

#include <unordered_set>

#include "sinter/codegen/cpu/jit.hpp"
#include "sinter/codegen/cuda/module.hpp"
#include "sinter/codegen/cuda/prelude/prelude.hpp"
#include "sinter/codegen/inspect/history.hpp"
#include "sinter/codegen/inspect/traffic.hpp"
#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/memory.hpp"
#include "sinter/runtime/cuda/gpu.hpp"
#include "sinter/runtime/runner.hpp"

namespace sinter::inspection {
namespace {

// A kernel cites what it computes. It leaves out the origins that were only ever a constant's, and those of
// its views where another node does that origin's work.
class KernelOrigins {
 public:
  explicit KernelOrigins(const Inspection& inspection) : nodes_(inspection.passes.back().nodes) {
    for (const Node& node : inspection.passes.front().nodes) {
      if (is_source(node)) of_sources_.insert(node.origins.begin(), node.origins.end());
    }
    for (const Node& node : inspection.passes.front().nodes) {
      if (is_source(node)) continue;
      for (const std::string& origin : node.origins) of_sources_.erase(origin);
    }
    for (const Node& node : inspection.passes.back().nodes) {
      if (!is_view(node) && !is_source(node)) of_work_.insert(node.origins.begin(), node.origins.end());
    }
  }

  std::vector<std::string> of(const Inspection::Kernel& kernel) const {
    const std::vector<std::string>& own = nodes_[kernel.main].origins;
    std::vector<std::string> origins(own.begin(), own.begin() + (own.empty() ? 0 : 1));
    for (const Id id : kernel.nodes) {
      const Node& node = nodes_[id];
      std::ranges::copy_if(node.origins, std::back_inserter(origins), [&](const std::string& origin) {
        return !of_sources_.contains(origin) && !(is_view(node) && of_work_.contains(origin));
      });
    }
    drop_repeats(origins);
    return origins;
  }

 private:
  NodeIndex nodes_;
  std::unordered_set<std::string_view> of_sources_;
  std::unordered_set<std::string_view> of_work_;
};

Inspection::Kernel describe_group(const fusion::Plan& plan, std::size_t number) {
  const ir::Graph& graph = plan.graph;
  const fusion::Group& group = plan.groups[number];
  Inspection::Kernel kernel{.family = std::string(to_string(group.family)),
                            .space = to_string(group.space),
                            .group = number,
                            .main = graph[main_node(plan, group)].id};
  for (const ir::Value value : group.nodes) kernel.nodes.push_back(graph[value].id);
  for (const fusion::Read& read : group.reads) {
    const Id id = graph[read.source].id;
    if (group.find(read.source) == nullptr && std::ranges::count(kernel.reads, id) == 0)
      kernel.reads.push_back(id);
  }
  for (const fusion::Member& member : group.members) {
    if (member.stored) kernel.writes.push_back(graph[member.value].id);
  }
  return kernel;
}

void add_decisions(Inspection& inspection, const fusion::Plan& plan, const fusion::Decisions& decisions) {
  ir::ValueMap<const fusion::Group*> homes(plan.graph);
  for (const fusion::Group& group : plan.groups) {
    for (const fusion::Member& member : group.members) homes[member.value] = &group;
  }
  std::set<std::pair<ir::Value, ir::Value>> seen;
  for (const auto& [earlier, later, reason] : decisions.refusals) {
    if (homes[earlier] != homes[later] && seen.emplace(earlier, later).second)
      inspection.decisions.push_back({plan.graph[earlier].id, plan.graph[later].id, reason});
  }
  for (const auto& [value, reason] : decisions.roots) inspection.roots.emplace(plan.graph[value].id, reason);
}

// Laid out as a Context does. A stop for the host counts as the launch that follows it.
Inspection::Arena describe_arena(const fusion::Plan& plan, const LoweredProgram& lowered,
                                 const SizeLimits& sizes, std::int64_t alignment) {
  Inspection::Arena arena;
  if (lowered.groups.empty()) return arena;
  std::vector<std::int64_t> offsets;
  for (const std::vector<Dim>& tenants : lowered.program.slot_bytes) {
    std::int64_t largest = 0;
    for (const Dim& bytes : tenants) largest = std::max(largest, sizes.of(bytes));
    offsets.push_back(arena.bytes);
    arena.bytes = checked_add(arena.bytes, checked_round_up(largest, alignment));
  }
  ir::ValueMap<std::size_t> buffers(plan.graph);
  for (std::size_t number = 0; number < plan.groups.size(); ++number) {
    const auto launches = std::ranges::equal_range(lowered.groups, number);
    const std::size_t first =
        std::min<std::size_t>(launches.begin() - lowered.groups.begin(), lowered.groups.size() - 1);
    const std::size_t last = first + (launches.empty() ? 0 : launches.size() - 1);
    for (const fusion::Member& member : plan.groups[number].members) {
      const std::optional<std::size_t>& slot = lowered.slots[member.value];
      if (!slot) continue;
      const ir::Node& node = plan.graph[member.value];
      buffers[member.value] = arena.buffers.size();
      arena.buffers.push_back({node.id, offsets[*slot], sizes.of(byte_count(node.type)), first, last});
    }
    for (const fusion::Read& read : plan.groups[number].reads) {
      if (lowered.slots[read.source]) arena.buffers[buffers[read.source]].last = last;
    }
  }
  return arena;
}

std::int64_t weight_bytes(const ir::Graph& graph) {
  std::int64_t bytes = 0;
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    if (node.is_state() || (node.is<ir::Constant>() && !fusion::is_literal(node)))
      bytes += byte_count(node.type).value();
  }
  return bytes;
}

}  // namespace

void add_kernels(Inspection& inspection, const fusion::Plan& plan, const fusion::Decisions& decisions,
                 const LoweredProgram& lowered, const Target& target) {
  Bindings bindings;
  for (const auto& [name, size] : inspection.sizes) bindings.set(name, size);
  const SizeLimits sizes(lowered.program.signature, bindings);
  const KernelOrigins origins(inspection);
  for (const Step& step : lowered.program.steps) {
    Inspection::Kernel kernel = describe_group(plan, lowered.groups[inspection.kernels.size()]);
    kernel.name = step.name;
    kernel.origins = origins.of(kernel);
    kernel.flops = static_cast<double>(sizes.of(step.flops));
    kernel.code = step.kernel;
    // Of a group's launches on a GPU, those that these sizes do not select move nothing, and the rest share.
    const auto peers = std::ranges::equal_range(lowered.groups, kernel.group);
    const auto running = std::ranges::count_if(
        std::span(lowered.program.steps).subspan(peers.begin() - lowered.groups.begin(), peers.size()),
        [&](const Step& peer) { return sizes.of(peer.tasks) > 0; });
    if (sizes.of(step.tasks) > 0)
      kernel.bytes = bytes_moved(plan, plan.groups[kernel.group], sizes) / static_cast<double>(running);
    inspection.kernels.push_back(std::move(kernel));
  }
  add_decisions(inspection, plan, decisions);
  inspection.weight_bytes = weight_bytes(plan.graph);
  inspection.arena =
      describe_arena(plan, lowered, sizes, target.cuda_options() ? cuda::device_alignment : memory_alignment);
}

void add_code(Inspection& inspection, const LoweredProgram& lowered, const Target& target) {
  for (std::size_t number = 0; number < lowered.kernels.size(); ++number) {
    const kernel::Kernel& kernel = lowered.kernels[number];
    Inspection::Code& code = inspection.code.emplace_back(Inspection::Code{.kernel_ir = to_string(kernel)});
    if (target.cuda_options()) {
      code.cuda =
          cuda::program_source(lowered, number).substr(std::string_view(cuda::prelude_source).size() + 1);
      continue;
    }
    const cpu::Machine machine = cpu::describe_machine(target.isa());
    try {
      code.llvm = cpu::llvm_listing(kernel, number, machine);
      code.assembly = cpu::assembly_listing(kernel, number, machine);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;  // a build without LLVM has only kernel IR to show
    }
  }
}

}  // namespace sinter::inspection
