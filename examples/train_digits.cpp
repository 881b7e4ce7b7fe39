// Trains a small convolutional network to read handwritten digits. It saves a checkpoint after each epoch,
// and goes on from one that it finds, to the very weights that an uninterrupted run would reach.
//
//   build/bin/train_digits "$(tools/fetch-digits)" digits.safetensors
//
// The digits are the test set of "Optical Recognition of Handwritten Digits" (E. Alpaydin, 1998), from the
// UCI Machine Learning Repository, as scikit-learn ships it.
#include <charconv>
#include <cmath>
#include <fstream>
#include <numbers>
#include <random>
#include <sstream>

#include <fmt/core.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/optim/optim.hpp"
#include "sinter/modules/weights/checkpoint.hpp"

namespace {

using namespace sinter;

constexpr std::int64_t side = 8;
constexpr int brightest = 16;
constexpr int epochs = 12;
constexpr std::size_t batch_size = 32;
constexpr double peak_rate = 3e-3;

struct Digit {
  std::array<float, side * side> pixels;
  int label;
};

int parse_number(std::string_view text, int most, std::string_view where) {
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (end == text.data() + text.size() && number >= 0 && number <= most) return number;
  throw std::runtime_error(fmt::format("{}: expected a number from 0 to {}, not '{}'", where, most, text));
}

std::vector<Digit> read_digits(const std::string& path) {
  std::ifstream file(path);
  std::vector<Digit> digits;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    const std::string where = fmt::format("{}:{}", path, digits.size() + 1);
    const auto next = [&](char end, int most) {
      std::string field;
      std::getline(fields, field, end);
      return parse_number(field, most, where);
    };
    Digit& digit = digits.emplace_back();
    for (float& pixel : digit.pixels) pixel = static_cast<float>(next(',', brightest)) / brightest;
    digit.label = next('\n', 9);
  }
  if (digits.size() < batch_size)
    throw std::runtime_error(fmt::format("cannot read a batch of digits from {}", path));
  return digits;
}

// The images and the labels.
std::vector<Tensor> make_batch(std::span<const Digit> digits) {
  std::vector<float> pixels;
  std::vector<std::int64_t> labels;
  for (const Digit& digit : digits) {
    pixels.insert(pixels.end(), digit.pixels.begin(), digit.pixels.end());
    labels.push_back(digit.label);
  }
  return {Tensor::of({std::ssize(digits), 1, side, side}, pixels), Tensor::of({std::ssize(digits)}, labels)};
}

nn::Sequential<> make_model(Graph& cx) {
  return nn::Sequential{nn::Conv2d(cx, 1, 16, 3, {.padding = 1, .bias = false}),
                        nn::BatchNorm(cx, 16),
                        nn::ReLU(),
                        nn::Conv2d(cx, 16, 32, 3, {.padding = 1, .bias = false}),
                        nn::BatchNorm(cx, 32),
                        nn::ReLU(),
                        nn::MaxPool2d(2),
                        nn::Flatten(),
                        nn::Dropout(0.25),
                        nn::Linear(cx, 32 * (side / 2) * (side / 2), 10)};
}

// Returns the mean loss. The order depends on the epoch alone, so a checkpoint need not hold it.
double train_epoch(Context& step, std::vector<Digit> digits, int epoch) {
  std::ranges::shuffle(digits, std::mt19937(epoch));
  double total = 0;
  for (std::span<const Digit> rest = digits; !rest.empty();) {
    const std::size_t count = std::min(batch_size, rest.size());
    total += step.run(make_batch(rest.first(count))).front().as_double(0) * count;
    rest = rest.subspan(count);
  }
  return total / digits.size();
}

void train(const std::string& digits_path, const std::string& checkpoint_path, int last_epoch) {
  std::vector<Digit> training;
  std::vector<Digit> held_out;
  for (int i = 0; const Digit& digit : read_digits(digits_path))
    (++i % 5 == 0 ? held_out : training).push_back(digit);

  Graph cx;
  const GraphTensor images = cx.input("images", {cx.dim("batch"), 1, side, side});
  const GraphTensor labels = cx.input("labels", {cx.dim("batch")}, DType::i64);
  const nn::Sequential<> model = make_model(cx);
  optim::AdamW optimizer(model.named_parameters());
  optimizer.minimize(nn::cross_entropy(model(images), labels).retrieve("loss"));
  model.eval();
  const Graph evaluation = cx.extract({sum(cast(equal(argmax(model(images), -1), labels), DType::i64))});
  fmt::print("{}\n{} digits to train on, {} held out\n", model.summary(), training.size(), held_out.size());

  // Both work on the graph's state: a run of the first is a whole training step.
  Context step = compile(cx).make_context({.state = cx.state()});
  Context count_right = compile(evaluation, {.fold_state = false}).make_context({.state = cx.state()});

  const StateDict state =
      checkpoint::join({{"model", model.state_dict()}, {"optimizer", optimizer.state_dict()}});
  int epoch = 0;
  if (std::filesystem::exists(checkpoint_path)) {
    epoch = parse_number(checkpoint::load(checkpoint_path, state).metadata["epoch"], epochs, checkpoint_path);
    fmt::print("resuming after epoch {}\n", epoch);
  }
  const auto accuracy = [&] {
    return 100 * count_right.run(make_batch(held_out)).front().as_double(0) / held_out.size();
  };
  while (epoch < last_epoch) {
    optimizer.set_learning_rate(peak_rate * (1 + std::cos(std::numbers::pi * epoch / epochs)) / 2);
    const double loss = train_epoch(step, training, ++epoch);
    checkpoint::save(checkpoint_path, state, {.metadata = {{"epoch", std::to_string(epoch)}}});
    fmt::print("epoch {:2}/{}  loss {:.4f}  held out {:.1f}%\n", epoch, epochs, loss, accuracy());
    std::fflush(stdout);
  }
  fmt::print("held-out accuracy: {:.1f}%\n", accuracy());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::fputs("usage: train_digits DIGITS.csv CHECKPOINT.safetensors [LAST_EPOCH]\n", stderr);
    return 2;
  }
  try {
    train(argv[1], argv[2], argc == 4 ? parse_number(argv[3], epochs, "LAST_EPOCH") : epochs);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "train_digits: %s\n", error.what());
    return 1;
  }
}
