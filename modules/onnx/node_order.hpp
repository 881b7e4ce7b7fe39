// Checks how an ONNX graph's values are wired, and orders its nodes.
#pragma once

#include "sinter/modules/onnx/proto.hpp"

namespace sinter::onnx {

// The nodes, each after those that it reads, and otherwise in the file's order. Throws `invalid_file` for a
// cycle, and for a value that is defined twice or never. A subgraph may also read the `outer` values.
std::vector<const proto::Node*> order_nodes(const proto::Graph& graph,
                                            const std::vector<std::string_view>& outer = {});

}  // namespace sinter::onnx
