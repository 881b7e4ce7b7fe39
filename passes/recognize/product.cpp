#include "sinter/passes/recognize/product.hpp"

namespace sinter::passes {
namespace {

// No spelling of a composite nests its products deeper, and a long chain must not be walked from every link.
constexpr int max_depth = 4;

void collect(const Rewriter& rewrite, const Node& node, bool inverted, int depth, Product& product) {
  for (std::size_t i = 0; i < 2; ++i) {
    const Value operand = node.input(i);
    const bool divides = inverted != (i == 1 && node.is(Function::div));
    const bool nested = rewrite[operand].is(Function::mul) || rewrite[operand].is(Function::div);
    if (const std::optional<double> constant = rewrite.scalar(operand)) {
      product.coefficient = divides ? product.coefficient / *constant : product.coefficient * *constant;
    } else if (nested && depth < max_depth && rewrite.used_once(operand)) {
      collect(rewrite, rewrite[operand], divides, depth + 1, product);
    } else {
      (divides ? product.divisors : product.factors).push_back(operand);
    }
  }
}

}  // namespace

Product flatten_product(const Rewriter& rewrite, const Node& node) {
  Product product;
  collect(rewrite, node, false, 1, product);
  return product;
}

bool take(std::vector<Value>& items, Value item) {
  const auto found = std::ranges::find(items, item);
  if (found == items.end()) return false;
  items.erase(found);
  return true;
}

Value multiply_out(Rewriter& rewrite, Value first, const Product& rest) {
  for (const Value factor : rest.factors) first = rewrite.mul(first, factor);
  for (const Value divisor : rest.divisors) first = rewrite.div(first, divisor);
  return first;
}

}  // namespace sinter::passes
