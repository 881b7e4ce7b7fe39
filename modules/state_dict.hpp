// The state of a module or an optimiser, by the names that a checkpoint gives it.
#pragma once

#include "sinter/graph/graph.hpp"

namespace sinter {

// Each tensor is from Graph::state or Graph::parameter. A tied one may stand under several names.
using StateDict = std::vector<std::pair<std::string, GraphTensor>>;

}  // namespace sinter
