#include "sinter/tests/simulator/device/trap.hpp"

#include <cstddef>

#include <pthread.h>

namespace sinter::simulator {
namespace {

const Trap* active = nullptr;
// The handler needs a stack of its own when a kernel has run out of stack.
std::array<std::byte, std::size_t{1} << 17> handler_stack;

}  // namespace

Trap::Trap(void (*escape)(int signal)) : escape_(escape), thread_(pthread_self()) {
  active = this;
  const stack_t stack = {.ss_sp = handler_stack.data(), .ss_size = handler_stack.size()};
  sigaltstack(&stack, &former_stack_);
  struct sigaction action{};
  action.sa_handler = handle;
  // The handler never returns, so nothing would unblock the signal.
  action.sa_flags = SA_NODEFER | SA_ONSTACK;
  for (std::size_t index = 0; index < signals.size(); ++index)
    sigaction(signals[index], &action, &former_handlers_[index]);
}

Trap::~Trap() {
  restore_handlers();
  sigaltstack(&former_stack_, nullptr);
}

void Trap::restore_handlers() const {
  for (std::size_t index = 0; index < signals.size(); ++index)
    sigaction(signals[index], &former_handlers_[index], nullptr);
}

void Trap::handle(int signal) {
  if (pthread_equal(pthread_self(), active->thread_) != 0) active->escape_(signal);
  // The faulting instruction runs again, and raises its signal for the former handler.
  active->restore_handlers();
}

}  // namespace sinter::simulator
