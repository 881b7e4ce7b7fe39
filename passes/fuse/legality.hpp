// When two groups of nodes can be one kernel. The rule is one: laid over the same loop nest, each member must
// read other members only at the element that has just been computed.
#pragma once

#include "sinter/passes/fuse/plan.hpp"

namespace sinter::fusion {

// The kernel that computes `root` alone.
Group group_of(const Plan& plan, ir::Value root);

// Reads from memory whose offsets have no stride within a vector along the last axis. Each lane of such a
// read costs a division and a load of its own.
int count_scattered_reads(const Group& group);

// One kernel that does the work of both, if there is one. The caller sees to it that no other kernel must run
// between them. If there is none, `obstacle` says why.
std::optional<Group> merge(const Plan& plan, const Group& earlier, const Group& later,
                           std::string* obstacle = nullptr);

}  // namespace sinter::fusion
