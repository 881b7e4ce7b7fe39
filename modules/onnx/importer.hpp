// Builds a Graph from a parsed ONNX model.
#pragma once

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/tensor_reader.hpp"

namespace sinter::onnx {

// Throws as `load` does, but without the path.
Graph import_model(const proto::Model& model, TensorReader& tensors, const LoadOptions& options);

}  // namespace sinter::onnx
