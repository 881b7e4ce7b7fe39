#include "sinter/codegen/cpu/machine.hpp"

#include <algorithm>

#include <unistd.h>

#include "sinter/graph/types/error.hpp"

namespace sinter::cpu {
namespace {

// For a host that does not tell: the smallest caches of current server cores.
constexpr std::int64_t default_l1_bytes = std::int64_t{32} << 10;
constexpr std::int64_t default_l2_bytes = std::int64_t{512} << 10;

constexpr std::array machines = {
    Machine{
        .isa = Isa::avx512, .vector_bytes = 64, .vector_registers = 32, .has_fma = true, .has_i16_dot = true},
    Machine{
        .isa = Isa::avx2, .vector_bytes = 32, .vector_registers = 16, .has_fma = true, .has_i16_dot = true},
    Machine{.isa = Isa::sse, .vector_bytes = 16, .vector_registers = 16, .has_i16_dot = true},
    Machine{.isa = Isa::neon, .vector_bytes = 16, .vector_registers = 32, .has_fma = true},
};

std::int64_t cache_size(int name, std::int64_t fallback) {
  const std::int64_t size = sysconf(name);
  return size > 0 ? size : fallback;
}

// What this processor has beyond the level of its best instruction set.
void add_extensions([[maybe_unused]] Machine& best) {
#if defined(__x86_64__)
  if (best.isa == Isa::avx512) {
    best.has_byte_dot = __builtin_cpu_supports("avx512vnni");
    best.has_bf16_dot = __builtin_cpu_supports("avx512bf16");
  } else if (best.isa == Isa::avx2) {
    best.has_byte_dot = __builtin_cpu_supports("avxvnni");
  }
#endif
}

}  // namespace

bool host_runs(Isa isa) {
#if defined(__x86_64__)
  switch (isa) {
    case Isa::avx512:
      return host_runs(Isa::avx2) && __builtin_cpu_supports("avx512f") &&
             __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd");
    case Isa::avx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2");
    case Isa::sse: return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
    default: return isa == Isa::native;
  }
#else
  return isa == Isa::neon || isa == Isa::native;
#endif
}

Machine describe_machine(Isa isa, Portability portability) {
  const auto* best = std::ranges::find_if(machines, host_runs, &Machine::isa);
  if (best == machines.end())
    throw Error(ErrorCode::unsupported, "the CPU back end needs at least SSE 4.2 or NEON");
  Machine machine = isa == Isa::native ? *best : *std::ranges::find(machines, isa, &Machine::isa);
  const bool for_host = portability == Portability::host;
  machine.converts_f16 = machine.isa != Isa::sse && (!for_host || best->isa != Isa::sse);
  if (for_host && machine.isa == best->isa) add_extensions(machine);
  // A schedule that is only lent has them all, so that any host can test them.
  if (for_host && machine.isa == Isa::avx512 && best->isa != Isa::avx512)
    machine.has_byte_dot = machine.has_bf16_dot = true;
  machine.l1_bytes = cache_size(_SC_LEVEL1_DCACHE_SIZE, default_l1_bytes);
  machine.l2_bytes = cache_size(_SC_LEVEL2_CACHE_SIZE, default_l2_bytes);
  return machine;
}

}  // namespace sinter::cpu
