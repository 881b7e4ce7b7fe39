// A module's tree of parts and tensors.
#include <cstdlib>

#include <cxxabi.h>

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/module_record.hpp"

namespace sinter::nn {
namespace {

// Without namespaces and template arguments.
std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(demangled ? demangled.get() : type.name())) {
    if (letter == '<' || letter == '>') {
      depth += letter == '<' ? 1 : -1;
    } else if (depth == 0) {
      name += letter;
    }
  }
  return name.substr(name.find_last_of(':') + 1);
}

// A name may hold dots, as `layers.0` does, so it is whole paths that must differ.
void check_name(ModuleRecord& record, const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.ends_with('.'))
    fail(ErrorCode::invalid_argument, "{}: '{}' cannot name a part or a tensor", record.kind(), name);
  const auto check = [&](const std::string& other) {
    if (!(name + '.').starts_with(other + '.') && !other.starts_with(name + '.')) return;
    fail(ErrorCode::invalid_argument, "{}: the name '{}' clashes with its '{}'", record.kind(), name, other);
  };
  for (const auto& [other, tensor] : record.parameters) check(other);
  for (const auto& [other, tensor] : record.buffers) check(other);
  for (const ModuleRecord::Part& part : record.parts) check(part.name);
}

// A module is made before its owner, so its state's name in the graph cannot be its path.
std::string state_name(const Graph& graph, const std::string& name) {
  for (std::size_t number = graph.ir().state().size();; ++number) {
    std::string numbered = fmt::format("{}_{}", name, number);
    if (!graph.ir().find_input(numbered) && !graph.state().contains(numbered)) return numbered;
  }
}

GraphTensor list(ModuleRecord& record, StateDict& tensors, const std::string& name, GraphTensor tensor) {
  record.needs_owner = true;
  return tensors.emplace_back(name, std::move(tensor)).second;
}

template <typename Hooks>
HookHandle register_in(const std::shared_ptr<ModuleRecord>& record, Hooks ModuleRecord::* hooks,
                       typename Hooks::mapped_type hook) {
  if (!hook) fail(ErrorCode::invalid_argument, "{}: the hook is empty", record->path());
  const int number = record->hooks_registered++;
  (*record.*hooks).emplace(number, std::move(hook));
  return HookHandle([owner = std::weak_ptr(record), hooks, number] {
    if (const std::shared_ptr<ModuleRecord> alive = owner.lock()) (*alive.*hooks).erase(number);
  });
}

}  // namespace

ModuleRecord& ModuleRecord::of(const ModuleBase& module) {
  if (typeid(module) != typeid(ModuleBase)) module.record_->type = &typeid(module);
  return *module.record_;
}

void ModuleRecord::add_step(ModuleBase& sequence, const ModuleBase& layer,
                            std::function<GraphTensor(const GraphTensor&)> step) {
  sequence.adopt(std::to_string(sequence.record_->parts.size()), layer, std::move(step));
}

std::string ModuleRecord::kind() const {
  if (!builtin_kind.empty()) return builtin_kind;
  return type == nullptr ? "Module" : class_name(*type);
}

std::string ModuleRecord::path() const {
  const std::shared_ptr<ModuleRecord> outer = owner.lock();
  return outer ? fmt::format("{}.{}", outer->path(), name) : kind();
}

void ModuleRecord::walk(const std::function<void(const std::string&, ModuleRecord&)>& visit,
                        const std::string& prefix) {
  visit(prefix, *this);
  for (const Part& part : parts) part.record->walk(visit, fmt::format("{}{}.", prefix, part.name));
}

StateDict ModuleRecord::named_parameters() {
  StateDict found;
  std::set<std::pair<const GraphState*, ir::Value>> seen;
  walk([&](const std::string& prefix, const ModuleRecord& record) {
    for (const auto& [own_name, tensor] : record.parameters) {
      const TensorCell& cell = GraphState::cell_of(tensor);
      if (seen.emplace(cell.state.get(), cell.source).second) found.emplace_back(prefix + own_name, tensor);
    }
  });
  return found;
}

ModuleBase::ModuleBase() : record_(std::make_shared<ModuleRecord>()) {}

ModuleBase::ModuleBase(Builtin builtin) : ModuleBase() {
  record_->builtin_kind = std::move(builtin.kind);
  record_->needs_owner = builtin.has_mode;
}

void ModuleBase::adopt(const std::string& name, const ModuleBase& module,
                       std::function<GraphTensor(const GraphTensor&)> step) {
  ModuleRecord& record = ModuleRecord::of(*this);
  ModuleRecord& part = ModuleRecord::of(module);
  check_name(record, name);
  part.walk([&](const std::string&, const ModuleRecord& inner) {
    if (&inner == &record) fail(ErrorCode::invalid_argument, "{} cannot be a part of itself", record.kind());
  });
  if (part.owner.expired()) {
    part.owner = record_;
    part.name = name;
  }
  record.needs_owner = record.needs_owner || part.needs_owner;
  record.parts.push_back({name, module.record_, std::move(step)});
}

GraphTensor ModuleBase::parameter(Graph& graph, const std::string& name, Tensor initial, Location location) {
  check_name(ModuleRecord::of(*this), name);
  return list(*record_, record_->parameters, name,
              graph.parameter(state_name(graph, name), std::move(initial), location));
}

GraphTensor ModuleBase::buffer(Graph& graph, const std::string& name, Tensor initial, Location location) {
  check_name(ModuleRecord::of(*this), name);
  return list(*record_, record_->buffers, name,
              graph.state(state_name(graph, name), std::move(initial), location));
}

GraphTensor ModuleBase::parameter(const std::string& name, const GraphTensor& shared, Location location) {
  check_name(ModuleRecord::of(*this), name);
  const TensorCell& cell = GraphState::cell_of(shared);
  if (!cell.state->graph[cell.source].is_state() || !is_float(shared.dtype()))
    reject(ErrorCode::invalid_argument, "parameter", "only a parameter can be tied", shared, location);
  return list(*record_, record_->parameters, name, shared);
}

Tensors ModuleBase::parameters() const {
  StateDict named = named_parameters();
  return collect_tensors(named);
}

StateDict ModuleBase::named_parameters() const { return record_->named_parameters(); }

StateDict ModuleBase::trainable_parameters() const {
  StateDict named = named_parameters();
  std::erase_if(named, [](const auto& entry) {
    const TensorCell& cell = GraphState::cell_of(entry.second);
    return !cell.state->leaves.contains(cell.source);
  });
  return named;
}

StateDict ModuleBase::state_dict() const {
  StateDict found;
  record_->walk([&](const std::string& prefix, const ModuleRecord& record) {
    for (const StateDict* tensors : {&record.parameters, &record.buffers}) {
      for (const auto& [name, tensor] : *tensors) found.emplace_back(prefix + name, tensor);
    }
  });
  return found;
}

ModuleBase ModuleBase::part(std::string_view path) const {
  std::shared_ptr<ModuleRecord> found;
  record_->walk([&](const std::string& prefix, const ModuleRecord& record) {
    for (const ModuleRecord::Part& each : record.parts) {
      if (prefix + each.name == path) found = each.record;
    }
  });
  if (!found) fail(ErrorCode::invalid_argument, "{} has no part '{}'", ModuleRecord::of(*this).path(), path);
  return ModuleBase(std::move(found));
}

void ModuleBase::freeze() const {
  for (const GraphTensor& tensor : parameters()) tensor.requires_grad(false);
}

void ModuleBase::unfreeze() const {
  for (const GraphTensor& tensor : parameters()) tensor.requires_grad(true);
}

void ModuleBase::train(bool training) const {
  record_->walk([&](const std::string&, ModuleRecord& record) { record.training = training; });
}

bool ModuleBase::training() const { return record_->training; }

HookHandle ModuleBase::register_forward_pre_hook(std::function<void(Tensors&)> hook) const {
  return register_in(record_, &ModuleRecord::forward_pre_hooks, std::move(hook));
}

HookHandle ModuleBase::register_forward_hook(std::function<void(const Tensors&, Tensors&)> hook) const {
  return register_in(record_, &ModuleRecord::forward_hooks, std::move(hook));
}

HookHandle ModuleBase::register_full_backward_pre_hook(std::function<void(Tensors&)> hook) const {
  return register_in(record_, &ModuleRecord::backward_pre_hooks, std::move(hook));
}

HookHandle ModuleBase::register_full_backward_hook(std::function<void(Tensors&, const Tensors&)> hook) const {
  return register_in(record_, &ModuleRecord::backward_hooks, std::move(hook));
}

}  // namespace sinter::nn
