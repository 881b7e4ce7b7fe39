// The floating-point mode that kernels assume, whatever the host program has set.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace sinter {

// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(get()) { set(standard); }
  ~StandardFloatMode() { set(saved_); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t standard = 0x1F80;  // MXCSR with every exception masked
  static std::uint64_t get() { return _mm_getcsr(); }
  static void set(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t standard = 0;
  static std::uint64_t get() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "Sinter runs on x86-64 and AArch64"
#endif

  std::uint64_t saved_;
};

}  // namespace sinter
