// How the views spell a node, a kernel and a figure. All that these return is safe on a terminal.
#pragma once

#include "sinter/codegen/inspect/nodes.hpp"

namespace sinter::inspection {

// "231 MFLOP" or "1.5 MB".
std::string with_unit(double amount, std::string_view unit);
// "1 kernel" or "2 kernels".
std::string counted(std::size_t count, std::string_view noun);

// "%41 = add %39 0.5"
std::string formula(const Node& node, const NodeIndex& nodes);
// The first origin, how many more there are, and the name if that adds anything.
std::string provenance(const Node& node);
// The formula, the type and the provenance.
std::string node_line(const Node& node, const NodeIndex& nodes);

// "kernel 3: matmul [n,8], 2 kFLOP, 1.5 kB", and its time if there is a profile.
std::string kernel_heading(const Inspection& inspection, std::size_t number);
// A line for each of `ids`, which are among the kernel's nodes. It marks those that are stored and those in
// `marked`, and gives a provenance only where that changes.
std::string kernel_body(const Inspection::Kernel& kernel, std::span<const Id> ids, const NodeIndex& nodes,
                        const Ids& marked);

// "gelu x6, layer-norm x13"
std::string rules_fired(const Pass& pass);

}  // namespace sinter::inspection
