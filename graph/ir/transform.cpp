#include "sinter/graph/ir/transform.hpp"

#include "sinter/graph/ir/builder.hpp"
#include "sinter/graph/ir/copier.hpp"
#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"
#include "sinter/graph/types/suggest.hpp"

namespace sinter::ir {
namespace {

Graph copy_nodes(const Graph& graph, Graph target, const ValueMap<bool>& wanted,
                 std::span<const Output> roots, const NodeCopier& copy) {
  Copier copies(graph, target);
  for (const Value value : graph.values()) {
    if (wanted[value]) copies[value] = copy(target, copies.translate(value));
  }
  copies.copy_outputs(roots);
  return target;
}

ValueMap<bool> needed_by(const Graph& graph, std::span<const Output> roots,
                         std::span<const Requirement> requirements = {}) {
  ValueMap<bool> needed(graph);
  const SizeSources sources(graph);
  for (const Requirement& requirement : requirements) {
    for (const Dim* side : {&requirement.left, &requirement.right}) {
      for (const Value source : sources.of(*side)) needed[source] = true;
    }
  }
  for (const Output& root : roots) {
    needed[root.value] = true;
    if (root.role == Output::Role::update) needed[*graph.find_input(root.name)] = true;
  }
  for (std::size_t i = graph.size(); i-- > 0;) {
    const auto value = static_cast<Value>(i);
    if (!needed[value]) continue;
    for (const Value operand : graph[value].operands) needed[operand] = true;
    for (const Value source : sources.of(graph[value])) needed[source] = true;
  }
  return needed;
}

Value copy_unchanged(Graph& target, Node node) { return target.add(std::move(node)); }

class Narrowing {
 public:
  Narrowing(const Graph& graph, const SymbolBounds& bounds) {
    const std::vector<Dim> symbols = graph.signature().symbols();
    for (const auto& [name, wanted] : bounds) {
      const auto symbol = std::ranges::find(symbols, name, &Dim::symbol_name);
      if (symbol == symbols.end()) {
        std::vector<std::string> names;
        names.reserve(symbols.size());
        for (const Dim& known : symbols) names.emplace_back(*known.symbol_name());
        fail(ErrorCode::invalid_argument, "there is no size '{}'.{} The inputs' sizes are: {}", name,
             did_you_mean(name, names),
             symbols.empty() ? "all fixed" : fmt::format("{}", fmt::join(symbols, ", ")));
      }
      const Interval old = symbol->bounds();
      const Interval both{std::max(old.low, wanted.low), std::min(old.high, wanted.high)};
      if (both.low > both.high) {
        fail(ErrorCode::shape_mismatch, "size '{}' must lie in {}..{}, so it cannot lie in {}..{}", name,
             old.low, old.high, wanted.low, wanted.high);
      }
      replacements_[name] = both.low == both.high ? Dim(both.low) : Dim::symbol(name, both);
    }
  }

  void operator()(Dim* dim) const {
    *dim = dim->substitute([&](std::string_view name) -> std::optional<Dim> {
      const auto found = replacements_.find(name);
      if (found == replacements_.end()) return std::nullopt;
      return found->second;
    });
  }
  void operator()(Shape* shape) const {
    for (Dim& dim : *shape) (*this)(&dim);
  }
  void operator()(TensorType* type) const { (*this)(&type->shape); }
  void operator()(const void*) const {}

 private:
  std::map<std::string, Dim, std::less<>> replacements_;
};

}  // namespace

ValueMap<bool> live_nodes(const Graph& graph) {
  ValueMap<bool> live = needed_by(graph, graph.outputs(), graph.requirements());
  for (const Value input : graph.inputs()) live[input] = true;
  return live;
}

Graph transform(const Graph& graph, const NodeCopier& copy) {
  return copy_nodes(graph, start_copy(graph), live_nodes(graph), graph.outputs(), copy);
}

Graph prune(const Graph& graph) { return transform(graph, copy_unchanged); }

// Copying a node makes its type rule require again what it needs. Any other requirement was stated outright.
Graph subgraph(const Graph& graph, std::span<const Output> roots) {
  Graph part = copy_nodes(graph, graph.successor(), needed_by(graph, roots), roots, copy_unchanged);
  Graph whole = copy_nodes(graph, graph.successor(), ValueMap<bool>(graph, true), {}, copy_unchanged);
  const std::size_t inferred = whole.requirements().size();
  for (const Requirement& requirement : graph.requirements()) whole.require(requirement);
  const std::vector<Dim> defined = all_symbols(part.signature());
  const auto is_defined = [&](const Dim& dim) {
    return std::ranges::all_of(dim.symbols(),
                               [&](const Dim& symbol) { return std::ranges::count(defined, symbol) > 0; });
  };
  for (const Requirement& stated : std::span(whole.requirements()).subspan(inferred)) {
    if (is_defined(stated.left) && is_defined(stated.right)) part.require(stated);
  }
  return part;
}

State initial_state(const Graph& graph) {
  State state;
  for (const Value value : graph.state()) state.set(graph[value].name, *graph[value].as<Input>()->initial);
  return state;
}

Graph decompose_composites(const Graph& graph, const std::function<bool(const Node&)>& keep) {
  return transform(graph, [&](Graph& target, Node node) {
    if (!is_composite(node.op) || (keep && keep(node))) return target.add(std::move(node));
    Builder build(target, node.origins);
    const Value result = build.broadcast(decompose(node.op, build, node.operands), node.type.shape);
    target.set_name(result, node.name);
    return result;
  });
}

Graph specialize(const Graph& graph, const SymbolBounds& bounds) {
  const Narrowing narrow(graph, bounds);
  Graph target = graph.successor();
  for (Requirement requirement : graph.requirements()) {
    narrow(&requirement.left);
    narrow(&requirement.right);
    const bool equality = requirement.relation == Requirement::Relation::equal;
    const Dim& left = requirement.left;
    const Dim& right = requirement.right;
    if (provably_at_most(right + 1, left) || (equality && provably_at_most(left + 1, right))) {
      fail(ErrorCode::shape_mismatch, "{}: the given sizes would need {}", requirement.reason,
           to_string(requirement));
    }
    if (equality ? left != right : !provably_at_most(left, right)) target.require(std::move(requirement));
  }
  return copy_nodes(graph, std::move(target), ValueMap<bool>(graph, true), graph.outputs(),
                    [&](Graph& into, Node node) {
                      for (const Attribute& attribute : attributes_of(node.op))
                        std::visit(narrow, attribute.field);
                      return into.add(std::move(node));
                    });
}

}  // namespace sinter::ir
