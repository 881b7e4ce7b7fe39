// Reads ONNX models and tensors. docs/onnx.md lists the operators and the limits.
#pragma once

#include <filesystem>
#include <variant>

#include "sinter/graph/graph.hpp"

namespace sinter::onnx {

using Attribute = std::variant<std::int64_t, double, std::string, Tensor, std::vector<std::int64_t>,
                               std::vector<double>, std::vector<std::string>>;

// One use of an operator that the caller imports.
struct Node {
  std::vector<std::optional<GraphTensor>> inputs;  // empty where the model leaves one out
  std::map<std::string, Attribute, std::less<>> attributes;
  int opset = 0;  // the version of the operator's domain
  int output_count = 0;
};

// Builds a node's outputs in `graph`. It may be called more than once for a node, each time with a new graph.
// If it throws an `unsupported` Error, that joins the list of what the model needs.
using OperatorImporter = std::function<std::vector<GraphTensor>(Graph& graph, const Node& node)>;

// Each input named `past` + SUFFIX that has an output `present` + SUFFIX becomes state of that input's name,
// and neither is left in the signature. See docs/decoding.md.
struct CacheOptions {
  std::int64_t capacity = 0;  // in tokens
  std::int64_t batch = 1;     // unless the model fixes it
  std::string past = "past_key_values";
  std::string present = "present";
  std::string name = "cache";  // for nn::cached_tokens and nn::rewind_cache
};

struct LoadOptions {
  // Bounds for the model's named sizes. A single value fixes the size. A name that no input has is an error.
  std::map<std::string, Interval, std::less<>> dims;
  // Values on offer for the model's inputs. One that decides a shape or an axis must be the same in each run.
  // Their shapes fix the model's sizes only if it cannot be imported for those shapes with symbolic sizes.
  NamedTensors inputs;
  // Importers by operator, such as "com.example.Scale", or "Relu" in the standard domain. They come before
  // Sinter's own and before the model's functions.
  std::map<std::string, OperatorImporter, std::less<>> operators;
  // Keeps a decoder's keys and values in a cache that runs append to in place.
  std::optional<CacheOptions> cache;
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
