// The graph is copied in order, and each request is answered from the copy. So a sweep over a gradient meets
// only ordinary nodes, and gradients of any order need nothing more.
#include "sinter/graph/gradient/differentiate.hpp"

#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/gradient/rules/rules.hpp"
#include "sinter/graph/gradient/sweep.hpp"
#include "sinter/graph/ir/copier.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::gradient {
namespace {

using ir::Value;

constexpr std::string_view origin_prefix = "gradient of ";

class Expansion {
 public:
  explicit Expansion(const ir::Graph& graph)
      : source_(graph),
        differentiated_(differentiated_nodes(graph)),
        observed_(graph),
        copies_(graph, target_.graph()) {
    for (const Value value : observed_values(graph)) observed_[value] = true;
    target_.graph() = start_copy(graph);
  }

  ir::Graph run() && {
    for (const Value value : source_.values()) {
      copies_[value] = expand(value);
      if (observed_[value]) target_.observe(copies_[value]);
    }
    copies_.copy_outputs(source_.outputs());
    return std::move(target_.graph());
  }

 private:
  Value expand(Value value) {
    ir::Node node = copies_.translate(value);
    ir::Builder build(target_.graph(), node.origins);
    if (node.is<ir::Backward>()) {
      sweeps_.emplace(value, Sweep(target_, node.input(0), node.input(1)));
      return build.constant(Tensor(DType::boolean, {}));
    }
    if (node.is<ir::ReplaceGradient>()) {
      auto entry = sweeps_.extract(sweep_of(value));
      entry.mapped().replace(node.input(1), node.input(2));
      entry.key() = value;
      sweeps_.insert(std::move(entry));
      return node.input(0);
    }
    if (node.is<ir::Gradient>()) {  // a node of its own, since its gradient may be asked for in turn
      node.operands = {sweep_of(value)->second.gradient(node.input(1))};
      node.op = ir::Reshape{node.type.shape};
    } else if (is_composite(node.op) && differentiated_[value] && !has_rule(node.op)) {
      node.operands = {build.broadcast(decompose(node.op, build, node.operands), node.type.shape)};
      node.op = ir::Reshape{node.type.shape};
    }
    return target_.graph().add(std::move(node));
  }

  // A sweep changes as it goes, so it is kept under the last node that names it.
  std::map<Value, Sweep>::iterator sweep_of(Value request) {
    const auto found = sweeps_.find(source_[request].input(0));
    if (found == sweeps_.end()) {
      fail(ErrorCode::invalid_argument,
           "{}: its first operand must be a backward, or the latest replace_gradient of one",
           describe(source_[request]));
    }
    return found;
  }

  const ir::Graph& source_;
  ir::ValueMap<bool> differentiated_;
  ir::ValueMap<bool> observed_;
  Tape target_;
  ir::Copier copies_;
  std::map<Value, Sweep> sweeps_;
};

// Once every sweep is done, the nodes that steered them are just their values.
ir::Graph drop_steering(const ir::Graph& graph) {
  ir::Graph result = prune(transform(graph, [](ir::Graph& target, ir::Node node) {
    const bool is_identity = node.is<ir::Reshape>() && node.type == target.type(node.input(0));
    if (!is_identity && !node.is<ir::Detach>() && !node.is<ir::CustomGradient>())
      return target.add(std::move(node));
    const Value value = node.is<ir::CustomGradient>() ? upstream_node(target, node).input(0) : node.input(0);
    if (target[value].name.empty()) target.set_name(value, node.name);
    return value;
  }));
  for (const Value value : result.values()) {
    if (!result[value].is<ir::Upstream>()) continue;
    fail(ErrorCode::invalid_argument,
         "{}: the gradient that a custom backward is given can be used only for the gradients that it "
         "returns. Use a hook to see it",
         describe(result[value]));
  }
  return result;
}

}  // namespace

bool has_requests(const ir::Graph& graph) {
  return std::ranges::any_of(graph.values(), [&](Value value) { return is_request(graph[value].op); });
}

ir::Graph differentiate(const ir::Graph& graph) {
  if (!has_requests(graph)) return graph;
  const ir::Graph live = prune(graph);
  return drop_steering(Expansion(live).run());
}

std::string gradient_origin(const ir::Node& node) { return std::string(origin_prefix) + describe(node); }

bool is_gradient(const ir::Node& node) {
  return !node.origins.empty() && node.origins.front().starts_with(origin_prefix);
}

}  // namespace sinter::gradient
