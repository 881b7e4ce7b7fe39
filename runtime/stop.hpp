// When to give up a run, or the wait for a context.
#pragma once

#include <chrono>
#include <stop_token>

namespace sinter {

// By default, never.
struct StopCondition {
  using Clock = std::chrono::steady_clock;

  Clock::time_point deadline = Clock::time_point::max();
  std::stop_token token;

  bool has_deadline() const { return deadline != Clock::time_point::max(); }
  // Once true, it stays true.
  bool holds() const { return token.stop_requested() || (has_deadline() && Clock::now() >= deadline); }
};

}  // namespace sinter
