// The graph's counter-based random numbers in kernel IR.
#pragma once

#include "sinter/codegen/kernel/builder.hpp"
#include "sinter/graph/ir/op.hpp"

namespace sinter::kernel {

// The element of `op` at the row-major `position`, under the u64 `key`.
Value random_bits(const ir::RandomBits& op, Value key, const Dim& position);

}  // namespace sinter::kernel
