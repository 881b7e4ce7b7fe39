// Constant folding, by the reference evaluator.
#include <numeric>

#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::passes {
namespace {

// A constant may be larger than what it is computed from only up to this many elements, which is a few pages.
constexpr std::int64_t small_constant = 4096;

// These cost nothing in a kernel, so they stay as they are, and are expanded only to fold a user.
bool is_generator(const Node& node) { return node.is<ir::Broadcast>() || node.is<ir::Iota>(); }

bool is_constant(const Rewriter& rewrite, Value value) {
  const Node& node = rewrite[value];
  if (node.is<ir::Broadcast>()) return is_static(node.type.shape) && rewrite.tensor(node.input(0)) != nullptr;
  return node.is<ir::Constant>() || (node.is<ir::Iota>() && is_static(node.type.shape));
}

Tensor contents(const Rewriter& rewrite, Value value) {
  const Node& node = rewrite[value];
  if (!node.is<ir::Broadcast>()) return reference::evaluate_node(node, {});
  return reference::evaluate_node(node, {rewrite.tensor(node.input(0)), 1});
}

bool depends_on_symbols(const Node& node) {
  if (const auto* slice = node.as<ir::Slice>(); slice != nullptr && !slice->start.is_static()) return true;
  if (const auto* size = node.as<ir::DimValue>()) return !size->dim.is_static();
  return !is_static(node.type.shape);
}

std::int64_t size_of(const Node& node) { return element_count(node.type.shape).value(); }

// For a node whose operands are all constant.
Value evaluate_unless_large(Rewriter& rewrite, const Node& node) {
  std::int64_t stored = 0;
  for (const Value operand : node.operands) {
    const std::int64_t size = size_of(rewrite[operand]);
    if (is_generator(rewrite[operand]) && size > small_constant) {
      return rewrite.decline("it would expand a large broadcast or iota");
    }
    stored += size;
  }
  if (size_of(node) > std::max(stored, small_constant))
    return rewrite.decline("the result outgrows its operands");
  std::vector<Tensor> operands;
  operands.reserve(node.operands.size());
  for (const Value operand : node.operands) operands.push_back(contents(rewrite, operand));
  try {
    return rewrite.constant(reference::evaluate_node(node, operands));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    return rewrite.decline("its evaluation fails");
  }
}

// f(constants) -> constant
Value fold_constants(Rewriter& rewrite, const Node& node) {
  if (node.is<ir::Input>() || node.is<ir::Constant>() || is_generator(node)) return no_match;
  if (is_request(node.op)) return no_match;
  const auto known = [&](Value operand) { return is_constant(rewrite, operand); };
  if (!std::ranges::all_of(node.operands, known) || depends_on_symbols(node)) return no_match;
  return evaluate_unless_large(rewrite, node);
}

// f(broadcast(a), broadcast(b)) -> broadcast(f(a, b)), for an elementwise f of constants
Value fold_under_broadcast(Rewriter& rewrite, const Node& node) {
  if (!node.is<ir::Elementwise>() && !node.is<ir::Cast>()) return no_match;
  std::vector<Value> sources;
  for (const Value operand : node.operands) {
    sources.push_back(rewrite.unstretched(operand));
    if (rewrite.tensor(sources.back()) == nullptr) return no_match;
  }
  if (sources == node.operands) return no_match;
  return evaluate_unless_large(rewrite, rewrite[rewrite.make(node.op, sources)]);
}

// The transpose of `matrix`, if a matmul has it on its right.
Value transposed_weight(const Rewriter& rewrite, Value matrix) {
  const auto multiplies = [&](const Use& use) {
    return use.user != Use::output && use.index == 1 && rewrite[use.user].is<ir::MatMul>();
  };
  for (const Use& use : rewrite.uses(matrix)) {
    const auto* permute = use.user == Use::output ? nullptr : rewrite[use.user].as<ir::Permute>();
    if (permute != nullptr && permute->axes == std::vector{1, 0} &&
        std::ranges::any_of(rewrite.uses(use.user), multiplies))
      return use.user;
  }
  return no_match;
}

// gather(W, i) -> permute(gather(W^T, i, axis 1)), where a matmul takes W^T. Folding then leaves one copy of
// a tied embedding, not two.
Value share_tied_weight(Rewriter& rewrite, const Node& node) {
  if (node.as<ir::Gather>()->axis != 0 || rewrite.tensor(node.input(0)) == nullptr) return no_match;
  const Value transposed = transposed_weight(rewrite, node.input(0));
  if (transposed == no_match) return no_match;
  std::vector<int> axes(node.type.rank());
  std::iota(axes.begin(), axes.end() - 1, 1);
  return rewrite.permute(rewrite.make(ir::Gather{1}, {transposed, node.input(1)}), axes);
}

}  // namespace

Pass constant_fold() {
  const std::vector<Rule> rules = {
      {"fold-under-broadcast", "", fold_under_broadcast},
      {"fold-constants", "", fold_constants},
  };
  const std::vector<Rule> before_folding = {{"share-tied-weight", "gather", share_tied_weight}};
  return {"constant-fold", "evaluates the nodes that depend on no input", {before_folding, rules}};
}

}  // namespace sinter::passes
