#include "sinter/modules/nn/layers/activations.hpp"

#include "sinter/graph/graph_state.hpp"
#include "sinter/modules/nn/layers/checks.hpp"

namespace sinter::nn {

GraphTensor dropout(const GraphTensor& x, double probability, Location location) {
  if (!is_float(x.dtype()))
    reject(ErrorCode::type_mismatch, "dropout", "needs a floating-point operand", x, location);
  if (checked_fraction("dropout", "the probability", probability, location) == 0) return x;
  if (probability == 1) return Operand(x, location) * 0;
  Graph graph = x.graph();
  const GraphTensor kept = Operand(uniform(graph, x.shape(), {}, location), location) >= probability;
  const GraphTensor scale = graph.scalar(1 / (1 - probability), x.dtype(), location);
  return Operand(x, location) * where(kept, {scale, location}, 0);
}

Dropout::Dropout(double probability, Location location)
    : SameShape(Builtin{.kind = "Dropout", .has_mode = true}),
      probability_(checked_fraction("Dropout", "the probability", probability, location)) {}

GraphTensor Dropout::forward(const GraphTensor& x) const { return training() ? dropout(x, probability_) : x; }

}  // namespace sinter::nn
