// A MODEL on its way to being run: by its own code if it is an artifact, else compiled or from the cache.
#pragma once

#include "sinter/runtime/artifact/contents.hpp"
#include "sinter/runtime/log.hpp"
#include "sinter/tools/cli/options.hpp"

namespace sinter::cli {

class Runnable {
 public:
  // As `load_model`. An artifact whose code is not what the options ask for is compiled again, with a notice.
  Runnable(const ModelOptions& model, const NamedTensors& inputs, BackendOptions backend);

  bool has_code() const { return stored_.has_value(); }
  // If it has code, only the structure: the weights are zeros.
  const Graph& graph() const { return graph_; }
  // With an artifact's own target, unless another was asked for.
  const BackendOptions& backend() const { return backend_; }

  // These give up a graph that has to be compiled. What the cache has to say from `least` up becomes a
  // notice.
  Executable executable(LogLevel least = LogLevel::warning);
  std::vector<Tensor> run(std::span<const Tensor> inputs);

 private:
  std::string name_;
  BackendOptions backend_;
  std::optional<artifact::Contents> stored_;
  Graph graph_;
};

}  // namespace sinter::cli
