#include "sinter/codegen/inspect/diagnose/limits.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include <sched.h>

#include "sinter/graph/types/memory.hpp"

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

constexpr std::int64_t line_bytes = 64;
// Processors differ in how many streams it takes to reach the memory's rate.
constexpr std::int64_t most_streams = 8;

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

// Binds this thread to the processor with that number among those that it may use, not counting `taken`.
// Left alone, two threads may share a processor for as long as a measurement lasts.
void keep_to_processor(std::int64_t number, int taken) {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &set) || processor == taken || number-- > 0) continue;
    CPU_ZERO(&set);
    CPU_SET(processor, &set);
    sched_setaffinity(0, sizeof set, &set);
    return;
  }
}

// The same for an action that each of `threads` threads takes its part in.
template <typename Action>
double best_seconds_together(std::int64_t threads, Action action) {
  const int own_processor = sched_getcpu();
  // They spin, so that no trial waits for a thread to wake.
  std::atomic<std::int64_t> arrivals = 0;
  const auto meet = [&] {
    const std::int64_t all = (arrivals++ / threads + 1) * threads;
    while (arrivals < all) std::this_thread::yield();
  };
  const auto take_part = [&](std::int64_t thread) {
    meet();
    action(thread);
    meet();
  };
  std::vector<std::jthread> others;
  for (std::int64_t thread = 1; thread < threads; ++thread) {
    others.emplace_back([&, thread] {
      keep_to_processor(thread - 1, own_processor);
      for (int trial = 0; trial < copy_trials; ++trial) take_part(thread);
    });
  }
  return best_seconds(copy_trials, [&] { take_part(0); });
}

// Reading one byte brings its whole line. The streams lie one after another, and advance together.
void touch_lines(const volatile std::byte* memory, std::int64_t lines, std::int64_t streams) {
  for (std::int64_t line = 0; line < lines; ++line) {
    for (std::int64_t stream = 0; stream < streams; ++stream) {
      [[maybe_unused]] const std::byte byte = memory[(stream * lines + line) * line_bytes];
    }
  }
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
  return static_cast<double>(memory.size()) / best_seconds_together(threads, [&](std::int64_t thread) {
           std::memcpy(&memory[(2 * thread + 1) * share], &memory[2 * thread * share], share);
         });
}

double measure_read_bandwidth(std::int64_t threads, std::int64_t bytes) {
  const std::int64_t lines =
      std::max<std::int64_t>(bytes / threads / line_bytes / most_streams, 1) * most_streams;
  const std::int64_t total = threads * lines * line_bytes;
  const std::shared_ptr<std::byte> memory = allocate_bytes(total);  // on huge pages, as weights are
  std::memset(memory.get(), 1, total);
  double best = 0;
  for (std::int64_t streams = 1; streams <= most_streams; streams *= 2) {
    const double seconds = best_seconds_together(threads, [&](std::int64_t thread) {
      touch_lines(memory.get() + thread * lines * line_bytes, lines / streams, streams);
    });
    best = std::max(best, static_cast<double>(total) / seconds);
  }
  return best;
}

}  // namespace sinter::diagnose
