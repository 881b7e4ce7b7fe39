#include "sinter/graph/ir/size_sources.hpp"

namespace sinter::ir {
namespace {

struct SymbolCollector {
  std::vector<Dim>& symbols;

  void operator()(const Dim* dim) const { std::ranges::move(dim->symbols(), std::back_inserter(symbols)); }
  void operator()(const Shape* shape) const {
    for (const Dim& dim : *shape) (*this)(&dim);
  }
  void operator()(const TensorType* type) const { (*this)(&type->shape); }
  void operator()(const void*) const {}
};

}  // namespace

std::vector<Dim> mentioned_symbols(const Node& node) {
  std::vector<Dim> symbols;
  const SymbolCollector collect{symbols};
  collect(&node.type);
  Op op = node.op;
  for (const Attribute& attribute : attributes_of(op)) std::visit(collect, attribute.field);
  return symbols;
}

SizeSources::SizeSources(const Graph& graph) {
  for (const Value value : graph.values()) add(value, graph[value]);
}

void SizeSources::add(Value value, const Node& node) {
  if (const auto* truncate = node.as<Truncate>()) sources_.emplace(*truncate->size.symbol_name(), value);
}

std::vector<Value> SizeSources::of(const Node& node) const {
  if (sources_.empty()) return {};
  std::vector<Dim> symbols = mentioned_symbols(node);
  if (const auto* truncate = node.as<Truncate>()) std::erase(symbols, truncate->size);
  return of(symbols);
}

std::vector<Value> SizeSources::of(const Dim& dim) const {
  return sources_.empty() ? std::vector<Value>() : of(dim.symbols());
}

std::vector<Value> SizeSources::of(std::span<const Dim> symbols) const {
  std::vector<Value> values;
  for (const Dim& symbol : symbols) {
    const auto found = sources_.find(*symbol.symbol_name());
    if (found != sources_.end()) values.push_back(found->second);
  }
  return values;
}

}  // namespace sinter::ir
