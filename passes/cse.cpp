// Common subexpression elimination.
#include <unordered_map>

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::passes {
namespace {

bool is_commutative(const Node& node) {
  using enum Function;
  constexpr std::array commutative = {add, mul, minimum, maximum, bit_and, bit_or, bit_xor, equal, not_equal};
  return std::ranges::any_of(commutative, [&](Function function) { return node.is(function); });
}

std::vector<Value> canonical_operands(const Node& node) {
  std::vector<Value> operands = node.operands;
  if (is_commutative(node) && operands[1] < operands[0]) std::swap(operands[0], operands[1]);
  return operands;
}

// f(x), f(x) -> the first f(x)
class MergeEqualNodes {
 public:
  Value operator()(Rewriter& rewrite, const Node& node) {
    if (node.is<ir::Input>()) return no_match;
    const std::vector<Value> operands = canonical_operands(node);
    std::size_t hash = hash_of(node.op);
    for (const Value operand : operands) hash = mix_hash(hash, position(operand));
    // A node in here stays live: its users can merge only into others of its users.
    std::vector<Value>& candidates = seen_[hash];
    for (const Value other : candidates) {
      if (other == rewrite.root()) return no_match;
      if (canonical_operands(rewrite[other]) == operands && rewrite[other].op == node.op) return other;
    }
    candidates.push_back(rewrite.root());
    return no_match;
  }

 private:
  std::unordered_map<std::size_t, std::vector<Value>> seen_;
};

}  // namespace

Pass cse() {
  const std::vector<Rule> rules = {{"merge-equal-nodes", "", MergeEqualNodes{}}};
  return {"cse", "merges nodes that compute the same value", {rules}};
}

}  // namespace sinter::passes
