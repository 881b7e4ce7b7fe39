#include "sinter/graph/ir/verify.hpp"

#include <unordered_set>

#include "sinter/graph/ir/size_sources.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter::ir {
namespace {

class SymbolCheck {
 public:
  explicit SymbolCheck(const Graph& graph) : defined_(all_symbols(graph.signature())) {}

  void check(const Dim& dim, const std::function<std::string()>& user) const {
    for (const Dim& symbol : dim.symbols()) {
      const auto found = std::ranges::find(defined_, symbol);
      if (found == defined_.end()) {
        fail(ErrorCode::invalid_argument, "{} uses the size '{}', which is not an axis of any input", user(),
             symbol);
      }
      if (found->bounds() != symbol.bounds()) {
        fail(ErrorCode::invalid_argument, "{} gives the size '{}' other bounds than the inputs do", user(),
             symbol);
      }
    }
  }

  void check(const Node& node) const {
    const auto user = [&] { return describe(node); };
    for (const Dim& dim : node.type.shape) check(dim, user);
    Op op = node.op;
    for (const Attribute& attribute : attributes_of(op)) {
      if (Dim* const* dim = std::get_if<Dim*>(&attribute.field)) check(**dim, user);
    }
  }

 private:
  std::vector<Dim> defined_;
};

void check_operands_and_type(const Graph& graph, Value value) {
  const Node& node = graph[value];
  std::vector<TensorType> types;
  for (const Value operand : node.operands) {
    if (operand >= value) fail(ErrorCode::internal, "{} comes before one of its operands", describe(node));
    types.push_back(graph.type(operand));
  }
  Inference inference(name_of(node.op), std::move(types), "");
  if (const TensorType type = infer(node.op, inference); type != node.type) {
    fail(ErrorCode::internal, "{} has the type {}, but its rule gives {}", describe(node), node.type, type);
  }
}

}  // namespace

void verify(const Graph& graph) {
  const SymbolCheck symbols(graph);
  const SizeSources sources(graph);
  std::unordered_set<std::int64_t> ids;
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    if (!ids.insert(node.id).second)
      fail(ErrorCode::invalid_argument, "{} repeats the id {}", describe(node), node.id);
    check_operands_and_type(graph, value);
    symbols.check(node);
    for (const Value source : sources.of(node)) {
      if (source < value) continue;
      fail(ErrorCode::invalid_argument, "{} uses the size '{}' before {} finds it", describe(node),
           graph.type(source).shape.front(), describe(graph[source]));
    }
  }
  for (const Requirement& requirement : graph.requirements()) {
    const auto user = [&] { return fmt::format("the requirement {}", to_string(requirement)); };
    symbols.check(requirement.left, user);
    symbols.check(requirement.right, user);
  }
}

}  // namespace sinter::ir
