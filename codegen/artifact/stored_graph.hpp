// An artifact's graph: text whose large tensors are, where they can be, those that the kernels read.
#pragma once

#include "sinter/codegen/constants.hpp"
#include "sinter/graph/ir/graph.hpp"
#include "sinter/runtime/artifact/contents.hpp"

namespace sinter::artifact {

// Fills in the graph and the weights of `contents`, in step with the packing of one variant's constants.
class GraphRecorder {
 public:
  GraphRecorder(const ir::Graph& graph, Contents& contents);

  // Lets go of each tensor that can be read back from the pool's panels.
  void before_packing(const ConstantPool& pool);
  void after_packing(const SharedBytes& panels);

 private:
  Contents& contents_;
  std::vector<Tensor> tensors_;  // for each of the contents' weights
};

// Throws `invalid_file`. An error calls the contents `name`.
ir::Graph restore_graph(const Contents& contents, const std::string& name);
// The same with zeros for its large tensors, which costs next to nothing.
ir::Graph restore_outline(const Contents& contents, const std::string& name);

}  // namespace sinter::artifact
