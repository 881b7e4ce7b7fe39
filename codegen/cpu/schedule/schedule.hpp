// The CPU's loop nests: one for each family of kernel.
#pragma once

#include "sinter/codegen/cpu/machine.hpp"
#include "sinter/codegen/lower.hpp"

namespace sinter::cpu {

LoweredProgram lower(const fusion::Plan& plan, const Machine& machine);

void schedule_pointwise(kernel::Frame& frame, const Machine& machine);
void schedule_rows(kernel::Frame& frame, const Machine& machine);
void schedule_matmul(kernel::Frame& frame, const Machine& machine);
// Gives the name of the loop nest that it chose.
std::string schedule_convolution(kernel::Frame& frame, const Machine& machine);
void schedule_attention(kernel::Frame& frame, const Machine& machine);
void schedule_scan(kernel::Frame& frame, const Machine& machine);
void schedule_sort(kernel::Frame& frame, const Machine& machine);
void schedule_scatter(kernel::Frame& frame, const Machine& machine);

}  // namespace sinter::cpu
