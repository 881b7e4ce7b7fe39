#include "sinter/codegen/inspect/diagnose/limits.hpp"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace sinter::diagnose {
namespace {

// A limit is the best of many short trials, since interference only ever slows one down.
constexpr int fma_trials = 100;
constexpr int fma_steps = 200'000;
constexpr int copy_trials = 12;

// Independent chains: more than FMA latency times FMA ports, and few enough to stay in registers.
constexpr int chains_in_16_registers = 12;
constexpr int chains_in_32_registers = 24;

// Volatile, so that the compiler can neither precompute the chains nor drop them.
const volatile float operand = 0.5F;
thread_local volatile float outcome = 0;

// A macro because a template cannot take a target attribute from its caller. No chain overflows or becomes
// subnormal.
#define SINTER_RUN_CHAINS(chains, splat, multiply_add)                                         \
  const auto half = splat(operand);                                                            \
  decltype(splat(operand)) sums[chains];                                                       \
  for (auto& sum : sums) sum = splat(operand);                                                 \
  for (int step = 0; step < fma_steps; ++step) {                                               \
    _Pragma("GCC unroll 32") for (auto& sum : sums) sum = multiply_add(sum, half, half);       \
  }                                                                                            \
  _Pragma("GCC unroll 32") for (const auto& sum : sums) {                                      \
    for (std::size_t lane = 0; lane < sizeof sum / sizeof(float); ++lane) outcome = sum[lane]; \
  }

struct FmaLoop {
  std::string_view isa;
  int vector_bits;
  int chains;
  void (*run)();
};

#if defined(__x86_64__)

[[gnu::target("avx512f")]] void run_avx512() {
  SINTER_RUN_CHAINS(chains_in_32_registers, _mm512_set1_ps, _mm512_fmadd_ps)
}

[[gnu::target("avx2,fma")]] void run_avx2(){
    SINTER_RUN_CHAINS(chains_in_16_registers, _mm256_set1_ps, _mm256_fmadd_ps)}

__m128 multiply_then_add(__m128 a, __m128 b, __m128 c) {
  return a * b + c;
}

void run_sse(){SINTER_RUN_CHAINS(chains_in_16_registers, _mm_set1_ps, multiply_then_add)}

FmaLoop widest_loop() {
  if (__builtin_cpu_supports("avx512f")) return {"AVX-512", 512, chains_in_32_registers, run_avx512};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return {"AVX2", 256, chains_in_16_registers, run_avx2};
  }
  return {"SSE2", 128, chains_in_16_registers, run_sse};
}

#elif defined(__aarch64__)

// NEON's FMA takes its addend first, so these chains grow by a quarter a step.
void run_neon(){SINTER_RUN_CHAINS(chains_in_32_registers, vdupq_n_f32, vfmaq_f32)}

FmaLoop widest_loop() {
  return {"NEON", 128, chains_in_32_registers, run_neon};
}

#else
#error "there are FMA loops for x86-64 and AArch64 only"
#endif

template <typename Action>
double best_seconds(int trials, Action action) {
  auto best = std::chrono::duration<double>::max();
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    action();
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

}  // namespace

FmaPeak measure_fma_peak() {
  const FmaLoop loop = widest_loop();
  const int lanes = loop.vector_bits / 32;
  return {loop.isa, loop.vector_bits,
          2.0 * lanes * loop.chains * fma_steps / best_seconds(fma_trials, loop.run)};
}

double measure_bandwidth(std::int64_t threads, std::int64_t bytes) {
  const std::int64_t share = bytes / 2 / threads;
  std::vector<char> memory(2 * share * threads, 1);
  std::barrier together(threads);
  const auto copy = [&](std::int64_t thread) {
    std::memcpy(&memory[(2 * thread + 1) * share], &memory[2 * thread * share], share);
    together.arrive_and_wait();
  };
  std::vector<std::jthread> others;
  for (std::int64_t thread = 1; thread < threads; ++thread) {
    others.emplace_back([&, thread] {
      for (int trial = 0; trial < copy_trials; ++trial) {
        together.arrive_and_wait();
        copy(thread);
      }
    });
  }
  return static_cast<double>(memory.size()) / best_seconds(copy_trials, [&] {
           together.arrive_and_wait();
           copy(0);
         });
}

}  // namespace sinter::diagnose
