// The back end's steps, whichever the target: from a fusion plan to a program that can run.
#pragma once

#include "sinter/codegen/lower.hpp"
#include "sinter/codegen/target.hpp"

namespace sinter {

// `target` with its instruction set or its GPU's architecture spelled out.
Target resolve(const Target& target);

LoweredProgram lower_for(const fusion::Plan& plan, const Target& target);

// Compiles the kernels and packs the constants. A weight that only `lowered` holds is freed once it is
// packed.
Program generate_code(LoweredProgram lowered, const Target& target);

}  // namespace sinter
