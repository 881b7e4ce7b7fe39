#include "sinter/modules/onnx/node_order.hpp"

#include <unordered_map>
#include <unordered_set>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::onnx {
namespace {

// The node that defines each value; null if none of this graph does.
using Producers = std::unordered_map<std::string_view, const proto::Node*>;

Producers find_producers(const proto::Graph& graph) {
  Producers producers;
  const auto define = [&](std::string_view name, const proto::Node* node) {
    if (!producers.emplace(name, node).second)
      fail(ErrorCode::invalid_file, "the value {} is defined twice", quote(name));
  };
  for (const proto::Tensor& initializer : graph.initializers) define(initializer.name, nullptr);
  for (const std::string_view name : graph.sparse_initializers) define(name, nullptr);
  std::unordered_set<std::string_view> inputs;
  for (const proto::ValueInfo& input : graph.inputs) {
    const bool repeated = !inputs.insert(input.name).second;
    if (repeated || !producers.contains(input.name))
      define(input.name, nullptr);  // else it has an initializer
  }
  for (const proto::Node& node : graph.nodes) {
    for (const std::string_view name : node.outputs) {
      if (!name.empty()) define(name, &node);
    }
  }
  return producers;
}

void check_outputs(const proto::Graph& graph, const Producers& producers) {
  if (graph.outputs.empty()) fail(ErrorCode::invalid_file, "the model has no outputs");
  std::unordered_set<std::string_view> listed;
  for (const proto::ValueInfo& output : graph.outputs) {
    if (output.name.empty() || !producers.contains(output.name))
      fail(ErrorCode::invalid_file, "nothing defines the output {}", quote(output.name));
    if (!listed.insert(output.name).second)
      fail(ErrorCode::invalid_file, "the output {} is listed twice", quote(output.name));
  }
}

// Counts through the reader's inputs and then its captures.
const proto::Node* producer_of(const proto::Node& reader, std::size_t index, const Producers& producers) {
  const std::size_t inputs = reader.inputs.size();
  const std::string_view name = index < inputs ? reader.inputs[index] : reader.captures[index - inputs];
  if (name.empty()) return nullptr;
  const auto found = producers.find(name);
  if (found == producers.end())
    fail(ErrorCode::invalid_file, "node {} reads {}, which nothing defines", quote(label(reader)),
         quote(name));
  return found->second;
}

}  // namespace

// Depth first, on a stack of its own.
std::vector<const proto::Node*> order_nodes(const proto::Graph& graph,
                                            const std::vector<std::string_view>& outer) {
  Producers producers = find_producers(graph);
  for (const std::string_view name : outer) producers.emplace(name, nullptr);
  check_outputs(graph, producers);
  std::unordered_map<const proto::Node*, bool> placed;            // false while the node is on the stack
  std::vector<std::pair<const proto::Node*, std::size_t>> stack;  // with the next input to follow
  const auto visit = [&](const proto::Node* node) {
    const auto [entry, is_new] = placed.emplace(node, false);
    if (is_new) {
      stack.emplace_back(node, 0);
    } else if (!entry->second) {
      fail(ErrorCode::invalid_file, "the graph has a cycle through node {}", quote(label(*node)));
    }
  };
  std::vector<const proto::Node*> order;
  for (const proto::Node& root : graph.nodes) {
    visit(&root);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next == node->inputs.size() + node->captures.size()) {
        placed[node] = true;
        order.push_back(node);
        stack.pop_back();
      } else if (const proto::Node* producer = producer_of(*node, next++, producers)) {
        visit(producer);
      }
    }
  }
  return order;
}

}  // namespace sinter::onnx
