// For library code that builds many ops on behalf of one line of the user's.
#pragma once

#include "sinter/graph/graph_state.hpp"

namespace sinter {

// While it exists, the new nodes and the errors of x's graph cite `location`.
class OriginScope {
 public:
  OriginScope(const GraphTensor& x, Location location)
      : state_(GraphState::of(x).shared_from_this()),
        outer_(std::exchange(state_->origin, state_->place(location))) {}
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope() { state_->origin = std::move(outer_); }

 private:
  std::shared_ptr<GraphState> state_;
  std::string outer_;
};

}  // namespace sinter
