// RNN, GRU and LSTM, unrolled over the sequence. One matmul projects the inputs of all steps.
#include "sinter/modules/onnx/operators/images.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// Each step adds its own nodes to the graph.
constexpr std::int64_t longest_sequence = 4096;

using Tensors = std::vector<GraphTensor>;
using Activation = std::function<GraphTensor(const GraphTensor&)>;

// The attribute activation_alpha or activation_beta. Each activation that has such a number takes the next.
class Coefficients {
 public:
  Coefficients(Call& call, std::string_view name)
      : values_(call.reals(name).value_or(std::vector<float>{})) {}

  double next(double by_default) { return taken_ < values_.size() ? values_[taken_++] : by_default; }

 private:
  std::vector<float> values_;
  std::size_t taken_ = 0;
};

Activation make_activation(std::string_view name, Coefficients& alphas, Coefficients& betas) {
  using X = const GraphTensor&;
  // ONNX Runtime takes these names in either case.
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  const auto is = [&](std::string_view known) { return std::ranges::equal(name, known, {}, lower, lower); };
  if (is("Sigmoid")) return [](X x) { return sigmoid(x); };
  if (is("Tanh")) return [](X x) { return tanh(x); };
  if (is("Relu")) return [](X x) { return relu(x); };
  if (is("Softsign")) return [](X x) { return x / (abs(x) + 1); };
  if (is("Softplus")) return [](X x) { return relu(x) + log1p(exp(-abs(x))); };
  if (is("LeakyRelu")) return [a = alphas.next(0.01)](X x) { return where(x < 0, x * a, x); };
  if (is("ThresholdedRelu")) return [a = alphas.next(1)](X x) { return where(x > a, x, 0); };
  if (is("Elu")) return [a = alphas.next(1)](X x) { return where(x < 0, expm1(x) * a, x); };
  if (is("Affine")) return [a = alphas.next(1), b = betas.next(0)](X x) { return x * a + b; };
  if (is("ScaledTanh")) return [a = alphas.next(1), b = betas.next(1)](X x) { return tanh(x * b) * a; };
  if (is("HardSigmoid"))
    return [a = alphas.next(0.2), b = betas.next(0.5)](X x) { return clip(x * a + b, 0, 1); };
  refuse("the activation {}", quote(name));
}

// What one direction of a layer computes with.
struct Cell {
  GraphTensor recurrence;  // [hidden, gates * hidden]
  GraphTensor bias;        // of the recurrence
  std::optional<GraphTensor> peepholes;
  std::span<const Activation> activations;
  std::optional<double> limit;

  GraphTensor recur(const GraphTensor& h) const { return matmul(h, recurrence) + bias; }
  GraphTensor gate(int activation, const GraphTensor& x) const {
    return activations[activation](limit ? clip(x, -*limit, *limit) : x);
  }
};

// What tells the three operators apart.
struct Kind {
  int gates = 1;
  int states = 1;                             // h, or h and c
  std::vector<std::string_view> activations;  // by default
  // The next states, from the projected input and the last ones.
  std::function<Tensors(const Cell&, const GraphTensor&, const Tensors&)> step;
};

enum class Direction { forward, reverse, both };

class Layer {
 public:
  Layer(Call& call, Kind kind)
      : call_(call),
        kind_(std::move(kind)),
        direction_(choice<Direction>(call, "direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == Direction::both ? 2 : 1),
        batch_first_(call.opset() >= 14 && call.flag("layout")),
        x_(batch_second(widened(call.input(0)))),
        hidden_(call.input(2).dim(-1)) {
    const std::optional<std::int64_t> stated = call.integer("hidden_size");
    if (stated && hidden_.is_static() && hidden_ != *stated)
      reject("hidden_size is {}, but R is {}", *stated, call.input(2).type());
    if (!x_.dim(0).is_static()) refuse("a sequence of the symbolic length {} (fix it with --dim)", x_.dim(0));
    if (x_.dim(0).value() > longest_sequence) refuse("more than {} steps", longest_sequence);
    read_activations();
  }

  Tensors outputs() {
    std::vector<Tensors> by_output(kind_.states + 1);
    for (int direction = 0; direction < directions_; ++direction) {
      const Tensors own = run(direction);
      for (std::size_t i = 0; i < own.size(); ++i) by_output[i].push_back(own[i]);
    }
    const GraphTensor y = stack(by_output[0], 1);
    Tensors results{batch_first_ ? permute(y, {2, 0, 1, 3}) : y};
    for (int i = 1; i <= kind_.states; ++i) results.push_back(stack(by_output[i], batch_first_ ? 1 : 0));
    for (GraphTensor& result : results) result = cast(result, call_.input(0).dtype());
    return results;
  }

 private:
  GraphTensor batch_second(const GraphTensor& x) const {
    if (x.rank() != 3) reject("{} does not have three axes", x.type());
    return batch_first_ ? swapaxes(x, 0, 1) : x;
  }

  void read_activations() {
    std::vector<std::string_view> names =
        call_.strings("activations").value_or(std::vector<std::string_view>{});
    if (names.empty()) {
      for (int i = 0; i < directions_; ++i)
        names.insert(names.end(), kind_.activations.begin(), kind_.activations.end());
    }
    // RNN's own default names two, whatever the direction.
    const std::size_t needed = kind_.activations.size() * directions_;
    if (names.size() != needed && (needed != 1 || names.size() != 2))
      reject("there are {} activations, not {}", names.size(), needed);
    Coefficients alphas(call_, "activation_alpha");
    Coefficients betas(call_, "activation_beta");
    for (const std::string_view name : names) activations_.push_back(make_activation(name, alphas, betas));
  }

  // One direction's part of an input, which has `shape` for each.
  GraphTensor part(const GraphTensor& all, int direction, const Shape& shape) const {
    const Shape expected = joined({{directions_}, shape});
    if (is_static(expected) && is_static(all.shape()) && all.shape() != expected)
      reject("{} does not have the shape {}", all.type(), to_string(expected));
    return squeeze(slice(reshape(widened(all), expected), 0, {direction, direction + 1}), 0);
  }

  GraphTensor blank(const Shape& shape) const { return zeros(call_.graph(), shape, x_.dtype()); }

  Tensors first_states(int direction) const {
    const Shape shape{x_.dim(1), hidden_};
    Tensors states(kind_.states, blank(shape));
    for (int i = 0; i < kind_.states; ++i) {
      if (call_.has_input(5 + i)) states[i] = part(batch_second(call_.input(5 + i)), direction, shape);
    }
    return states;
  }

  // Every step's h, followed by the last states.
  Tensors run(int direction) const {
    const Dim width = hidden_ * kind_.gates;
    const Tensors biases =
        split(call_.has_input(3) ? part(call_.input(3), direction, {2 * width}) : blank({2 * width}), 2, 0);
    const std::size_t count = kind_.activations.size();
    Cell cell{transpose(part(call_.input(2), direction, {width, hidden_})), biases[1], std::nullopt,
              std::span(activations_).subspan(direction * count, count), call_.real("clip")};
    if (kind_.states == 2 && call_.has_input(7))
      cell.peepholes = part(call_.input(7), direction, {3 * hidden_});
    const GraphTensor projected =
        matmul(x_, transpose(part(call_.input(1), direction, {width, x_.dim(2)}))) + biases[0];
    const std::optional<GraphTensor> lengths = call_.optional_input(4);

    const std::int64_t steps = x_.dim(0).value();
    const bool backwards = direction_ == Direction::reverse || direction == 1;
    Tensors states = first_states(direction);
    Tensors sequence(steps, states[0]);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t t = backwards ? steps - 1 - i : i;
      Tensors next = kind_.step(cell, squeeze(slice(projected, 0, {t, t + 1}), 0), states);
      sequence[t] = next[0];
      if (lengths) {
        // Beyond its end, a sequence gives zeros and its states stand still.
        const GraphTensor running = reshape(*lengths, {x_.dim(1), 1}) > t;
        sequence[t] = where(running, next[0], 0);
        for (int k = 0; k < kind_.states; ++k) next[k] = where(running, next[k], states[k]);
      }
      states = std::move(next);
    }
    states.insert(states.begin(), steps == 0 ? blank({0, x_.dim(1), hidden_}) : stack(sequence));
    return states;
  }

  Call& call_;
  Kind kind_;
  Direction direction_;
  int directions_;
  bool batch_first_;
  GraphTensor x_;  // [steps, batch, features]
  Dim hidden_;
  std::vector<Activation> activations_;
};

Results import_rnn(Call& call) {
  const auto step = [](const Cell& cell, const GraphTensor& x, const Tensors& last) {
    return Tensors{cell.gate(0, x + cell.recur(last[0]))};
  };
  return Layer(call, {1, 1, {"Tanh"}, step}).outputs();
}

// The gates are update, reset and candidate.
Results import_gru(Call& call) {
  const bool reset_last = call.flag("linear_before_reset");
  const auto step = [&](const Cell& cell, const GraphTensor& x, const Tensors& last) {
    const GraphTensor& h = last[0];
    const Tensors given = split(x, 3, 1);
    const Tensors recurred = split(cell.recur(h), 3, 1);
    const GraphTensor update = cell.gate(0, given[0] + recurred[0]);
    const GraphTensor reset = cell.gate(0, given[1] + recurred[1]);
    const Range third{2 * h.dim(1)};
    const GraphTensor kept =
        reset_last ? reset * recurred[2]
                   : matmul(reset * h, slice(cell.recurrence, 1, third)) + slice(cell.bias, 0, third);
    return Tensors{(1 - update) * cell.gate(1, given[2] + kept) + update * h};
  };
  return Layer(call, {3, 1, {"Sigmoid", "Tanh"}, step}).outputs();
}

// The gates are input, output, forget and candidate.
Results import_lstm(Call& call) {
  const bool coupled = call.flag("input_forget");
  const auto step = [&](const Cell& cell, const GraphTensor& x, const Tensors& last) {
    const Tensors sums = split(x + cell.recur(last[0]), 4, 1);
    const auto gate = [&](int index, const GraphTensor& c) {
      return cell.gate(0,
                       cell.peepholes ? sums[index] + split(*cell.peepholes, 3, 0)[index] * c : sums[index]);
    };
    const GraphTensor input = gate(0, last[1]);
    const GraphTensor c = (coupled ? 1 - input : gate(2, last[1])) * last[1] + input * cell.gate(1, sums[3]);
    return Tensors{gate(1, c) * cell.activations[2](c), c};
  };
  return Layer(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step}).outputs();
}

constexpr std::string_view limits = "The sequence has a fixed length, of at most 4096.";

constexpr auto table = std::to_array<Operator>({
    {"RNN", 7, import_rnn, limits},
    {"GRU", 7, import_gru, limits},
    {"LSTM", 7, import_lstm, limits},
});

}  // namespace

std::span<const Operator> recurrent_operators() { return table; }

}  // namespace sinter::onnx
