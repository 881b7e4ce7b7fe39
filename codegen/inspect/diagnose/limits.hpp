// What the machine can do, measured with no generated code.
#pragma once

#include <cstdint>
#include <string_view>

namespace sinter::diagnose {

struct FmaPeak {
  std::string_view isa;
  int vector_bits = 0;
  double flops_per_second = 0;
};

// One core's, in f32 at its widest vectors.
FmaPeak measure_fma_peak();

// The bytes read and written in a second, by `threads` threads that copy within `bytes` bytes.
double measure_bandwidth(std::int64_t threads, std::int64_t bytes);
// The same where they only read.
double measure_read_bandwidth(std::int64_t threads, std::int64_t bytes);

}  // namespace sinter::diagnose
