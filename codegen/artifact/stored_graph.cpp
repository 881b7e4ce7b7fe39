#include "sinter/codegen/artifact/stored_graph.hpp"

#include <charconv>
#include <cstring>

#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::artifact {
namespace {

// Tensors that are equal in these are reshapes of one another.
using Identity = std::tuple<const std::byte*, DType, std::int64_t>;

Identity identity(const Tensor& tensor) { return {tensor.bytes().data(), tensor.dtype(), tensor.size()}; }

Tensor unpack(const TensorType& type, const Panels& panels, std::span<const std::byte> block) {
  Tensor matrix(panels.widened ? arithmetic_dtype(type.dtype) : type.dtype, evaluate(type.shape));
  const std::size_t element = size_of(matrix.dtype());
  const std::size_t count = matrix.size();
  if (panels.depth == 0 || panels.groups == 0 || panels.width == 0 || panels.width > block.size() ||
      panels.interleave == 0 || panels.interleave > panels.width || count % panels.depth != 0 ||
      count / panels.depth % panels.groups != 0)
    fail(ErrorCode::invalid_file, "its panels do not make a {}", type);
  const std::size_t row_bytes = count / panels.depth * element;
  const std::size_t group_bytes = row_bytes / panels.groups;
  const std::size_t step_bytes = panels.width * element;
  const std::size_t padded_depth = ((panels.depth - 1) / panels.interleave + 1) * panels.interleave;

  std::byte* const target = matrix.mutable_bytes().data();
  std::size_t source = panels.offset;
  for (std::size_t group = 0; group < row_bytes; group += group_bytes) {
    for (std::size_t start = 0; start < group_bytes; start += step_bytes) {
      if (source > block.size() || (block.size() - source) / step_bytes < padded_depth)
        fail(ErrorCode::invalid_file, "the panels of a {} run past their block", type);
      const std::size_t bytes = std::min(step_bytes, group_bytes - start);
      const std::size_t run = panels.interleave == 1 ? bytes : element;
      for (std::size_t step = 0; step < panels.depth; ++step) {
        const std::size_t part = step % panels.interleave;
        const std::size_t first = source + (step - part) * step_bytes + part * element;
        for (std::size_t i = 0; i < bytes; i += run)
          std::memcpy(target + step * row_bytes + group + start + i, &block[first + i * panels.interleave],
                      run);
      }
      source += padded_depth * step_bytes;
    }
  }
  return matrix.cast(type.dtype);
}

Tensor restore_weight(const Contents& contents, std::string_view key, const TensorType& type) {
  std::size_t number = contents.weights.size();
  std::from_chars(key.data(), key.data() + key.size(), number);
  if (number >= contents.weights.size()) fail(ErrorCode::invalid_file, "there is no such weight");
  const auto& [bytes, panels] = contents.weights[number];
  return panels ? unpack(type, *panels, bytes.bytes()) : restore_tensor(type, bytes);
}

ir::Graph parse(const Contents& contents, const std::string& name, const text::TensorResolver& resolver) {
  return text::parse(contents.graph.text(), {.source_name = "the graph in " + name, .resolver = resolver});
}

}  // namespace

GraphRecorder::GraphRecorder(const ir::Graph& graph, Contents& contents) : contents_(contents) {
  const auto cite = [&](const Tensor& tensor) {
    tensors_.push_back(tensor);
    return std::to_string(tensors_.size() - 1);
  };
  contents.graph = SharedBytes(text::print(graph, {.sink = cite}));
}

void GraphRecorder::before_packing(const ConstantPool& pool) {
  std::map<Identity, Panels> packed;
  for (const auto& [value, layout, offset] : pool.matrices()) {
    // A minimal filter's transform rounds, and so cannot be undone.
    if (!layout.filters.empty() || value.size() == 0) continue;
    packed[identity(value)] = {.offset = static_cast<std::uint64_t>(offset),
                               .depth = static_cast<std::uint64_t>(value.size() / value.extents().back()),
                               .groups = static_cast<std::uint64_t>(layout.groups),
                               .width = static_cast<std::uint64_t>(layout.panel_width),
                               .interleave = static_cast<std::uint64_t>(layout.interleave),
                               .widened = layout.widened};
  }
  for (const Tensor& tensor : std::exchange(tensors_, {})) {
    const auto found = packed.find(identity(tensor));
    contents_.weights.push_back(found == packed.end() ? Weight{store_tensor(tensor)}
                                                      : Weight{{}, found->second});
  }
}

void GraphRecorder::after_packing(const SharedBytes& panels) {
  for (Weight& weight : contents_.weights) {
    if (weight.panels) weight.bytes = panels;
  }
}

ir::Graph restore_graph(const Contents& contents, const std::string& name) {
  return parse(contents, name, [&](std::string_view key, const TensorType& type) {
    return restore_weight(contents, key, type);
  });
}

ir::Graph restore_outline(const Contents& contents, const std::string& name) {
  return parse(contents, name,
               [](std::string_view, const TensorType& type) { return restore_tensor(type, {}); });
}

}  // namespace sinter::artifact
