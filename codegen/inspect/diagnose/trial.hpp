// One graph on one set of inputs: what it should give, and what each stage of the compiler makes it give.
#pragma once

#include "sinter/codegen/generate.hpp"
#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/passes/pipeline.hpp"

namespace sinter::diagnose {

// The compiler that is on trial.
struct Stages {
  std::function<ir::Graph(ir::Graph, const PassOptions&)> optimize = passes::optimize;
  std::function<LoweredProgram(const fusion::Plan&, const Target&)> lower = lower_for;
};

// As the public `verify`, for a compiler with stages of one's own.
Verification verify(const Stages& stages, const Graph& graph, std::span<const Tensor> inputs,
                    const VerifyOptions& options);

// What a run gives.
struct Outcome {
  std::vector<Tensor> results;
  State state;
  std::string failure;  // instead, if it met an index out of range
};

using Checks = std::vector<Verification::Output>;

// "output 'y': 1 of 6 elements differ; ...", for the first that is wrong. Empty if none is.
std::string first_fault(const Checks& checks);

class Trial {
 public:
  // `stages` and `options` must outlive it.
  Trial(const Stages& stages, const VerifyOptions& options, ir::Graph source, std::vector<Tensor> inputs);

  const Stages& stages() const { return stages_; }
  const VerifyOptions& options() const { return options_; }
  const ir::Graph& source() const { return source_; }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  void note(const std::string& activity) const;

  ir::Graph optimize(const PassOptions& options) const { return stages_.optimize(source_, options); }
  Outcome evaluate(const ir::Graph& graph) const;
  Outcome run(const fusion::Plan& plan) const;
  // Through all the stages that the options ask for.
  Outcome compile_and_run() const;

  // Against the source's outputs. Further results are ignored.
  Checks check(const Outcome& outcome) const;
  Verification::Output check(const Tensor& actual, const Tensor& expected) const;

 private:
  const Stages& stages_;
  const VerifyOptions& options_;
  ir::Graph source_;
  std::vector<Tensor> inputs_;
  Outcome expected_;
};

// The value of every live node of a graph that has no gradient requests.
struct NodeValues {
  NodeValues(const ir::Graph& graph, std::span<const Tensor> inputs);

  ir::ValueMap<std::optional<Tensor>> tensors;
  Bindings sizes;
};

}  // namespace sinter::diagnose
