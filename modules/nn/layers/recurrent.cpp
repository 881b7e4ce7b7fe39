#include "sinter/modules/nn/layers/recurrent.hpp"

#include <cmath>

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/nn/init.hpp"
#include "sinter/modules/nn/layers/activations.hpp"
#include "sinter/modules/nn/layers/checks.hpp"
#include "sinter/modules/nn/layers/linear.hpp"

namespace sinter::nn {
namespace {

GraphTensor hidden_of(const GraphTensor& state) { return state; }
GraphTensor hidden_of(const LSTMState& state) { return state.hidden; }

template <typename Carried>
Carried filled_with(const GraphTensor& tensor) {
  if constexpr (std::same_as<Carried, LSTMState>) {
    return {tensor, tensor};
  } else {
    return tensor;
  }
}

GraphTensor stacked(const Tensors& states) { return stack(states); }

LSTMState stacked(const std::vector<LSTMState>& states) {
  Tensors hidden;
  Tensors cells;
  for (const LSTMState& state : states) {
    hidden.push_back(state.hidden);
    cells.push_back(state.cell);
  }
  return {stack(hidden), stack(cells)};
}

GraphTensor select(const GraphTensor& x, int axis, std::int64_t index) {
  return squeeze(slice(x, axis, {index, index + 1}), axis);
}

int time_axis(const GraphTensor& x, const RecurrentOptions& options) {
  return options.batch_first && x.rank() == 3 ? 1 : 0;
}

}  // namespace

template <typename Carried>
Recurrent<Carried>::Recurrent(std::string kind, int gates, Graph& graph, std::int64_t in, std::int64_t hidden,
                              const RecurrentOptions& options, Location location)
    : Base(typename Base::Builtin{kind}), kind_(std::move(kind)), options_(options) {
  checked_size(kind_, "the input size", in, location);
  checked_size(kind_, "the hidden size", hidden, location);
  checked_size(kind_, "the number of layers", options.layers, location);
  checked_fraction(kind_, "the dropout", options.dropout, location);
  checked_dtype(kind_, options.dtype, location);
  const int directions = options.bidirectional ? 2 : 1;
  const std::int64_t rows = (Dim(hidden) * gates).value();
  for (int layer = 0; layer < options.layers; ++layer) {
    for (int direction = 0; direction < directions; ++direction) {
      const auto make = [&](std::string_view name, Extents extents) {
        return this->parameter(graph, fmt::format("{}_l{}{}", name, layer, direction == 0 ? "" : "_reverse"),
                               init::uniform(graph, std::move(extents), 1 / std::sqrt(hidden), options.dtype),
                               location);
      };
      weights_.push_back({make("weight_ih", {rows, layer == 0 ? in : directions * hidden}),
                          make("weight_hh", {rows, hidden})});
      if (!options.bias) continue;
      weights_.back().input_bias = make("bias_ih", {rows});
      weights_.back().hidden_bias = make("bias_hh", {rows});
    }
  }
}

// The input's part of every step is one matmul.
template <typename Carried>
GraphTensor Recurrent<Carried>::sweep(const GraphTensor& x, const Weights& weights, bool reverse,
                                      Carried& state) const {
  const int time = time_axis(x, options_);
  const std::int64_t length = x.dim(time).value();
  const GraphTensor from_inputs = linear(x, weights.input, weights.input_bias);
  Tensors outputs;
  outputs.reserve(length);
  for (std::int64_t i = 0; i < length; ++i) {
    state = step(select(from_inputs, time, reverse ? length - 1 - i : i),
                 linear(hidden_of(state), weights.hidden, weights.hidden_bias), state);
    outputs.push_back(hidden_of(state));
  }
  if (reverse) std::ranges::reverse(outputs);
  return stack(outputs, time);
}

template <typename Carried>
RecurrentResult<Carried> Recurrent<Carried>::forward(const GraphTensor& x,
                                                     const std::optional<Carried>& initial) const {
  if (x.rank() != 2 && x.rank() != 3) reject_input(kind_, "needs 3 axes, or 2 without a batch", x);
  const int time = time_axis(x, options_);
  if (!x.dim(time).is_static() || x.dim(time) == 0)
    reject_input(kind_, fmt::format("it is unrolled, so axis {} must have a fixed, positive length", time),
                 x);
  Shape state_shape{std::ssize(weights_), weights_.front().hidden.dim(1)};
  if (x.rank() == 3) state_shape.insert(state_shape.begin() + 1, x.dim(1 - time));
  Graph graph = x.graph();
  Carried start = initial ? *initial : filled_with<Carried>(zeros(graph, state_shape, x.dtype()));
  for_each_tensor(start, [&](const GraphTensor& tensor) {
    if (tensor.rank() != x.rank()) reject_input(kind_, "a state must be " + to_string(state_shape), tensor);
    expect_sizes(kind_, tensor, 0, state_shape);
  });

  const std::int64_t directions = options_.bidirectional ? 2 : 1;
  std::vector<Carried> states(weights_.size(), start);
  GraphTensor output = x;
  for (std::int64_t first = 0; first < std::ssize(weights_); first += directions) {
    const GraphTensor input = first > 0 && this->training() ? dropout(output, options_.dropout) : output;
    for (std::int64_t i = first; i < first + directions; ++i) {
      for_each_tensor(states[i], [&](GraphTensor& tensor) { tensor = select(tensor, 0, i); });
      const GraphTensor swept = sweep(input, weights_[i], i > first, states[i]);
      output = i > first ? concat({output, swept}, -1) : swept;
    }
  }
  return {output, stacked(states)};
}

template class Recurrent<GraphTensor>;
template class Recurrent<LSTMState>;

GraphTensor RNN::step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                      const GraphTensor&) const {
  const GraphTensor total = from_input + from_hidden;
  return nonlinearity_ == Nonlinearity::relu ? relu(total) : tanh(total);
}

// The gates are reset, update and new.
GraphTensor GRU::step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                      const GraphTensor& state) const {
  const Tensors input = split(from_input, 3, -1);
  const Tensors hidden = split(from_hidden, 3, -1);
  const GraphTensor candidate = tanh(input[2] + sigmoid(input[0] + hidden[0]) * hidden[2]);
  return candidate + sigmoid(input[1] + hidden[1]) * (state - candidate);
}

// The gates are input, forget, cell and output.
LSTMState LSTM::step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                     const LSTMState& state) const {
  const Tensors gates = split(from_input + from_hidden, 4, -1);
  const GraphTensor cell = sigmoid(gates[1]) * state.cell + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cell), cell};
}

}  // namespace sinter::nn
