// Integer matmuls whose factors fit in bytes, as those of quantised models do.
#pragma once

#include "sinter/passes/engine/rewriter.hpp"

namespace sinter::passes {

// Gives such a matmul u8 on its left and an i8 constant on its right, which is what processors multiply
// fastest. It is exact.
Value multiply_bytes(Rewriter& rewrite, const Node& node);

}  // namespace sinter::passes
