// Reads ONNX models and tensors. docs/onnx.md lists the operators and the limits.
#pragma once

#include <filesystem>

#include "sinter/graph/graph.hpp"

namespace sinter::onnx {

struct LoadOptions {
  // Bounds for the model's named sizes. A single value fixes the size. A name that no input has is an error.
  std::map<std::string, Interval, std::less<>> dims;
  // Values on offer for the model's inputs. One is used only if it decides a shape or an axis, and then each
  // run must give that input the same value.
  NamedTensors inputs;
};

// The model as a graph, with its inputs and outputs in the file's order and its nodes named after the ONNX
// values. Nothing refers to the file afterwards.
//
// Throws `io` for a file that cannot be read, `invalid_file` for one that is not a valid model,
// `invalid_argument` for options that do not fit it, `shape_mismatch` or `type_mismatch` for sizes or offered
// values that do not, and `unsupported` with all that Sinter lacks for it.
Graph load(const std::filesystem::path& path, const LoadOptions& options = {});
// The same from a model's bytes, which cannot refer to external data.
Graph load(std::span<const std::byte> bytes, const LoadOptions& options = {});

// A `.pb` file that holds one TensorProto.
Tensor load_tensor(const std::filesystem::path& path);

}  // namespace sinter::onnx
