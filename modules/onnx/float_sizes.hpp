// Sizes that pass through floats, as exporters write `int(height * 0.5)` or `math.ceil(width / 7)`.
#pragma once

#include "sinter/modules/onnx/known_values.hpp"

namespace sinter::onnx {

// What a value holds, or null if that is not known.
using KnownLookup = std::function<const Known*(ir::Value)>;

// The value of a node that rounds one symbolic float to a whole number, if the steps that make the float lose
// nothing, or are one division. Sizes are taken to be small enough for f32 to hold them exactly.
std::optional<Dim> round_float_size(const ir::Graph& graph, const ir::Node& node, const KnownLookup& lookup);

}  // namespace sinter::onnx
