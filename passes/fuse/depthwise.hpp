// Convolutions with one feature in each group, such as depthwise ones. A matmul's register tile would use one
// lane of each vector on those, so their vectors run across the groups instead.
#pragma once

#include "sinter/graph/ir/builder.hpp"

namespace sinter::fusion {

// Whether a group has one channel too, and the kernel is small enough to unroll a line of. Back ends have a
// schedule for these.
bool is_small_depthwise(const ir::Graph& graph, const ir::Node& node);
// The others, such as a depthwise weight's gradient.
bool needs_sum_over_windows(const ir::Graph& graph, const ir::Node& node);

// What `conv` computes, as one reduction over pads and views.
ir::Value sum_over_windows(ir::Builder& build, const ir::Node& conv);

}  // namespace sinter::fusion
