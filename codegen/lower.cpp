#include "sinter/codegen/lower.hpp"

#include <unordered_map>

#include "sinter/codegen/memory_plan.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter {
namespace {

// Where each input, output and intermediate tensor lies.
ir::ValueMap<BufferRef> place_tensors(const ir::Graph& graph, const MemoryPlan& memory) {
  ir::ValueMap<BufferRef> places(graph);
  for (const ir::Value value : graph.values()) {
    if (memory.slots[value]) places[value] = {BufferRef::Space::arena, *memory.slots[value]};
  }
  for (std::size_t i = 0; i < graph.inputs().size(); ++i)
    places[graph.inputs()[i]] = {BufferRef::Space::input, i};
  for (std::size_t i = 0; i < graph.state().size(); ++i)
    places[graph.state()[i]] = {BufferRef::Space::state, i};
  for (const ir::Output& update : graph.outputs(ir::Output::Role::update))
    places[update.value] = places[*graph.find_input(update.name)];
  const std::span<const ir::Output> results = graph.outputs(ir::Output::Role::result);
  for (std::size_t i = 0; i < results.size(); ++i) places[results[i].value] = {BufferRef::Space::output, i};
  return places;
}

std::vector<std::string> describe_nodes(const ir::Graph& graph, const fusion::Group& group) {
  std::vector<std::string> nodes;
  nodes.reserve(group.nodes.size());
  for (const ir::Value value : group.nodes) nodes.push_back(describe(graph[value]));
  return nodes;
}

}  // namespace

LoweredProgram lower(const fusion::Plan& plan, const Scheduler& scheduler) {
  MemoryPlan memory = plan_memory(plan, scheduler.works_in_place);
  const ir::ValueMap<BufferRef> places = place_tensors(plan.graph, memory);
  LoweredProgram lowered;
  Program& program = lowered.program;
  program.signature = plan.graph.signature();
  for (const ir::Value state : plan.graph.state())
    program.initial_state.push_back(*plan.graph[state].as<ir::Input>()->initial);
  program.slot_bytes = std::move(memory.slot_bytes);

  const std::vector<Dim> symbols = program.signature.symbols();
  std::unordered_map<std::string, std::size_t> numbers;  // by each kernel's whole text, which omits nothing
  for (const fusion::Group& group : plan.groups) {
    for (auto& [kernel, bindings, step] : scheduler.schedule(group, symbols)) {
      if (step.tasks == 0) continue;
      const auto [entry, added] = numbers.try_emplace(to_string(kernel), lowered.kernels.size());
      if (added) {
        lowered.kernels.push_back(std::move(kernel));
        lowered.nodes.push_back(describe_nodes(plan.graph, group));
      }
      step.kernel = entry->second;
      for (const kernel::Binding& binding : bindings) {
        const auto* constant = plan.graph[binding.value].as<ir::Constant>();
        step.buffers.push_back(constant != nullptr ? lowered.constants.place(binding, constant->value)
                                                   : places[binding.value]);
      }
      program.steps.push_back(std::move(step));
    }
  }
  return lowered;
}

std::string describe_kernel(const LoweredProgram& lowered, std::size_t number) {
  const std::vector<Step>& steps = lowered.program.steps;
  const auto first = std::ranges::find(steps, number, &Step::kernel);
  return fmt::format("kernel {}: {}, from {}; launches: {}", number, first->name, quote(first->origin),
                     std::ranges::count(steps, number, &Step::kernel));
}

}  // namespace sinter
