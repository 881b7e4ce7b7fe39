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

}  // namespace sinter::onnx
