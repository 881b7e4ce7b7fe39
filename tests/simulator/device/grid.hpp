// Runs a kernel's blocks and threads.
#pragma once

#include <cstdint>
#include <vector>

#include "sinter/tests/simulator/compiler/kernel_interface.hpp"
#include "sinter/tests/simulator/control.hpp"

namespace sinter::simulator {

inline constexpr int most_threads = 1024;

struct Grid {
  const KernelEntry* kernel = nullptr;
  unsigned blocks = 0;
  unsigned threads = 0;
  std::vector<unsigned long long> parameters;
};

// What kernels are connected to.
const Hardware* hardware();

// Runs one block at a time. Each warp gets as far ahead of the others as barriers let it, and each thread as
// far ahead of its warp as exchanges let it, which is where a missing barrier does the most harm. `seed`
// picks a shuffled order. Throws Failure. Only one grid may run at a time.
void run_grid(const Grid& grid, Order order, std::uint64_t seed);

}  // namespace sinter::simulator
