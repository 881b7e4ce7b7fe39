// Simplification: the rules that hold for any op, and the order of all its rules.
#include <cstring>

#include "sinter/passes/pass.hpp"
#include "sinter/passes/simplify/rules.hpp"

namespace sinter::passes {
namespace {

// f(x) with no elements -> a constant
Value replace_empty(Rewriter& rewrite, const Node& node) {
  const Shape& shape = node.type.shape;
  if (std::ranges::find(shape, Dim(0)) == shape.end()) return no_match;
  if (node.is<ir::Input>() || node.is<ir::Constant>()) return no_match;
  if (is_static(shape)) return rewrite.constant(Tensor(node.type.dtype, evaluate(shape)));
  return rewrite.scalar(rewrite.root()) ? no_match : rewrite.scalar_like(rewrite.root(), 0);
}

// [c, c, ..., c] -> broadcast(c)
Value shrink_uniform_constant(Rewriter& rewrite, const Node& node) {
  const Tensor& tensor = node.as<ir::Constant>()->value;
  if (tensor.size() < 2) return no_match;
  const std::span<const std::byte> bytes = tensor.bytes();
  const std::size_t width = size_of(tensor.dtype());
  if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) != 0) return no_match;
  for (const Use& use : rewrite.uses(rewrite.root())) {
    if (use.user != Use::output && (rewrite[use.user].is<ir::MatMul>() || rewrite[use.user].is<ir::Conv>())) {
      return rewrite.decline("a matmul packs it as a weight");
    }
  }
  return rewrite.constant(Tensor(TensorView{tensor.dtype(), {}, bytes.data()}));
}

// f(broadcast(x), y) -> f(x, y), for an elementwise f whose type stays the same
Value drop_broadcast(Rewriter& rewrite, const Node& node) {
  if (!node.is<ir::Elementwise>()) return no_match;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Value source = rewrite.unstretched(node.input(i));
    if (source == node.input(i)) continue;
    std::vector<Value> operands = node.operands;
    operands[i] = source;
    const Value implicit = rewrite.make(node.op, operands);
    if (rewrite.type(implicit) == node.type) return implicit;
  }
  return no_match;
}

}  // namespace

Pass simplify() {
  std::vector<Rule> rules = {
      {"replace-empty", "", replace_empty},
      {"shrink-uniform-constant", "constant", shrink_uniform_constant},
  };
  for (const Rule& rule : arithmetic_rules()) rules.push_back(rule);
  for (const Rule& rule : movement_rules()) rules.push_back(rule);
  rules.push_back({"drop-broadcast", "", drop_broadcast});
  return {"simplify", "applies the identities that the numerics allow, and merges chains of views", {rules}};
}

}  // namespace sinter::passes
