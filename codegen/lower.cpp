#include "sinter/codegen/lower.hpp"

#include <unordered_map>

#include "sinter/codegen/memory_plan.hpp"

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
  for (std::size_t i = 0; i < graph.outputs().size(); ++i)
    places[graph.outputs()[i].value] = {BufferRef::Space::output, i};
  return places;
}

}  // namespace

LoweredProgram lower(const fusion::Plan& plan, const Scheduler& schedule) {
  MemoryPlan memory = plan_memory(plan);
  const ir::ValueMap<BufferRef> places = place_tensors(plan.graph, memory);
  LoweredProgram lowered;
  Program& program = lowered.program;
  program.signature = plan.graph.signature();
  program.slot_bytes = std::move(memory.slot_bytes);

  const std::vector<Dim> symbols = program.signature.symbols();
  std::unordered_map<std::string, std::size_t> numbers;  // by each kernel's whole text, which omits nothing
  for (const fusion::Group& group : plan.groups) {
    auto [kernel, bindings, step] = schedule(kernel::Frame(plan, group, symbols));
    if (step.tasks == 0) continue;
    const auto [entry, added] = numbers.try_emplace(to_string(kernel), lowered.kernels.size());
    if (added) lowered.kernels.push_back(std::move(kernel));
    step.kernel = entry->second;
    for (const kernel::Binding& binding : bindings) {
      const auto* constant = plan.graph[binding.value].as<ir::Constant>();
      step.buffers.push_back(constant != nullptr ? lowered.constants.place(binding, constant->value)
                                                 : places[binding.value]);
    }
    program.steps.push_back(std::move(step));
  }
  return lowered;
}

}  // namespace sinter
