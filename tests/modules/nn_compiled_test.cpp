// The layers as generated code. SINTER_TEST_TARGET picks the back end.
#include "sinter/codegen/compile.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/modules/nn_cases.hpp"
#include "sinter/tests/support/ways.hpp"

namespace sinter {
namespace {

using Floats = std::vector<float>;

void compile_natively(Graph& graph) {
  if (test::native_target().cuda_options()) {
    graph.compile(GenericCompiler{}, CudaCompiler{});
  } else {
    graph.compile(GenericCompiler{}, CpuCompiler{});
  }
}

// The transpose of an in by out matrix that is filled row by row with 1, 2, 3, 1, 2, 3, ...
void fill(const GraphTensor& weight) {
  const std::int64_t out = weight.dim(0).value();
  const std::int64_t in = weight.dim(1).value();
  Floats values(in * out);
  for (std::int64_t i = 0; i < in * out; ++i) values[i % out * in + i / out] = i % 3 + 1;
  weight.set(Tensor::of<float>({out, in}, values));
}

TEST_CASE("two Linears map [1,2,3] to [83,100], alone and in a batch, before and after compile") {
  Graph cx;
  const nn::Sequential model(nn::Linear<3, 4>(cx, {.bias = false}), nn::ReLU(),
                             nn::Linear<4, 2>(cx, {.bias = false}));
  for (const GraphTensor& weight : model.parameters()) fill(weight);
  const Shaped<2> alone = model(Shaped<3>(cx.input("one", {3}).set({1, 2, 3})));
  const Shaped<dynamic, 2> batch = model(
      Shaped<dynamic, 3>(cx.input("many", {cx.dim("batch"), 3}).set({{1, 2, 3}, {-1, 0, 0}, {1, 2, 3}})));
  alone.retrieve();
  batch.retrieve();
  for (const bool compiled : {false, true}) {
    if (compiled) compile_natively(cx);
    cx.execute();
    CHECK(alone.data() == Floats{83, 100});
    CHECK(batch.data() == Floats{83, 100, 0, 0, 83, 100});
  }
}

TEST_CASE("compiled layers have PyTorch's outputs and gradients") {
  test::LayerCases cases(DType::f32);
  compile_natively(cases.graph());
  cases.check(2e-5);
}

}  // namespace
}  // namespace sinter
