// The types of a model's inputs: their declared sizes as symbols, narrowed by what the caller gave.
#pragma once

#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

// The graph's inputs, without those that have an initializer and so are constants.
std::vector<proto::ValueInfo> true_inputs(const proto::Graph& graph);

// The dtype of an input or output. Throws `unsupported` unless it is a dense tensor of a dtype Sinter has.
DType declared_dtype(const proto::ValueInfo& info);

// Each input's shape, or nothing where the model gives none. A size without a name gets the symbol
// `INPUT_AXIS`. A pinned value fixes its input's sizes, in every input that shares them.
std::vector<std::optional<Shape>> input_shapes(const std::vector<proto::ValueInfo>& inputs,
                                               const LoadOptions& options, const NamedTensors& pinned);

}  // namespace sinter::onnx
