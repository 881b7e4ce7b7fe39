#include "sinter/runtime/bound_state.hpp"

#include "sinter/graph/types/format.hpp"

namespace sinter {

BoundState::BoundState(const Program& program, const std::optional<State>& state)
    : program_(program), state_(state ? *state : State()) {
  const std::vector<StatePort>& ports = program.signature.state;
  StateStore& store = StateStore::of(state_);
  const StateStore::Lock lock(store, true);
  for (const StatePort& port : ports) {
    const auto found = store.slots.find(port.name);
    if (found == store.slots.end() || found->second.type() == port.type) continue;
    fail(found->second.type().dtype == port.type.dtype ? ErrorCode::shape_mismatch : ErrorCode::type_mismatch,
         "state '{}' must be {}, but is {}", port.name, port.type, found->second.type());
  }
  for (const FoldedState& folded : program.folded_state) {
    const auto found = store.slots.find(folded.name);
    if (found != store.slots.end()) folded_.emplace_back(&folded, &found->second);
  }
  check_folded();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    slots_.push_back(
        &store.slots.try_emplace(ports[i].name, ports[i].name, program.initial_state[i]).first->second);
    updates_ = updates_ || ports[i].updated;
  }
}

void BoundState::check_folded() const {
  for (const auto& [folded, slot] : folded_) {
    if (slot->stamp() == folded->stamp) continue;
    fail(
        ErrorCode::invalid_argument,
        "state '{}' is not the one that was folded in at compile time. Compile again, or with fold_state off",
        folded->name);
  }
}

void BoundState::lose_updated() const {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (program_.signature.state[i].updated) slots_[i]->lose();
  }
}

}  // namespace sinter
