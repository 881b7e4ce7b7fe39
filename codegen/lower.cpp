#include "sinter/codegen/lower.hpp"

#include <unordered_map>

#include "sinter/codegen/alike_groups.hpp"
#include "sinter/codegen/memory_plan.hpp"
#include "sinter/codegen/parallel.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/printable.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/passes/fuse/host.hpp"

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

using Placer = std::function<BufferRef(const kernel::Binding&)>;

HostStep host_step(const ir::Graph& graph, ir::Value value, const Program& program, const Placer& place) {
  const ir::Node& node = graph[value];
  HostStep step{.position = program.steps.size(), .node = describe(node)};
  const auto pass = [&](ir::Value tensor) {
    step.buffers.push_back(place({tensor}));
    step.types.push_back(graph.type(tensor));
  };
  std::ranges::for_each(fusion::read_by_host(node), pass);
  if (const auto* call = node.as<ir::HostCall>()) {
    step.function = call->function;
    pass(value);
  } else {
    const std::vector<FoundSize>& sizes = program.signature.found_sizes;
    step.found_size =
        std::ranges::find(sizes, node.as<ir::Truncate>()->size, &FoundSize::symbol) - sizes.begin();
  }
  return step;
}

struct Scheduled {
  kernel::LoweredGroup lowered;
  std::string text;  // of its kernel
};

// The launches of each of some groups in turn. They are made a batch at a time, side by side.
class ScheduledGroups {
 public:
  ScheduledGroups(std::span<const fusion::Group* const> groups, const Scheduler& scheduler,
                  std::span<const Dim> symbols)
      : rest_(groups), scheduler_(scheduler), symbols_(symbols) {}

  std::vector<Scheduled> next() {
    if (taken_ == batch_.size()) schedule_batch();
    return std::move(batch_[taken_++]);
  }

 private:
  // Many kernels turn out to repeat an earlier one, so holding them all at once would waste memory.
  static constexpr std::size_t batch_size = 16;

  void schedule_batch() {
    batch_.assign(std::min(rest_.size(), batch_size), {});
    for_each_in_parallel(batch_.size(), [&](std::size_t i) {
      for (kernel::LoweredGroup& lowered : scheduler_.schedule(*rest_[i], symbols_)) {
        std::string text = to_string(lowered.kernel);
        batch_[i].push_back({std::move(lowered), std::move(text)});
      }
    });
    rest_ = rest_.subspan(batch_.size());
    taken_ = 0;
  }

  std::span<const fusion::Group* const> rest_;
  const Scheduler& scheduler_;
  std::span<const Dim> symbols_;
  std::vector<std::vector<Scheduled>> batch_;
  std::size_t taken_ = 0;
};

// A step that has its kernel, but not yet its buffers.
struct Launch {
  Step step;
  std::vector<kernel::Binding> bindings;
};

// The launches of each group that is an original. Their kernels are added to `lowered`.
std::vector<std::vector<Launch>> schedule_originals(const fusion::Plan& plan, const Scheduler& scheduler,
                                                    std::span<const Likeness> likenesses,
                                                    LoweredProgram& lowered) {
  std::vector<const fusion::Group*> originals;
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    if (likenesses[i].original == i && plan.groups[i].family != fusion::Family::host)
      originals.push_back(&plan.groups[i]);
  }
  const std::vector<Dim> symbols = all_symbols(lowered.program.signature);
  ScheduledGroups scheduled(originals, scheduler, symbols);
  std::unordered_map<std::string, std::size_t> numbers;  // by each kernel's whole text, which omits nothing
  std::vector<std::vector<Launch>> launches(plan.groups.size());
  for (const fusion::Group* group : originals) {
    for (Scheduled& launch : scheduled.next()) {
      auto& [kernel, bindings, step] = launch.lowered;
      if (step.tasks == 0) continue;
      const auto [entry, added] = numbers.try_emplace(std::move(launch.text), lowered.kernels.size());
      if (added) {
        lowered.kernels.push_back(std::move(kernel));
        lowered.nodes.push_back(describe_nodes(plan.graph, *group));
      }
      step.kernel = entry->second;
      launches[group - plan.groups.data()].push_back({std::move(step), std::move(bindings)});
    }
  }
  return launches;
}

ir::Value counterpart(ir::Value value, const Likeness& original, const Likeness& copy) {
  if (&copy == &original) return value;
  return copy.values.at(std::ranges::find(original.values, value) - original.values.begin());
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
  lowered.slots = std::move(memory.slots);

  const Placer place = [&](const kernel::Binding& binding) {
    const auto* constant = plan.graph[binding.value].as<ir::Constant>();
    return constant != nullptr ? lowered.constants.place(binding, constant->value) : places[binding.value];
  };
  const std::vector<Likeness> likenesses = find_alike_groups(plan);
  const std::vector<std::vector<Launch>> launches = schedule_originals(plan, scheduler, likenesses, lowered);
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    const fusion::Group& group = plan.groups[i];
    if (group.family == fusion::Family::host) {
      program.host_steps.push_back(host_step(plan.graph, group.members.front().value, program, place));
      continue;
    }
    const ir::Node& main = plan.graph[main_node(plan, group)];
    const std::size_t original = likenesses[i].original;
    for (const Launch& launch : launches[original]) {
      Step& step = program.steps.emplace_back(launch.step);
      step.origin = main.origins.empty() ? main.name : main.origins.front();
      for (kernel::Binding binding : launch.bindings) {
        binding.value = counterpart(binding.value, likenesses[original], likenesses[i]);
        step.buffers.push_back(place(binding));
      }
      lowered.groups.push_back(i);
    }
  }
  return lowered;
}

std::string describe_kernel(const LoweredProgram& lowered, std::size_t number) {
  const std::vector<Step>& steps = lowered.program.steps;
  std::vector<std::size_t> launches;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].kernel == number) launches.push_back(i);
  }
  const Step& first = steps[launches.front()];
  std::string text = fmt::format("kernel {}: {}, from {}", launches.front(), first.name, quote(first.origin));
  if (launches.size() > 1)
    text += fmt::format("; the same code is kernel {}", fmt::join(std::span(launches).subspan(1), ", "));
  return printable(text);
}

}  // namespace sinter
