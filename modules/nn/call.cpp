// One call of a module: what its nodes cite, and its hooks.
#include "sinter/graph/gradient/hooks.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/module_record.hpp"

namespace sinter::nn {
namespace {

// While one exists, the graph's new nodes and errors cite the module.
class Scope {
 public:
  enum class Code { forward, hook };

  Scope(const ModuleRecord& record, GraphState* graph, Location location, Code code)
      : record_(record), graph_(graph), location_(location), code_(code), outer_(innermost) {
    if (outer_ != nullptr && outer_->is_builtin()) location_ = outer_->location_;
    if (graph_ != nullptr) {
      outer_path_ = std::exchange(graph_->module_path, record.path());
      outer_origin_ = std::exchange(graph_->origin, {});
      if (is_builtin()) graph_->origin = graph_->place(location_);
    }
    innermost = this;
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    innermost = outer_;
    if (graph_ == nullptr) return;
    graph_->module_path = std::move(outer_path_);
    graph_->origin = std::move(outer_origin_);
  }

  // The module whose forward is running, if any.
  static const ModuleRecord* caller() {
    return innermost != nullptr && innermost->code_ == Code::forward ? &innermost->record_ : nullptr;
  }

 private:
  static inline thread_local const Scope* innermost = nullptr;

  bool is_builtin() const { return code_ == Code::forward && !record_.builtin_kind.empty(); }

  const ModuleRecord& record_;
  GraphState* graph_;
  Location location_;  // in the user's code
  Code code_;
  const Scope* outer_;
  std::string outer_path_;
  std::string outer_origin_;
};

// A hook may register and remove hooks, itself included. Each changes `changed`, which is among the
// arguments.
template <typename Hooks, typename... Arguments>
void run_hooks(const ModuleRecord& record, const Hooks& hooks, const Tensors& changed,
               Arguments&... arguments) {
  const std::size_t count = changed.size();
  for (const auto& [number, hook] : Hooks(hooks)) {
    if (hooks.contains(number)) hook(arguments...);
    if (changed.size() == count) continue;
    fail(ErrorCode::invalid_argument, "{}: a hook left {} tensors in the place of {}", record.path(),
         changed.size(), count);
  }
}

// Gives each float tensor a node of its own, whose gradient is that of this call alone, and returns those.
Tensors isolate(Tensors& tensors, Location location) {
  Tensors isolated;
  for (GraphTensor& tensor : tensors) {
    if (!is_float(tensor.dtype())) continue;
    tensor = identity(tensor, location);
    isolated.push_back(tensor);
  }
  return isolated;
}

// Each side is a witness of the other, so a gradient meets both: the outputs first, being the later nodes.
void hook_backward(const std::shared_ptr<ModuleRecord>& record, const Tensors& inputs, const Tensors& outputs,
                   Location location) {
  const auto arrived = std::make_shared<Tensors>();
  const auto at_inputs = [record, arrived](Tensors& gradients) {
    const Tensors output_gradients = std::exchange(*arrived, {});
    run_hooks(*record, record->backward_hooks, gradients, gradients, output_gradients);
  };
  const auto at_outputs = [record, arrived, at_inputs, has_inputs = !inputs.empty()](Tensors& gradients) {
    run_hooks(*record, record->backward_pre_hooks, gradients, gradients);
    *arrived = gradients;
    if (Tensors none; !has_inputs) at_inputs(none);
  };
  hook_gradients(outputs, inputs, at_outputs, location);
  if (!inputs.empty()) hook_gradients(inputs, outputs, at_inputs, location);
}

GraphState* graph_of(ModuleRecord& record, const Tensors& inputs) {
  if (!inputs.empty()) return &GraphState::of(inputs.front());
  const StateDict parameters = record.named_parameters();
  return parameters.empty() ? nullptr : &GraphState::of(parameters.front().second);
}

void check_owned(const ModuleRecord& record) {
  const ModuleRecord* caller = Scope::caller();
  if (caller == nullptr || caller == &record || !record.needs_owner || !record.owner.expired()) return;
  fail(ErrorCode::invalid_argument,
       "{} calls a {} that is no module's part, and so would not be trained, saved or set to its mode. Pass "
       "it "
       "through add(name, module)",
       caller->path(), record.kind());
}

}  // namespace

Tensors ModuleBase::run(Tensors inputs, const std::function<Tensors(const Tensors&)>& forward,
                        Location location) const {
  ModuleRecord& record = ModuleRecord::of(*this);
  check_owned(record);
  GraphState* const graph = graph_of(record, inputs);
  const std::size_t begin = graph == nullptr ? 0 : graph->graph.size();
  const bool hooks_gradients = !record.backward_pre_hooks.empty() || !record.backward_hooks.empty();

  Tensors float_inputs;
  {
    const Scope scope(record, graph, location, Scope::Code::hook);
    run_hooks(record, record.forward_pre_hooks, inputs, inputs);
    if (hooks_gradients) float_inputs = isolate(inputs, location);
  }
  Tensors outputs;
  {
    const Scope scope(record, graph, location, Scope::Code::forward);
    outputs = forward(inputs);
  }
  const Scope scope(record, graph, location, Scope::Code::hook);
  run_hooks(record, record.forward_hooks, outputs, std::as_const(inputs), outputs);
  if (hooks_gradients) {
    const Tensors float_outputs = isolate(outputs, location);
    if (!float_outputs.empty()) hook_backward(record_, float_inputs, float_outputs, location);
  }

  if (graph != nullptr) {
    std::erase_if(record.calls, [](const ModuleRecord::Call& call) { return call.graph.expired(); });
    record.calls.push_back({graph->weak_from_this(), begin, graph->graph.size()});
    for (const GraphTensor& output : outputs) record.calls.back().outputs.push_back(output.type());
  }
  return outputs;
}

}  // namespace sinter::nn
