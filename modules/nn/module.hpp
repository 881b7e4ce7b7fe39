// Modules: pieces of a network that own parameters and other modules, and add their ops to a graph when
// called.
#pragma once

#include "sinter/modules/nn/tensors.hpp"
#include "sinter/modules/state_dict.hpp"

namespace sinter::nn {

struct ModuleRecord;

// What all modules have, whatever they take and return. Like a tensor, a module is a cheap handle: its copies
// share their parameters, parts, hooks and mode. To write one, derive from Module or ModuleOf.
class ModuleBase {
 public:
  // A move copies, so that no handle is ever empty.
  ModuleBase(const ModuleBase&) = default;
  ModuleBase& operator=(const ModuleBase&) = default;
  virtual ~ModuleBase() = default;

  // Its own parameters and then those of its parts, in PyTorch's order. A tied one comes once.
  Tensors parameters() const;
  // The same under paths such as `encoder.0.weight`.
  StateDict named_parameters() const;
  // Those of them that are not frozen.
  StateDict trainable_parameters() const;
  // What a checkpoint holds: the parameters and buffers, a tied one under each of its paths.
  StateDict state_dict() const;
  // The part at a path such as `encoder.0`. Throws if there is none.
  ModuleBase part(std::string_view path) const;

  // Keeps its parameters out of the `backward` calls and optimisers that follow.
  void freeze() const;
  void unfreeze() const;
  // The mode, here and in every part, of the calls that follow. It starts as training.
  void train(bool training = true) const;
  void eval() const { train(false); }
  bool training() const;

  // A table of its parts and their parameter counts, with the outputs and FLOPs of its latest call.
  std::string summary() const;

  // Hooks run in the order of their registration, and may assign to the elements of the list that they are
  // given to change. These two run in each call that follows.
  HookHandle register_forward_pre_hook(std::function<void(Tensors& inputs)> hook) const;
  HookHandle register_forward_hook(std::function<void(const Tensors& inputs, Tensors& outputs)> hook) const;
  // These two run whenever a gradient is built through a call that follows. They see the gradients of the
  // float tensors among its outputs and inputs.
  HookHandle register_full_backward_pre_hook(std::function<void(Tensors& output_gradients)> hook) const;
  HookHandle register_full_backward_hook(
      std::function<void(Tensors& input_gradients, const Tensors& output_gradients)> hook) const;

 protected:
  // Marks Sinter's own layers, whose nodes and errors cite the line that calls them.
  struct Builtin {
    std::string kind;
    bool has_mode = false;  // whether training and evaluation differ
  };

  ModuleBase();
  explicit ModuleBase(Builtin builtin);

  // Makes `module` a part of this one, and returns it.
  template <std::derived_from<ModuleBase> Part>
  Part add(const std::string& name, Part module) {
    adopt(name, module, {});
    return module;
  }
  // New state that is trained, and new state that is only saved.
  GraphTensor parameter(Graph& graph, const std::string& name, Tensor initial,
                        Location location = Location::current());
  GraphTensor buffer(Graph& graph, const std::string& name, Tensor initial,
                     Location location = Location::current());
  // Lists a parameter that exists already, which ties the two.
  GraphTensor parameter(const std::string& name, const GraphTensor& shared,
                        Location location = Location::current());

 private:
  friend struct ModuleRecord;
  template <typename Signature>
  friend class ModuleOf;

  explicit ModuleBase(std::shared_ptr<ModuleRecord> record) : record_(std::move(record)) {}
  void adopt(const std::string& name, const ModuleBase& module,
             std::function<GraphTensor(const GraphTensor&)> step);
  // Calls `forward` between the hooks.
  Tensors run(Tensors inputs, const std::function<Tensors(const Tensors&)>& forward, Location location) const;

  std::shared_ptr<ModuleRecord> record_;
};

// A module with any inputs and result, such as `ModuleOf<GraphTensor(GraphTensor, GraphTensor)>`. Its hooks
// see the tensors that `for_each_tensor` finds in them.
template <typename Signature>
class ModuleOf;

template <typename Result, typename... Inputs>
class ModuleOf<Result(Inputs...)> : public ModuleBase {
 public:
  Result operator()(const Inputs&... inputs, Location location = Location::current()) const {
    std::tuple<std::remove_cvref_t<Inputs>...> arguments(inputs...);
    std::optional<Result> result;
    const auto call = [&](const Tensors& hooked) {
      replace_tensors(arguments, hooked);
      result.emplace(std::apply([this](const auto&... each) { return this->forward(each...); }, arguments));
      return collect_tensors(*result);
    };
    const Tensors outputs = run(collect_tensors(arguments), call, location);
    replace_tensors(*result, outputs);
    return *std::move(result);
  }

 protected:
  ModuleOf() = default;
  explicit ModuleOf(Builtin builtin) : ModuleBase(std::move(builtin)) {}

  virtual Result forward(const Inputs&... inputs) const = 0;
};

// A module from one tensor to another.
using Module = ModuleOf<GraphTensor(GraphTensor)>;

}  // namespace sinter::nn
