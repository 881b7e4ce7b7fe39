// Which element of an operand each element of a node reads. Fusion and lowering share this arithmetic.
#pragma once

#include "sinter/graph/ir/graph.hpp"

namespace sinter::fusion {

// One expression for each axis.
using Index = std::vector<Dim>;

// A counter whose name no graph's symbol can have.
Dim private_counter(std::string_view name, const Dim& extent);
// A counter for each axis, which together run over `shape`. They are named after `prefix` and the axis.
Index counters_over(const Shape& shape, std::string_view prefix = "i");
// `expression` with each of `counters` replaced by the same entry of `values`.
Dim replace_counters(const Dim& expression, const Index& counters, const Index& values);
Index replace_counters(Index index, const Index& counters, const Index& values);

// To and from a position in row-major order.
Dim linearize(const Index& index, std::span<const Dim> shape);
Index delinearize(Dim position, std::span<const Dim> shape);
// The index in `to` of the same position as `index` in `from`.
Index reshape_index(const Index& index, std::span<const Dim> from, std::span<const Dim> to);
// The index in a tensor of `shape` that broadcasting pairs with `index`.
Index broadcast_index(const Index& index, std::span<const Dim> shape);

// The index in operand `slot` that `node`'s element at `index` reads, for a node that reads one element of
// each operand. For a gather's data, `gathered` is the index that it has looked up; for a concat's piece, it
// is the position in that piece, and likewise for a pad's operand.
Index operand_index(const ir::Graph& graph, const ir::Node& node, std::size_t slot, const Index& index,
                    const Dim& gathered = {});

// Whether each of `node`'s elements comes from its operands' at the same index, after broadcasting.
bool is_elementwise(const ir::Node& node);

// The axis of its data that a gather indexes, or nothing for another node.
std::optional<int> gather_axis(const ir::Node& node);

// The axis along which a scan, an argsort or a scatter works, or nothing for another node.
std::optional<int> line_axis(const ir::Node& node);

}  // namespace sinter::fusion
