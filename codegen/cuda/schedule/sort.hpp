// The teams of threads that sort lines on a GPU.
#pragma once

#include "sinter/codegen/kernel/sort.hpp"

namespace sinter::cuda {

// `share` deals items out to the team, and ends with a barrier. Only within it does `line` surely exist.
using TeamBody = std::function<void(const Dim& line, const kernel::SortedLines::Share& share)>;

// Stands in for `for_blocks`: runs `body` in each thread of a team for each of `lines` lines.
void for_sort_teams(kernel::Builder& k, const Dim& lines, const Dim& length, const TeamBody& body);

}  // namespace sinter::cuda
