// One element of any dtype as text, exact to the bit in both directions.
#pragma once

#include "sinter/graph/types/tensor.hpp"

namespace sinter::text {

// The shortest decimal that reads back as the same element. A NaN other than `nan` is its bits, as `0x...`.
std::string format_number(DType dtype, const std::byte* element);

// Writes one element. Returns false if `word` is not a value of `dtype`, or is outside its range.
bool parse_number(std::string_view word, DType dtype, std::byte* element);

}  // namespace sinter::text
