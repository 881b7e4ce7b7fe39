// The text form of a graph, which prints and parses without loss. docs/graph-text.md is its reference.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::text {

// The version that `print` writes, and the newest that `parse` reads.
inline constexpr int format_version = 1;

// Stores a large tensor outside the text, and returns the key that the text will cite it by.
using TensorSink = std::function<std::string(const Tensor& tensor)>;
// Returns the tensor that a sink stored under `key`, which must have `type`, or throws an Error.
using TensorResolver = std::function<Tensor(std::string_view key, const TensorType& type)>;

struct PrintOptions {
  // Makes graphs of one structure print alike. The inputs come first, under their names, then the other nodes
  // depth first from the outputs, then any dead nodes. Other names, ids, origins and reasons are left out.
  bool canonical = false;
  // A tensor with more elements than this is large.
  std::int64_t inline_limit = 64;
  // Takes each large tensor.
  TensorSink sink;
  // With no sink, writes `...` for a large tensor's values. Such text is for display, and does not parse.
  bool elide = false;
};

struct ParseOptions {
  // What errors call the text, such as its file's name.
  std::string source_name = "<text>";
  TensorResolver resolver;
};

std::string print(const ir::Graph& graph, const PrintOptions& options = {});
// The op's attributes as `print` writes them, each after a space.
std::string print_attributes(const ir::Op& op);

// Returns a verified graph. An error gives the line and the column, and points at them with a caret.
ir::Graph parse(std::string_view text, const ParseOptions& options = {});

}  // namespace sinter::text
