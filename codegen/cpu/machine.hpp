// The description of a CPU from which every schedule picks its vectors, tiles and blocks.
#pragma once

#include "sinter/codegen/cpu/portability.hpp"
#include "sinter/graph/types/dtype.hpp"

namespace sinter::cpu {

struct Machine {
  static constexpr int cache_line = 64;

  Isa isa = Isa::sse;
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool converts_f16 = false;
  // Instructions that add several products to each 32-bit lane: of two i16, of four bytes, and of two bf16.
  bool has_i16_dot = false;
  bool has_byte_dot = false;
  bool has_bf16_dot = false;
  std::int64_t l1_bytes = 0;  // of data, for each core
  std::int64_t l2_bytes = 0;

  // Elements in a vector. Types narrower than f32 keep its lanes, so that one kernel can mix them.
  int lanes(DType dtype = DType::f32) const { return vector_bytes / (size_of(dtype) == 8 ? 8 : 4); }
};

// Whether this processor has the instructions of `isa`.
bool host_runs(Isa isa);

// `isa`'s registers with the host's caches. Throws if the host has none of the instruction sets.
Machine describe_machine(Isa isa, Portability portability = Portability::host);

}  // namespace sinter::cpu
