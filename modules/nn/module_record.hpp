// What the copies of a module share.
#pragma once

#include <typeinfo>

#include "sinter/graph/graph_state.hpp"
#include "sinter/modules/nn/module.hpp"

namespace sinter::nn {

struct ModuleRecord {
  struct Part {
    std::string name;
    std::shared_ptr<ModuleRecord> record;
    std::function<GraphTensor(const GraphTensor&)> step;  // which calls it, in a Sequential
  };
  // One call, which added the nodes from `begin` to before `end`.
  struct Call {
    std::weak_ptr<GraphState> graph;
    std::size_t begin = 0;
    std::size_t end = 0;
    std::vector<TensorType> outputs;
  };
  // By their order of registration.
  template <typename... Arguments>
  using Hooks = std::map<int, std::function<void(Arguments...)>>;

  std::string builtin_kind;              // empty for a user's module
  const std::type_info* type = nullptr;  // unknown while only the base class has been constructed
  bool training = true;
  // Whether it would go untrained, unsaved or in the wrong mode if its user did not add it.
  bool needs_owner = false;

  StateDict parameters;
  StateDict buffers;
  std::vector<Part> parts;
  // The first that added it and still exists, and the name that this gave it.
  std::weak_ptr<ModuleRecord> owner;
  std::string name;

  int hooks_registered = 0;
  Hooks<Tensors&> forward_pre_hooks;
  Hooks<const Tensors&, Tensors&> forward_hooks;
  Hooks<Tensors&> backward_pre_hooks;
  Hooks<Tensors&, const Tensors&> backward_hooks;

  std::vector<Call> calls;

  // Also notes the module's type.
  static ModuleRecord& of(const ModuleBase& module);
  static void add_step(ModuleBase& sequence, const ModuleBase& layer,
                       std::function<GraphTensor(const GraphTensor&)> step);

  // Its class's name.
  std::string kind() const;
  // From the kind of its outermost owner: `Net.encoder.0`.
  std::string path() const;
  // Visits it and then each part's tree. A part's `prefix` is its path from here and a dot.
  void walk(const std::function<void(const std::string& prefix, ModuleRecord&)>& visit,
            const std::string& prefix = {});
  // Of its whole tree, each once.
  StateDict named_parameters();
};

}  // namespace sinter::nn
