// A model's own functions, which are imported as subgraphs in the place of each call.
#pragma once

#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

// The function that `node` calls, or null.
const proto::Function* find_function(const proto::Model& model, const proto::Node& node);

// The function's body as `caller` means it: with the caller's attributes in place of references to them, and
// without the inputs that the caller leaves out.
proto::Graph bind_body(const proto::Function& function, const proto::Node& caller);

}  // namespace sinter::onnx
