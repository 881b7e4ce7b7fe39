// Adds the back end's part to an inspection: kernels, fusion's decisions, the arena and the code.
#pragma once

#include "sinter/codegen/inspect/inspect.hpp"
#include "sinter/codegen/lower.hpp"
#include "sinter/passes/fuse/decisions.hpp"

namespace sinter::inspection {

// `inspection` has its passes and its sizes already. `target` is resolved.
void add_kernels(Inspection& inspection, const fusion::Plan& plan, const fusion::Decisions& decisions,
                 const LoweredProgram& lowered, const Target& target);

void add_code(Inspection& inspection, const LoweredProgram& lowered, const Target& target);

}  // namespace sinter::inspection
