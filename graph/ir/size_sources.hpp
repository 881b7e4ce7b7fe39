// The dependencies that are not edges: whatever mentions a found size needs the Truncate that defines it.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::ir {

// The symbols in a node's type and attributes. One may occur several times.
std::vector<Dim> mentioned_symbols(const Node& node);

class SizeSources {
 public:
  SizeSources() = default;
  explicit SizeSources(const Graph& graph);

  // Takes note of `node` if it is a Truncate.
  void add(Value value, const Node& node);

  // The Truncates that must come first. A Truncate is not among its own.
  std::vector<Value> of(const Node& node) const;
  std::vector<Value> of(const Dim& dim) const;

 private:
  std::vector<Value> of(std::span<const Dim> symbols) const;

  std::map<std::string, Value, std::less<>> sources_;
};

}  // namespace sinter::ir
