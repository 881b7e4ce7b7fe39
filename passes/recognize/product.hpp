// Trees of multiplications and divisions, flattened so that a pattern need not list each association.
#pragma once

#include "sinter/passes/engine/rewriter.hpp"

namespace sinter::passes {

// coefficient * factors... / divisors...
struct Product {
  double coefficient = 1;
  std::vector<Value> factors;
  std::vector<Value> divisors;
};

// The product that the `mul` or `div` node computes. A value that has another use stays one factor.
Product flatten_product(const Rewriter& rewrite, const Node& node);

// Removes one `item` from `items`, and says whether there was one.
bool take(std::vector<Value>& items, Value item);

// `first` times the factors of `rest`, over its divisors. The coefficient is left out.
Value multiply_out(Rewriter& rewrite, Value first, const Product& rest);

}  // namespace sinter::passes
