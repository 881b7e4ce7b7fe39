#include "sinter/tests/simulator/device/fiber.hpp"

#include <algorithm>

namespace sinter::simulator {

#ifdef SINTER_X86_FIBERS

// swapcontext makes a system call for the signal mask. This saves only the registers that a call must
// preserve.
extern "C" void sinter_switch_stacks(void** suspended, void* resumed);
asm(R"(
  .pushsection .text
  .globl sinter_switch_stacks
  .hidden sinter_switch_stacks
  .type sinter_switch_stacks, @function
sinter_switch_stacks:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
  .size sinter_switch_stacks, . - sinter_switch_stacks
  .popsection
)");

void Fiber::prepare(std::span<std::byte> stack, void (*entry)()) {
  // The saved registers, where the switch returns to, and a null return address for `entry`.
  constexpr int saved_registers = 6;
  constexpr int words = saved_registers + 2;
  void** frame = reinterpret_cast<void**>(stack.data() + stack.size()) - words;
  std::fill_n(frame, words, nullptr);
  frame[saved_registers] = reinterpret_cast<void*>(entry);
  stack_pointer_ = static_cast<void*>(frame);
}

void Fiber::switch_to(Fiber& next) { sinter_switch_stacks(&stack_pointer_, next.stack_pointer_); }

#else

void Fiber::prepare(std::span<std::byte> stack, void (*entry)()) {
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack.data();
  context_.uc_stack.ss_size = stack.size();
  context_.uc_link = nullptr;
  makecontext(&context_, entry, 0);
}

void Fiber::switch_to(Fiber& next) { swapcontext(&context_, &next.context_); }

#endif

}  // namespace sinter::simulator
