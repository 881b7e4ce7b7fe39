#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/tests/runtime/serving/served_model.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {

// It has a kernel of each family that a transformer needs.
Graph served_graph(int version) {
  Graph cx;
  Random random(version);
  const auto weights = [&](const Extents& extents) {
    return cx.constant(random.tensor(DType::f32, extents));
  };
  const Dim n = cx.dim("n");
  const GraphTensor x = cx.input("x", {n, served_width});
  const GraphTensor hidden = layer_norm(gelu(matmul(x, weights({served_width, 512}))));
  const GraphTensor heads = reshape(hidden, {n, 2, 8, 32});
  const GraphTensor mixed = reshape(attention(heads, heads, heads), {n, 512}) + mean(x, {1}, true);
  softmax(matmul(mixed, weights({512, 100})) / 16).retrieve("y");
  return cx;
}

Executable served_model(int version) { return compile(served_graph(version)); }

}  // namespace sinter::test
