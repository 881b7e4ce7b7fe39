#include "sinter/modules/onnx/functions.hpp"

#include <set>

#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/call.hpp"

namespace sinter::onnx {
namespace {

struct Arguments {
  std::map<std::string_view, const proto::Attribute*> attributes;
  std::set<std::string_view> absent_inputs;
};

void bind_graph(proto::Graph& graph, const Arguments& arguments);

// A reference to an attribute that has neither a value nor a default leaves the node without it.
std::vector<proto::Attribute> bound_attributes(const proto::Node& node, const Arguments& arguments) {
  std::vector<proto::Attribute> bound;
  for (const proto::Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound.push_back(attribute);
      if (!attribute.graph) continue;
      auto graph = std::make_shared<proto::Graph>(*attribute.graph);
      bind_graph(*graph, arguments);
      bound.back().graph = std::move(graph);
    } else if (const auto given = arguments.attributes.find(attribute.reference);
               given != arguments.attributes.end()) {
      if (given->second->graph) refuse("the subgraph {} as an argument", quote(attribute.reference));
      bound.push_back(*given->second);
      bound.back().name = attribute.name;
    }
  }
  return bound;
}

void bind_graph(proto::Graph& graph, const Arguments& arguments) {
  const auto is_absent = [&](std::string_view name) { return arguments.absent_inputs.contains(name); };
  for (proto::Node& node : graph.nodes) {
    node.attributes = bound_attributes(node, arguments);
    std::ranges::replace_if(node.inputs, is_absent, std::string_view());
    std::erase_if(node.captures, is_absent);
  }
}

// Visits each function once. A count stops just above the limit, so no sum overflows.
class InlinedNodes {
 public:
  InlinedNodes(const proto::Model& model, const LoadOptions& options) : model_(model), options_(options) {}

  // `depth` is the number of calls around the graph. Its own nodes count only within one.
  std::size_t in_graph(const proto::Graph& graph, std::size_t depth) {
    std::size_t count = depth == 0 ? 0 : graph.nodes.size();
    for (const proto::Node& node : graph.nodes) {
      std::size_t largest_branch = 0;
      for (const proto::Attribute& attribute : node.attributes) {
        if (attribute.graph) largest_branch = std::max(largest_branch, in_graph(*attribute.graph, depth));
      }
      count += largest_branch + in_call(node, depth);
    }
    return std::min(count, most_inlined_nodes + 1);
  }

 private:
  std::size_t in_call(const proto::Node& node, std::size_t depth) {
    const proto::Function* function = find_function(model_, node);
    if (function == nullptr || depth == deepest_call || options_.operators.contains(operator_name(node)))
      return 0;
    const auto [entry, is_new] = counts_.emplace(function, 0);
    if (is_new) entry->second = in_graph(function->body, depth + 1) + 1;
    return entry->second;
  }

  const proto::Model& model_;
  const LoadOptions& options_;
  std::map<const proto::Function*, std::size_t> counts_;
};

}  // namespace

const proto::Function* find_function(const proto::Model& model, const proto::Node& node) {
  const auto found = model.functions.find({node.domain, node.op_type, node.overload});
  return found == model.functions.end() ? nullptr : &found->second;
}

proto::Graph bind_body(const proto::Function& function, const proto::Node& caller) {
  proto::Graph body = function.body;
  if (caller.inputs.size() > body.inputs.size() || caller.outputs.size() > body.outputs.size())
    reject("the function has only {} inputs and {} outputs", body.inputs.size(), body.outputs.size());
  Arguments arguments;
  for (const proto::Attribute& attribute : caller.attributes)
    arguments.attributes.emplace(attribute.name, &attribute);
  for (const proto::Attribute& attribute : function.defaults)
    arguments.attributes.emplace(attribute.name, &attribute);
  for (std::size_t i = 0; i < body.inputs.size(); ++i) {
    if (i >= caller.inputs.size() || caller.inputs[i].empty())
      arguments.absent_inputs.insert(body.inputs[i].name);
  }
  std::erase_if(body.inputs,
                [&](const proto::ValueInfo& input) { return arguments.absent_inputs.contains(input.name); });
  bind_graph(body, arguments);
  return body;
}

bool inlines_too_many_nodes(const proto::Model& model, const LoadOptions& options) {
  return InlinedNodes(model, options).in_graph(model.graph, 0) > most_inlined_nodes;
}

}  // namespace sinter::onnx
