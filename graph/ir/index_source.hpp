// Tracing a bad index back to the caller.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::ir {

// What an index error says before it names a gather or a scatter: "input 'ids', in " if the indices are an
// input's own values, and otherwise nothing.
inline std::string index_source(const Graph& graph, const Node& node) {
  const Node* source = &graph[node.input(1)];
  while (is_view(source->op) || source->is<Cast>()) source = &graph[source->input(0)];
  return source->is<Input>() ? "input '" + source->name + "', in " : "";
}

}  // namespace sinter::ir
