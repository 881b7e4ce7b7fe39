// Convolutions with one feature in each group, such as depthwise ones. A register tile would use one lane of
// each vector on those, so they become sums over windows, whose vectors run across the groups.
#pragma once

#include "sinter/graph/ir/builder.hpp"

namespace sinter::fusion {

bool is_depthwise(const ir::Node& node);

// What `conv` computes, as one reduction over pads and views.
ir::Value sum_over_windows(ir::Builder& build, const ir::Node& conv);

}  // namespace sinter::fusion
