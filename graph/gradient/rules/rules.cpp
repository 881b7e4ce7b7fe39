#include "sinter/graph/gradient/rules/rules.hpp"

#include "sinter/graph/types/format.hpp"

namespace sinter::gradient {
namespace {

template <typename T>
concept HasRule = requires(const T& op, const Step& step) { rule(op, step); };

}  // namespace

bool has_rule(const ir::Op& op) {
  return op.visit([]<typename T>(const T&) { return HasRule<T>; });
}

Contribution apply_rule(const Step& step) {
  return step.node.op.visit([&]<typename T>(const T& op) -> Contribution {
    if constexpr (HasRule<T>) {
      return rule(op, step);
    } else {
      fail(ErrorCode::unsupported, "{} has no gradient. Give it one with CustomFunction, or detach it",
           describe(step.node));
    }
  });
}

}  // namespace sinter::gradient
