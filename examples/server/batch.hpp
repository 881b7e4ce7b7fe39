// Joins requests' tensors along their first axis, and parts the results again.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sinter/runtime/executable.hpp"

namespace server {

// A run's inputs or outputs, in the signature's order.
using Tensors = std::vector<sinter::Tensor>;

// Throws unless one symbol is the first size of every input and output, and no other size depends on it. A
// signature cannot show that the rows are also independent: whoever turns batching on says so.
void require_batch_axis(const sinter::Signature& signature);

// These take inputs that fit such a signature.
std::int64_t row_count(const Tensors& inputs);
bool can_join(const Tensors& a, const Tensors& b);
Tensors join(std::span<const Tensors* const> requests);
Tensors take_rows(const Tensors& outputs, std::int64_t first, std::int64_t count);

}  // namespace server
