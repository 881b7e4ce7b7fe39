// Fixes a model's sizes to those of the inputs on offer, where symbols cannot stand for them.
#pragma once

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

class TensorReader;

// `import_model`, and again with the offered inputs' sizes if the model is refused, or if its graph would
// refuse them. ONNX lets a size of 1 broadcast, steer an If and so on, which a symbol cannot do.
Graph import_for_offered_sizes(const proto::Model& model, TensorReader& tensors, const LoadOptions& options);

}  // namespace sinter::onnx
