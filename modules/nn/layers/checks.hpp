// How the layers check their settings and their inputs.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter::nn {

// Throws "layer: problem (file:line)".
[[noreturn]] void reject_setting(std::string_view layer, std::string_view problem, Location location);

// These return what they are given.
std::int64_t checked_size(std::string_view layer, std::string_view what, std::int64_t size, Location location,
                          std::int64_t least = 1);
double checked_fraction(std::string_view layer, std::string_view what, double fraction, Location location);
DType checked_dtype(std::string_view layer, DType dtype, Location location);

// The rest are for a forward, where errors cite the layer's caller.
[[noreturn]] void reject_input(std::string_view layer, std::string_view problem, const GraphTensor& x);
// Requires the axes from `first` on to have these sizes. A negative `first` counts from the end.
void expect_sizes(std::string_view layer, const GraphTensor& x, int first, const Shape& sizes);

}  // namespace sinter::nn
