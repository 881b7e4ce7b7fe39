// mma.sync with f32 sums, from "Matrix Fragments for mma.m16n8k16" and "for mma.m16n8k8" in the PTX manual.
#pragma once

#include <array>

#include "sinter/tests/simulator/compiler/kernel_interface.hpp"

namespace sinter::simulator {

inline constexpr int warp_size = 32;

float from_f16(unsigned bits);

// Adds a b to the sums: m16n8k16 for f16 and bf16, and m16n8k8 for tf32.
void multiply_fragments(Operand operand, const std::array<Fragments*, warp_size>& lanes);

}  // namespace sinter::simulator
