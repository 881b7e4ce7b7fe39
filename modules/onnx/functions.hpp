// A model's own functions, which are imported as subgraphs in the place of each call.
#pragma once

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

// Functions that each call the next twice make a small file endless. Real models stay far below both.
inline constexpr std::size_t deepest_call = 64;
inline constexpr std::size_t most_inlined_nodes = std::size_t{1} << 20;

// The function that `node` calls, or null.
const proto::Function* find_function(const proto::Model& model, const proto::Node& node);

// The function's body as `caller` means it: with the caller's attributes in place of references to them, and
// without the inputs that the caller leaves out.
proto::Graph bind_body(const proto::Function& function, const proto::Node& caller);

// Whether the model's calls make more than `most_inlined_nodes`, if each If takes its larger branch. A call
// that is recursive or too deep counts for nothing here.
bool inlines_too_many_nodes(const proto::Model& model, const LoadOptions& options);

}  // namespace sinter::onnx
