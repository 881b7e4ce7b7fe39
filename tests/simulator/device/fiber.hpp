// Stacks that take turns on one thread of the host.
#pragma once

#include <cstddef>
#include <span>

#if defined(__x86_64__) && !defined(SINTER_PORTABLE_FIBERS)
#define SINTER_X86_FIBERS
#else
#include <ucontext.h>
#endif

namespace sinter::simulator {

// Where a suspended stack goes on. Nothing unwinds a fiber that is never resumed, so its frames may own
// nothing.
class Fiber {
 public:
  // Makes the next switch to this fiber call `entry`, which must not return.
  void prepare(std::span<std::byte> stack, void (*entry)());
  // Suspends the running stack into this fiber.
  void switch_to(Fiber& next);

 private:
#ifdef SINTER_X86_FIBERS
  void* stack_pointer_ = nullptr;
#else
  ucontext_t context_{};
#endif
};

}  // namespace sinter::simulator
