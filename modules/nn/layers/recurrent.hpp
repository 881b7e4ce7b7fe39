// Recurrent layers, unrolled over their input's length, which must be a number and not a symbol.
#pragma once

#include "sinter/modules/nn/module.hpp"

namespace sinter::nn {

struct RecurrentOptions {
  int layers = 1;
  bool bias = true;
  bool batch_first = false;  // of the input and the output, but not of the states
  double dropout = 0;        // between layers
  bool bidirectional = false;
  DType dtype = DType::f32;
};

// An input is [length, batch, in], or [length, in]. A state is [layers * directions, batch, hidden], and
// zeros if it is not given.
template <typename Carried>
struct RecurrentResult {
  GraphTensor output;  // the last layer's at each step: [length, batch, directions * hidden]
  Carried state;       // after the last step

  auto tensors() { return std::tie(output, state); }
};

struct LSTMState {
  GraphTensor hidden;
  GraphTensor cell;

  auto tensors() { return std::tie(hidden, cell); }
};

// What RNN, GRU and LSTM have in common. `Carried` goes from each step to the next.
template <typename Carried>
class Recurrent : public ModuleOf<RecurrentResult<Carried>(GraphTensor, std::optional<Carried>)> {
  using Base = ModuleOf<RecurrentResult<Carried>(GraphTensor, std::optional<Carried>)>;

 public:
  RecurrentResult<Carried> operator()(const GraphTensor& x, const std::optional<Carried>& initial = {},
                                      Location location = Location::current()) const {
    return Base::operator()(x, initial, location);
  }

 protected:
  Recurrent(std::string kind, int gates, Graph& graph, std::int64_t in, std::int64_t hidden,
            const RecurrentOptions& options, Location location);

  RecurrentResult<Carried> forward(const GraphTensor& x,
                                   const std::optional<Carried>& initial) const override;
  // The next state, from the linear maps of a step's input and of the hidden state.
  virtual Carried step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                       const Carried& state) const = 0;

 private:
  // Of one direction of one layer.
  struct Weights {
    GraphTensor input;
    GraphTensor hidden;
    std::optional<GraphTensor> input_bias;
    std::optional<GraphTensor> hidden_bias;
  };

  GraphTensor sweep(const GraphTensor& x, const Weights& weights, bool reverse, Carried& state) const;

  std::string kind_;
  RecurrentOptions options_;
  std::vector<Weights> weights_;
};

class RNN : public Recurrent<GraphTensor> {
 public:
  enum class Nonlinearity { tanh, relu };

  RNN(Graph& graph, std::int64_t in, std::int64_t hidden, const RecurrentOptions& options = {},
      Nonlinearity nonlinearity = Nonlinearity::tanh, Location location = Location::current())
      : Recurrent("RNN", 1, graph, in, hidden, options, location), nonlinearity_(nonlinearity) {}

 private:
  GraphTensor step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                   const GraphTensor& state) const override;

  Nonlinearity nonlinearity_;
};

class GRU : public Recurrent<GraphTensor> {
 public:
  GRU(Graph& graph, std::int64_t in, std::int64_t hidden, const RecurrentOptions& options = {},
      Location location = Location::current())
      : Recurrent("GRU", 3, graph, in, hidden, options, location) {}

 private:
  GraphTensor step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                   const GraphTensor& state) const override;
};

class LSTM : public Recurrent<LSTMState> {
 public:
  LSTM(Graph& graph, std::int64_t in, std::int64_t hidden, const RecurrentOptions& options = {},
       Location location = Location::current())
      : Recurrent("LSTM", 4, graph, in, hidden, options, location) {}

 private:
  LSTMState step(const GraphTensor& from_input, const GraphTensor& from_hidden,
                 const LSTMState& state) const override;
};

}  // namespace sinter::nn
