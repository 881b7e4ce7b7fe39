#include "sinter/passes/fuse/indexing.hpp"

#include "sinter/graph/types/dim_terms.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::fusion {

Dim private_counter(std::string_view name, const Dim& extent) {
  return counter('\0' + std::string(name), extent);
}

Index counters_over(const Shape& shape, std::string_view prefix) {
  Index counters;
  counters.reserve(shape.size());
  for (const Dim& extent : shape)
    counters.push_back(private_counter(std::string(prefix) + std::to_string(counters.size()), extent));
  return counters;
}

Dim replace_counters(const Dim& expression, const Index& counters, const Index& values) {
  return merge_remainders(expression.substitute([&](std::string_view name) -> std::optional<Dim> {
    const auto found = std::ranges::find(counters, name, &Dim::symbol_name);
    if (found == counters.end()) return std::nullopt;
    return values[found - counters.begin()];
  }));
}

Index replace_counters(Index index, const Index& counters, const Index& values) {
  for (Dim& expression : index) expression = replace_counters(expression, counters, values);
  return index;
}

Dim linearize(const Index& index, std::span<const Dim> shape) {
  Dim position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return merge_remainders(std::move(position));
}

Index delinearize(Dim position, std::span<const Dim> shape) {
  Index index(shape.size());
  const std::size_t outermost =
      std::ranges::find_if(shape, [](const Dim& extent) { return extent != 1; }) - shape.begin();
  for (std::size_t axis = shape.size(); axis-- > outermost;) {
    if (axis == outermost) {
      index[axis] = position;
    } else {
      index[axis] = position % shape[axis];
      position = position / shape[axis];
    }
  }
  return index;
}

// Axes that both shapes share at either end keep their expressions, which a trip through a position might
// not.
Index reshape_index(const Index& index, std::span<const Dim> from, std::span<const Dim> to) {
  const std::size_t most = std::min(from.size(), to.size());
  std::size_t front = 0;
  while (front < most && from[front] == to[front]) ++front;
  std::size_t back = 0;
  while (front + back < most && from[from.size() - 1 - back] == to[to.size() - 1 - back]) ++back;

  const Index inner(index.begin() + front, index.end() - back);
  Index result = delinearize(linearize(inner, from.subspan(front, inner.size())),
                             to.subspan(front, to.size() - front - back));
  result.insert(result.begin(), index.begin(), index.begin() + front);
  result.insert(result.end(), index.end() - back, index.end());
  return result;
}

Index broadcast_index(const Index& index, std::span<const Dim> shape) {
  Index result(index.end() - shape.size(), index.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) result[axis] = 0;
  }
  return result;
}

bool is_elementwise(const ir::Node& node) {
  return node.is<ir::Elementwise>() || node.is<ir::Cast>() || node.is<ir::Gelu>();
}

std::optional<int> gather_axis(const ir::Node& node) {
  if (const auto* gather = node.as<ir::Gather>()) return gather->axis;
  if (const auto* gather = node.as<ir::GatherElements>()) return gather->axis;
  return std::nullopt;
}

std::optional<int> line_axis(const ir::Node& node) {
  if (const auto* scan = node.as<ir::Scan>()) return scan->axis;
  if (const auto* sort = node.as<ir::ArgSort>()) return sort->axis;
  if (const auto* scatter = node.as<ir::Scatter>()) return scatter->axis;
  return std::nullopt;
}

Index operand_index(const ir::Graph& graph, const ir::Node& node, std::size_t slot, const Index& index,
                    const Dim& gathered) {
  const Shape& shape = graph.type(node.input(slot)).shape;
  if (is_elementwise(node) || node.is<ir::Broadcast>()) return broadcast_index(index, shape);
  if (node.is<ir::Reshape>()) return reshape_index(index, node.type.shape, shape);
  if (node.is<ir::RandomBits>()) return {};

  Index result = index;
  if (const auto* permute = node.as<ir::Permute>()) {
    for (std::size_t axis = 0; axis < index.size(); ++axis) result[permute->axes[axis]] = index[axis];
  } else if (const auto* slice = node.as<ir::Slice>()) {
    result[slice->axis] = slice->start + index[slice->axis] * slice->step;
  } else if (const auto* windows = node.as<ir::Windows>()) {
    result[windows->axis] =
        index[windows->axis] * windows->stride + index[windows->axis + 1] * windows->dilation;
    result.erase(result.begin() + windows->axis + 1);
  } else if (const auto* pad = node.as<ir::Pad>()) {
    if (slot == 1) return {};
    result[pad->axis] = gathered;
  } else if (const auto* concat = node.as<ir::Concat>()) {
    result[concat->axis] = gathered;
  } else if (const auto* gather = node.as<ir::Gather>()) {
    const auto first = result.begin() + gather->axis;
    const auto last = first + graph.type(node.input(1)).rank();
    if (slot == 1) return {first, last};
    result.insert(result.erase(first, last), gathered);
  } else if (const auto* elements = node.as<ir::GatherElements>()) {
    if (slot == 0) result[elements->axis] = gathered;
  } else {
    fail(ErrorCode::internal, "{} does not read one element of each operand", describe(node));
  }
  return result;
}

}  // namespace sinter::fusion
