// No pass loses the ONNX node, or the module and C++ line, that a node came from.
#include <fmt/format.h>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/onnx/onnx.hpp"
#include "sinter/tests/codegen/inspected.hpp"
#include "sinter/tests/support/onnx_writer.hpp"

namespace sinter::test {
namespace {

using Names = std::set<std::string>;

Names origins_in(const Inspection::Pass& pass) {
  Names origins;
  for (const Inspection::Node& node : pass.nodes) {
    CHECK_MESSAGE(!node.origins.empty(), "%", node.id, " (", node.op, ") has no origin after ", pass.label);
    origins.insert(node.origins.begin(), node.origins.end());
  }
  return origins;
}

void check_none_is_lost(const Inspection& whole, std::string_view from = "import") {
  const auto start = std::ranges::find(whole.passes, from, &Inspection::Pass::label);
  REQUIRE(start != whole.passes.end());
  const Names first = origins_in(*start);
  for (const Inspection::Pass& pass : std::span(start, whole.passes.end())) {
    const Names left = origins_in(pass);
    for (const std::string& origin : first)
      CHECK_MESSAGE(left.contains(origin), pass.label, " lost ", origin);
  }
  for (const Inspection::Kernel& kernel : whole.kernels) CHECK_FALSE(kernel.origins.empty());
}

Names origins_of(const Inspection::Kernel& kernel) { return {kernel.origins.begin(), kernel.origins.end()}; }

Tensor weights(const Extents& extents, float start) {
  Tensor tensor(DType::f32, extents);
  for (float& value : tensor.mutable_data<float>()) value = start += 0.01F;
  return tensor;
}

Inspection inspect_onnx(const OnnxModel& model) {
  const std::string bytes = model.bytes();
  return inspect(onnx::load(std::as_bytes(std::span(bytes))), {.generated_code = false});
}

TEST_CASE("an ONNX transformer block's kernels cite exactly their own nodes") {
  OnnxModel model;
  model.input("x", DType::f32, {"n", 16});
  model.initializer("two", Tensor::scalar(DType::f32, 2))
      .initializer("small", Tensor::scalar(DType::f32, 1e-5));
  model.node("ReduceMean", {"x"}, {"mean"}, {{"axes", Extents{-1}}}).node("Sub", {"x", "mean"}, {"centred"});
  model.node("Pow", {"centred", "two"}, {"square"})
      .node("ReduceMean", {"square"}, {"variance"}, {{"axes", Extents{-1}}});
  model.node("Add", {"variance", "small"}, {"padded"}).node("Sqrt", {"padded"}, {"deviation"});
  model.node("Div", {"centred", "deviation"}, {"normed"});
  float start = 0;
  for (const std::string name : {"q", "k", "v"}) {
    ++start;
    model.initializer(name + "_weight", weights({16, 16}, start))
        .initializer(name + "_bias", weights({16}, start));
    model.node("MatMul", {"normed", name + "_weight"}, {name + "_product"})
        .node("Add", {name + "_product", name + "_bias"}, {name});
  }
  model.node("Transpose", {"k"}, {"keys"})
      .node("MatMul", {"q", "keys"}, {"products"})
      .node("Div", {"products", "two"}, {"scores"});
  model.node("Softmax", {"scores"}, {"shares"}).node("MatMul", {"shares", "v"}, {"y"}).output("y");

  const Inspection whole = inspect_onnx(model);
  check_none_is_lost(whole);
  REQUIRE(whole.kernels.size() == 3);
  CHECK(origins_of(whole.kernels[0]) == Names{"mean_node", "centred_node", "square_node", "variance_node",
                                              "padded_node", "deviation_node", "normed_node"});
  CHECK(origins_of(whole.kernels[1]) ==
        Names{"q_product_node", "k_product_node", "v_product_node", "q_node", "k_node", "v_node"});
  CHECK(origins_of(whole.kernels[2]) ==
        Names{"keys_node", "products_node", "scores_node", "shares_node", "y_node"});
  check_says(explain(whole, "v_product_node"), {"by merge-siblings", "It is in kernel 1: matmul"});
  check_says(explain(whole, "shares"), {"by find-attention", "It is in kernel 2: attention"});
  check_says(explain(whole, "k_weight"), {"is a constant", "It is read by kernel 1."});
}

TEST_CASE("a convolution's kernel does not cite the next layer, whose permute it cancelled") {
  OnnxModel model;
  model.input("x", DType::f32, {1, 4, 6, 6})
      .initializer("w1", weights({8, 4, 1, 1}, 0))
      .initializer("w2", weights({8, 8, 1, 1}, 1));
  model.initializer("ones", weights({8}, 1));
  model.node("Conv", {"x", "w1"}, {"first"})
      .node("BatchNormalization", {"first", "ones", "ones", "ones", "ones"}, {"norm"});
  model.node("Relu", {"norm"}, {"relu"}).node("Conv", {"relu", "w2"}, {"second"}).output("second");
  const Inspection whole = inspect_onnx(model);
  check_none_is_lost(whole);
  const auto kernel =
      std::ranges::find_if(whole.kernels, [](const auto& each) { return each.name.starts_with("conv"); });
  REQUIRE(kernel != whole.kernels.end());
  CHECK(origins_of(*kernel) == Names{"first_node", "norm_node", "relu_node"});
  for (const std::string name : {"first", "first_node"}) {
    const std::string text = explain(whole, name);
    CHECK(text.find("It is in kernel") == text.rfind("It is in kernel"));
    check_says(text, {fmt::format("It is in kernel {}: conv", kernel - whole.kernels.begin())});
  }
}

TEST_CASE("a fold of more nodes than the IR keeps origins for loses none") {
  OnnxModel model;
  model.input("x", DType::f32, {4}).initializer("c0", weights({4}, 0));
  for (int i = 1; i <= 30; ++i) model.node("Sin", {fmt::format("c{}", i - 1)}, {fmt::format("c{}", i)});
  const Inspection whole = inspect_onnx(model.node("Add", {"x", "c30"}, {"y"}).output("y"));
  CHECK(origins_in(whole.passes.back()).size() == 33);
  check_says(explain(whole, "c3_node"), {"by fold-constants", "is a constant", "read by kernel 0"});
}

TEST_CASE("modules keep their paths and C++ lines, forwards and backwards") {
  Graph graph;
  const GraphTensor x = graph.input("x", {2, graph.dim("n"), 16});
  const nn::TransformerEncoderLayer layer(
      graph, 16, 2, {.feedforward = 32, .dropout = 0, .activation = nn::Activation::gelu});
  const int line = __LINE__ + 1;
  const GraphTensor y = layer(x).retrieve("y");
  const Inspection forward = inspect(graph, {.generated_code = false});
  check_none_is_lost(forward);
  const std::string place = fmt::format("origins_test.cpp:{}", line);
  const auto cites = [&](const Inspection::Kernel& kernel) {
    return origins_of(kernel).contains(place + ", in TransformerEncoderLayer.linear1");
  };
  REQUIRE(std::ranges::count_if(forward.kernels, cites) == 1);
  const auto number = std::ranges::find_if(forward.kernels, cites) - forward.kernels.begin();
  check_says(explain(forward, "linear1"), {fmt::format("It is in kernel {}: matmul [2,n,32]", number)});
  check_says(explain(forward, place),
             {"It is in kernel 0", fmt::format("It is in kernel {}", forward.kernels.size() - 1)});

  grad(y, x).retrieve("dx");
  const Inspection backward = inspect(graph, {.generated_code = false});
  check_none_is_lost(backward, "differentiate");
  check_says(explain(backward, "linear1"), {"Its gradient is computed in kernel"});
}

}  // namespace
}  // namespace sinter::test
