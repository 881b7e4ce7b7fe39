// A workload's whole training step, compiled for the CPU, and the batches that it goes through.
#pragma once

#include <filesystem>

#include "sinter/codegen/compile.hpp"
#include "sinter/modules/state_dict.hpp"

namespace sinter::bench {

struct TrainerOptions {
  std::string workload;  // mlp or transformer
  // Each of these is seeded if its path is empty.
  std::filesystem::path weights;
  std::filesystem::path batches;  // `inputs` and `labels`, each stacked along a first axis
  CompileOptions compile;
  ContextOptions context;
};

class Trainer {
 public:
  explicit Trainer(const TrainerOptions& options);

  // Trains on the next batch, and gives its loss.
  float step();
  // Goes back to before the first step.
  void restart();
  std::int64_t steps_taken() const { return steps_taken_; }

  const StateDict& weights() const { return weights_; }
  Context& context() { return *context_; }
  int kernel_count() const { return kernel_count_; }
  // From having the network and its weights to being ready to run.
  double compile_ms() const { return compile_ms_; }

 private:
  StateDict weights_;
  NamedTensors initial_state_;
  std::vector<std::array<Tensor, 2>> batches_;
  std::optional<Context> context_;
  std::int64_t steps_taken_ = 0;
  int kernel_count_ = 0;
  double compile_ms_ = 0;
};

}  // namespace sinter::bench
