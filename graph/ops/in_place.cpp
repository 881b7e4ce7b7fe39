#include "sinter/graph/gradient.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

bool shares_with_leaf(const GraphState& state, const TensorCell& cell) {
  ir::Value value = cell.source;
  while (!state.leaves.contains(value)) {
    const ir::Node& node = state.graph[value];
    if (value <= cell.family->base || !(is_view(node.op) || node.is<ir::Detach>()))
      return state.leaves.contains(cell.family->base);
    value = node.input(0);
  }
  return true;
}

void check_may_change(const GraphTensor& x, const GraphTensor& result, Location location) {
  const GraphState& state = GraphState::of(x);
  const TensorCell& cell = GraphState::cell_of(x);
  const auto refuse = [&](ErrorCode code, std::string_view problem) {
    reject(code, "in-place op", problem, x, location);
  };
  if (state.no_grad_depth == 0 && shares_with_leaf(state, cell))
    refuse(ErrorCode::invalid_argument,
           "a leaf that requires a gradient, or a view of one, can change only in a NoGrad scope");
  if (cell.source != cell.family->base && state.graph[cell.family->base].is_state())
    refuse(ErrorCode::invalid_argument, "state cannot be changed through a view. Change the state itself");
  if (state.graph[cell.source].is_state() && state.value_of(x.updated(), location) != cell.value) {
    refuse(ErrorCode::version_mismatch,
           "this would undo a later update of the state. Update it from `updated()` instead");
  }
  if (result.rank() != x.rank() ||
      !std::ranges::equal(result.shape(), x.shape(),
                          [](const Dim& a, const Dim& b) { return (a == 1) == (b == 1); }))
    refuse(ErrorCode::shape_mismatch, fmt::format("its result {} does not fit", result.type()));
}

GraphTensor rebind(const GraphTensor& x, const GraphTensor& result, Location location) {
  check_may_change(x, result, location);
  GraphState& state = GraphState::of(x);
  TensorCell& cell = GraphState::cell_of(x);
  ir::Builder build = state.builder(location);
  ir::Value value = build.make(ir::Reshape{x.shape()}, {state.value_of(result, location)});
  if (state.no_grad_depth > 0 && is_float(x.dtype())) {  // gradients pass as if nothing had happened
    const ir::Value upstream = build.make(ir::Upstream{}, {value});
    value = build.make(ir::CustomGradient{}, {upstream, cell.value, upstream});
  }
  if (state.graph[cell.source].is_state()) x.update(state.handle(value), location);
  cell.value = value;
  cell.version = ++cell.family->version;
  cell.family->changed_at = state.place(location);
  return x;
}

GraphTensor rebind(const Operand& x, const GraphTensor& result) {
  return rebind(std::get<GraphTensor>(x.value), result, x.location);
}

}  // namespace

GraphTensor copy_(const GraphTensor& x, const Operand& value) {
  const Location location = value.location;
  return rebind(x, where(x.graph().scalar(1, DType::boolean, location), value, x), location);
}

GraphTensor add_(const GraphTensor& x, const Operand& other) {
  return rebind(x, Operand(x, other.location) + other, other.location);
}

GraphTensor sub_(const GraphTensor& x, const Operand& other) {
  return rebind(x, Operand(x, other.location) - other, other.location);
}

GraphTensor mul_(const GraphTensor& x, const Operand& other) {
  return rebind(x, Operand(x, other.location) * other, other.location);
}

GraphTensor div_(const GraphTensor& x, const Operand& other) {
  return rebind(x, Operand(x, other.location) / other, other.location);
}

GraphTensor floor_div_(const GraphTensor& x, const Operand& other) {
  return rebind(x, floor_div({x, other.location}, other), other.location);
}

GraphTensor mod_(const GraphTensor& x, const Operand& other) {
  return rebind(x, mod({x, other.location}, other), other.location);
}

GraphTensor pow_(const GraphTensor& x, const Operand& other) {
  return rebind(x, pow({x, other.location}, other), other.location);
}

GraphTensor minimum_(const GraphTensor& x, const Operand& other) {
  return rebind(x, minimum({x, other.location}, other), other.location);
}

GraphTensor maximum_(const GraphTensor& x, const Operand& other) {
  return rebind(x, maximum({x, other.location}, other), other.location);
}

GraphTensor clip_(const GraphTensor& x, const Operand& low, const Operand& high) {
  return rebind(x, clip({x, low.location}, low, high), low.location);
}

GraphTensor round_(const GraphTensor& x, int decimals, Location location) {
  return rebind(x, round({x, location}, decimals), location);
}

GraphTensor neg_(const Operand& x) { return rebind(x, neg(x)); }
GraphTensor abs_(const Operand& x) { return rebind(x, abs(x)); }
GraphTensor sign_(const Operand& x) { return rebind(x, sign(x)); }
GraphTensor reciprocal_(const Operand& x) { return rebind(x, reciprocal(x)); }
GraphTensor square_(const Operand& x) { return rebind(x, square(x)); }
GraphTensor cube_(const Operand& x) { return rebind(x, cube(x)); }
GraphTensor sqrt_(const Operand& x) { return rebind(x, sqrt(x)); }
GraphTensor exp_(const Operand& x) { return rebind(x, exp(x)); }
GraphTensor exp2_(const Operand& x) { return rebind(x, exp2(x)); }
GraphTensor expm1_(const Operand& x) { return rebind(x, expm1(x)); }
GraphTensor log_(const Operand& x) { return rebind(x, log(x)); }
GraphTensor log2_(const Operand& x) { return rebind(x, log2(x)); }
GraphTensor log1p_(const Operand& x) { return rebind(x, log1p(x)); }
GraphTensor floor_(const Operand& x) { return rebind(x, floor(x)); }
GraphTensor ceil_(const Operand& x) { return rebind(x, ceil(x)); }
GraphTensor relu_(const Operand& x) { return rebind(x, relu(x)); }
GraphTensor sigmoid_(const Operand& x) { return rebind(x, sigmoid(x)); }
GraphTensor swish_(const Operand& x) { return rebind(x, swish(x)); }
GraphTensor erf_(const Operand& x) { return rebind(x, erf(x)); }
GraphTensor sin_(const Operand& x) { return rebind(x, sin(x)); }
GraphTensor cos_(const Operand& x) { return rebind(x, cos(x)); }
GraphTensor tan_(const Operand& x) { return rebind(x, tan(x)); }
GraphTensor asin_(const Operand& x) { return rebind(x, asin(x)); }
GraphTensor acos_(const Operand& x) { return rebind(x, acos(x)); }
GraphTensor atan_(const Operand& x) { return rebind(x, atan(x)); }
GraphTensor sinh_(const Operand& x) { return rebind(x, sinh(x)); }
GraphTensor cosh_(const Operand& x) { return rebind(x, cosh(x)); }
GraphTensor tanh_(const Operand& x) { return rebind(x, tanh(x)); }
GraphTensor asinh_(const Operand& x) { return rebind(x, asinh(x)); }
GraphTensor acosh_(const Operand& x) { return rebind(x, acosh(x)); }
GraphTensor atanh_(const Operand& x) { return rebind(x, atanh(x)); }

}  // namespace sinter
