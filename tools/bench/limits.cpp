// Prints the machine's limits as JSON: one core's f32 FMA peak at its widest vectors, and the rate at which
// THREADS threads copy within BYTES bytes, and only read them.
#include "sinter/codegen/inspect/diagnose/limits.hpp"

#include <charconv>
#include <cstdio>
#include <thread>

#include <fmt/core.h>

namespace {

// 0 unless `word` is a whole number.
std::int64_t count_in(std::string_view word) {
  std::int64_t count = 0;
  const char* end = std::from_chars(word.data(), word.data() + word.size(), count).ptr;
  return end == word.data() + word.size() ? count : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::int64_t threads = argc == 3 ? count_in(argv[1]) : 0;
  const std::int64_t bytes = argc == 3 ? count_in(argv[2]) : 0;
  if (threads < 1 || threads > std::thread::hardware_concurrency() || bytes < 2 * threads) {
    std::fputs("usage: sinter_limits THREADS BYTES, with no more threads than the machine has\n", stderr);
    return 2;
  }
  const auto peak = sinter::diagnose::measure_fma_peak();
  fmt::print(R"({{"isa": "{}", "vector_bits": {}, "flops_per_second": {:.0f}, "bytes_per_second": {:.0f}, )"
             R"("read_bytes_per_second": {:.0f}}})"
             "\n",
             peak.isa, peak.vector_bits, peak.flops_per_second,
             sinter::diagnose::measure_bandwidth(threads, bytes),
             sinter::diagnose::measure_read_bandwidth(threads, bytes));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sinter_limits: %s\n", error.what());
  return 1;
}
