// A program's state ports, bound to the tensors of one State.
#pragma once

#include "sinter/graph/types/state_store.hpp"
#include "sinter/runtime/program.hpp"

namespace sinter {

class BoundState {
 public:
  // Adds the tensors that `state` lacks. Throws for one of another type, or one that the program has folded
  // in with another value.
  BoundState(const Program& program, const std::optional<State>& state);

  const State& shared() const { return state_; }
  // To be held throughout a run.
  StateStore::Lock lock() const { return {StateStore::of(state_), updates_}; }

  // The rest need the lock.
  StateSlot& slot(std::size_t port) const { return *slots_[port]; }
  void check_folded() const;
  // For a run that has failed after it began to update them.
  void lose_updated() const;

 private:
  const Program& program_;
  State state_;
  bool updates_ = false;
  std::vector<StateSlot*> slots_;
  std::vector<std::pair<const FoldedState*, const StateSlot*>> folded_;
};

}  // namespace sinter
