#include "sinter/tools/bench/train/trainer.hpp"

#include <random>

#include "sinter/graph/types/format.hpp"
#include "sinter/modules/optim/optim.hpp"
#include "sinter/modules/weights/checkpoint.hpp"
#include "sinter/tools/bench/train/models.hpp"
#include "sinter/tools/cli/stopwatch.hpp"

namespace sinter::bench {
namespace {

using Batches = std::vector<std::array<Tensor, 2>>;

constexpr int seeded_batch_count = 20;

struct Network {
  StateDict weights;
  GraphTensor logits;
};

Network build_network(Graph& graph, std::string_view workload) {
  if (workload == "mlp") {
    const MlpSizes sizes;
    const nn::Sequential<> model = make_mlp(graph, sizes);
    return {model.state_dict(), model(graph.input("inputs", {sizes.batch, sizes.inputs}))};
  }
  const TransformerSizes sizes;
  const LanguageModel model(graph, sizes);
  return {model.state_dict(), model(graph.input("inputs", {sizes.batch, sizes.length}, DType::i64))};
}

// Floats from -1 to 1, and integers below `classes`.
Batches seeded_batches(const Signature& signature, std::int64_t classes) {
  std::mt19937 random;
  std::uniform_real_distribution<float> real(-1, 1);
  std::uniform_int_distribution<std::int64_t> integer(0, classes - 1);
  const auto draw = [&](const Port& port) {
    Tensor tensor(port.type.dtype, evaluate(port.type.shape));
    if (is_float(tensor.dtype())) {
      std::ranges::generate(tensor.mutable_data(), [&] { return real(random); });
    } else {
      std::ranges::generate(tensor.mutable_data<std::int64_t>(), [&] { return integer(random); });
    }
    return tensor;
  };
  Batches batches(seeded_batch_count);
  for (auto& batch : batches) batch = {draw(signature.inputs[0]), draw(signature.inputs[1])};
  return batches;
}

Tensor row_of(const Tensor& stack, std::int64_t row) {
  const std::size_t offset = row * (stack.bytes().size() / stack.extents()[0]);
  return Tensor(
      TensorView{stack.dtype(), std::span(stack.extents()).subspan(1), stack.bytes().data() + offset});
}

Batches read_batches(const std::filesystem::path& path) {
  const safetensors::Reader file(path);
  const Tensor inputs = file.get("inputs");
  const Tensor labels = file.get("labels");
  if (inputs.rank() == 0 || labels.rank() == 0 || inputs.size() == 0 ||
      inputs.extents()[0] != labels.extents()[0]) {
    fail(ErrorCode::invalid_file,
         "{}: inputs {} and labels {} are not the same number of batches, at least 1", path.string(),
         inputs.type(), labels.type());
  }
  Batches batches(inputs.extents()[0]);
  for (std::int64_t i = 0; i < std::ssize(batches); ++i) batches[i] = {row_of(inputs, i), row_of(labels, i)};
  return batches;
}

}  // namespace

Trainer::Trainer(const TrainerOptions& options) {
  Graph graph;
  const auto [weights, logits] = build_network(graph, options.workload);
  weights_ = weights;
  if (!options.weights.empty()) checkpoint::load(options.weights, weights_);

  const cli::Stopwatch compiling;
  const GraphTensor labels =
      graph.input("labels", Shape(logits.shape().begin(), logits.shape().end() - 1), DType::i64);
  optim::AdamW(weights_).minimize(nn::cross_entropy(logits, labels).retrieve("loss"));
  const Executable executable = compile(graph, options.compile);
  ContextOptions context = options.context;
  context.state = graph.state();
  context_ = executable.make_context(context);
  compile_ms_ = compiling.milliseconds();
  kernel_count_ = executable.kernel_count();

  for (const std::string& name : graph.state().names()) initial_state_.emplace(name, graph.state().get(name));
  batches_ = options.batches.empty() ? seeded_batches(executable.signature(), logits.dim(-1).value())
                                     : read_batches(options.batches);
}

float Trainer::step() {
  const auto& [inputs, labels] = batches_[steps_taken_++ % batches_.size()];
  float loss = 0;
  context_->run(std::array{inputs.view(), labels.view()}, std::array{MutableTensorView{.data = &loss}});
  return loss;
}

void Trainer::restart() {
  context_->state().set(initial_state_);
  steps_taken_ = 0;
}

}  // namespace sinter::bench
