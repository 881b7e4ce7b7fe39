// From the --input files to a full set of inputs for one run.
#pragma once

#include "sinter/graph/ir/graph.hpp"
#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {

NamedTensors read_inputs(const ModelOptions& options);

// Throws for a name that is not an input's.
void check_input_names(const Signature& signature, NamedTensors given);

// Every input of `graph`, in order, checked against its signature. A given one is converted to another width
// of integer or float if the graph wants that, and one not given is generated; each comes with a notice.
std::vector<Tensor> complete_inputs(const ir::Graph& graph, NamedTensors given);

}  // namespace sinter::cli
