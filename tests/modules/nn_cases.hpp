// Each layer, filled by a formula, beside what PyTorch makes of the same.
#pragma once

#include "sinter/modules/nn/nn.hpp"

namespace sinter::test {

// The cases of tools/nn_reference.py, all in one graph.
class LayerCases {
 public:
  explicit LayerCases(DType dtype);

  Graph& graph() { return graph_; }
  // Runs the graph once, and checks the names, shapes, outputs, gradients and running statistics.
  void check(double tolerance);

 private:
  struct Result {
    std::string label;
    GraphTensor tensor;
  };

  template <typename Layer, typename Call>
  void add(const std::string& name, const Layer& layer, const std::vector<Shape>& shapes, const Call& call);
  template <typename Layer>
  void add(const std::string& name, const Layer& layer, const Shape& shape);
  GraphTensor input(const Shape& shape, int phase);
  GraphTensor counting(const Shape& shape);

  void add_simple_cases();
  void add_spatial_cases();
  void add_attention_cases();
  void add_recurrent_cases();

  DType dtype_;
  Graph graph_;
  Dim batch_ = graph_.dim("batch");
  std::vector<Result> results_;
};

}  // namespace sinter::test
