// Catches the signals that a faulty kernel raises.
#pragma once

#include <array>
#include <csignal>

namespace sinter::simulator {

// While one exists, a stray access or a division by zero on its thread calls `escape`, which leaves by
// switching fibers. Other threads' signals go where they went before. Only one may exist at a time.
class Trap {
 public:
  explicit Trap(void (*escape)(int signal));
  Trap(const Trap&) = delete;
  Trap& operator=(const Trap&) = delete;
  ~Trap();

 private:
  static constexpr std::array signals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

  static void handle(int signal);
  void restore_handlers() const;

  void (*escape_)(int signal);
  pthread_t thread_;
  stack_t former_stack_{};
  std::array<struct sigaction, signals.size()> former_handlers_{};
};

}  // namespace sinter::simulator
