#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/run_sizes.hpp"

namespace sinter {
namespace {

ir::HostCall call_of(TensorType type, HostFunction function) {
  return {std::move(type), std::make_shared<const HostFunction>(std::move(function))};
}

Dim new_symbol(GraphState& state, Interval bounds) {
  const std::vector<Dim> used = all_symbols(state.graph.signature());
  for (int number = 0;; ++number) {
    const std::string name = fmt::format("nonzero_{}", number);
    if (!state.symbols.contains(name) && std::ranges::count(used, name, &Dim::symbol_name) == 0)
      return state.symbols.emplace(name, Dim::symbol(name, bounds)).first->second;
  }
}

// The positions of a vector's true elements. The others are scattered too, from the end backwards, so that no
// two land on the same place.
GraphTensor true_positions(const GraphTensor& flags, Location location) {
  const auto here = [&](const GraphTensor& tensor) { return Operand(tensor, location); };
  const Dim length = flags.shape().front();
  const GraphTensor ones = cast(flags, DType::i64, location);
  const GraphTensor positions = flags.graph().iota(length, location);
  const Operand rank = here(here(cumsum(ones, 0, {}, location)) - 1);
  const GraphTensor places = where(flags, rank, rank - positions);
  const GraphTensor packed = scatter(positions, places, positions, 0, ScatterMode::replace, location);
  const Dim count = new_symbol(GraphState::of(flags), {0, length.bounds().high});
  return make_op(ir::Truncate{count}, {packed, sum(ones, {}, false, location)}, location);
}

}  // namespace

GraphTensor tap(const GraphTensor& x, std::function<void(const Tensor&)> callback, Location location) {
  if (!callback) reject(ErrorCode::invalid_argument, "tap", "the callback is empty", x, location);
  const auto deliver = [callback = std::move(callback)](std::span<const TensorView> operands,
                                                        const MutableTensorView&) {
    callback(Tensor(operands.front()));
  };
  GraphState& state = GraphState::of(x);
  const ir::Value call =
      state.builder(location).make(call_of({DType::boolean, {0}}, deliver), {state.value_of(x, location)});
  state.graph.add_output("", call, ir::Output::Role::effect);
  return x;
}

GraphTensor host_call(const std::vector<GraphTensor>& operands, TensorType type, HostFunction function,
                      Location location) {
  if (operands.empty()) {
    fail(ErrorCode::invalid_argument, "host_call: needs at least one operand ({}:{})", location.file_name(),
         location.line());
  }
  if (!function)
    reject(ErrorCode::invalid_argument, "host_call", "the function is empty", operands.front(), location);
  return make_op(call_of(std::move(type), std::move(function)), operands, location);
}

GraphTensor nonzero(const GraphTensor& x, Location location) {
  const GraphTensor flags = reshape(cast(x, DType::boolean, location), {element_count(x.shape())}, location);
  const GraphTensor positions = unsqueeze(true_positions(flags, location), 1, location);
  if (x.rank() == 0) return make_op(ir::Slice{1, 0, 0}, {positions}, location);

  std::vector<GraphTensor> columns(x.rank(), positions);
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Operand size(x.graph().dim_value(x.shape()[axis], DType::i64, location), location);
    columns[axis - 1] = columns[axis] / size;
    columns[axis] = mod(columns[axis], size);
  }
  return concat(columns, 1, location);
}

}  // namespace sinter
