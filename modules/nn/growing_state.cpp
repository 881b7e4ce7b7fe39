#include "sinter/modules/nn/growing_state.hpp"

#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter::nn {
namespace {

// The value that this state is updated to so far, if any.
const ir::Node* update_of(const GraphTensor& state) {
  const ir::Graph& graph = GraphState::of(state).graph;
  const std::span<const ir::Output> updates = graph.outputs(ir::Output::Role::update);
  const auto update = std::ranges::find(updates, state.name(), &ir::Output::name);
  return update == updates.end() ? nullptr : &graph[update->value];
}

}  // namespace

GrowingState::GrowingState(Graph& graph, const std::string& name, std::int64_t capacity, Location location)
    : name_(name),
      capacity_(capacity),
      counter_(graph.state(length_name(name), Tensor(DType::i64, {}), location)),
      length_(length_symbol(name, capacity)) {
  make_op(ir::Truncate{length_}, {graph.iota(capacity, location), counter_}, location);
}

GraphTensor GrowingState::places(const Dim& count, Location location) const {
  GraphState& state = GraphState::of(counter_);
  if (count.bounds().low > capacity_) {
    fail(ErrorCode::shape_mismatch, "the cache '{}' has room for {} tokens, not for {} ({})", name_,
         capacity_, count, state.place(location));
  }
  state.graph.require({length_ + count, Requirement::Relation::at_most, capacity_,
                       fmt::format("the cache '{}' overflows. Rewind it, or give it a capacity above {} ({})",
                                   name_, capacity_, state.place(location))});
  return make_op(ir::Slice{0, length_, count}, {counter_.graph().iota(capacity_, location)}, location);
}

void GrowingState::advance(const Dim& count, Location location) const {
  GraphState& state = GraphState::of(counter_);
  const ir::Node* update = update_of(counter_);
  const ir::DimValue* total = update == nullptr ? nullptr : update->as<ir::DimValue>();
  if (total == nullptr)
    return counter_.update(state.make(ir::DimValue{length_ + count}, {}, location), location);
  const Dim earlier = total->dim - length_;
  ir::Inference check(name_, {}, state.place(location));
  check.unify(count, earlier, fmt::format("one layer appends {} tokens and another {}", earlier, count));
  for (Requirement& requirement : check.take_requirements()) state.graph.require(std::move(requirement));
}

GraphTensor GrowingState::append(const GraphTensor& buffer, const GraphTensor& entries, int axis,
                                 Location location) const {
  if (update_of(buffer) != nullptr) {
    fail(ErrorCode::invalid_argument, "a run can append to '{}' only once ({})", buffer.name(),
         GraphState::of(buffer).place(location));
  }
  const Dim count = entries.dim(axis, location);
  const GraphTensor grown =
      scatter(buffer, places(count, location), entries, axis, ScatterMode::replace, location);
  advance(count, location);
  buffer.update(grown, location);
  return make_op(ir::Slice{axis, 0, length_ + count}, {grown}, location);
}

}  // namespace sinter::nn
