// Lets fmt print a Tensor, a GraphTensor, a TensorType, a Dim or a DType, as `to_string` spells it.
#pragma once

#include "sinter/graph/graph.hpp"
#include "sinter/graph/types/format.hpp"

template <>
struct fmt::formatter<sinter::Tensor> : sinter::FormatAsString {};
template <>
struct fmt::formatter<sinter::GraphTensor> : sinter::FormatAsString {};
