// What all modules share: their trees, modes, hooks and summaries, and compile-time shapes.
#include <fmt/ranges.h>

#include "sinter/graph/ir/graph.hpp"
#include "sinter/modules/nn/nn.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter {
namespace {

using nn::Tensors;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

Strings names_of(const StateDict& tensors) {
  Strings names;
  names.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

std::string origin_of(const Graph& graph, const GraphTensor& tensor) {
  tensor.named("wanted");
  return graph.ir()[*graph.ir().find("wanted")].origins.front();
}

std::string here(std::string_view path, Location location = Location::current()) {
  return fmt::format("nn_module_test.cpp:{}, in {}", location.line(), path);
}

struct Block : nn::Module {
  explicit Block(Graph& cx) : up(add("up", nn::Linear(cx, 2, 3))), down(add("down", nn::Linear<3, 2>(cx))) {}

  GraphTensor forward(const GraphTensor& x) const override { return x + down(relu(up(x))); }

  nn::Linear<> up;
  nn::Linear<3, 2> down;
};

struct Scale : nn::Module {
  Scale(Graph& cx, double by) : factor(parameter(cx, "factor", Tensor::scalar(DType::f32, by))) {}

  GraphTensor forward(const GraphTensor& x) const override { return x * factor; }
  static inline const std::string origin = fmt::format("nn_module_test.cpp:{}", __LINE__ - 1);

  GraphTensor factor;
};

// (a * b, a + b), with a number and an integer tensor that take no part.
struct Mix : nn::ModuleOf<std::pair<GraphTensor, GraphTensor>(GraphTensor, int, Tensors)> {
  std::pair<GraphTensor, GraphTensor> forward(const GraphTensor& a, const int&,
                                              const Tensors& rest) const override {
    return {a * rest[0], a + rest[0]};
  }
};

TEST_CASE("a module lists its tensors by their paths") {
  Graph cx;
  const auto model = nn::Sequential(Block(cx), nn::BatchNorm(cx, 2), nn::Linear(cx, 2, 1, {.bias = false}));
  const Strings parameters{"0.up.weight", "0.up.bias", "0.down.weight", "0.down.bias",
                           "1.weight",    "1.bias",    "2.weight"};
  CHECK(names_of(model.named_parameters()) == parameters);
  CHECK(model.parameters().size() == parameters.size());
  CHECK(names_of(model.part("1").state_dict()) ==
        Strings{"weight", "bias", "running_mean", "running_var", "num_batches_tracked"});
  CHECK(model.state_dict().size() == parameters.size() + 3);
  CHECK(model.part("0.down").parameters().front().shape() == Shape{2, 3});
  CHECK_ERROR(model.part("0.side"), invalid_argument, "Sequential has no part '0.side'");
}

TEST_CASE("a tied parameter is trained once and saved under each name") {
  struct Tied : nn::Module {
    explicit Tied(const GraphTensor& shared) : weight(parameter("weight", shared)) {}
    GraphTensor forward(const GraphTensor& x) const override { return nn::linear(x, weight); }
    GraphTensor weight;
  };
  Graph cx;
  const nn::Embedding table(cx, 5, 2);
  const nn::Sequential model(table, Tied(table.weight()));
  CHECK(names_of(model.named_parameters()) == Strings{"0.weight"});
  CHECK(names_of(model.state_dict()) == Strings{"0.weight", "1.weight"});
  CHECK_ERROR(Tied(cx.scalar(1)), invalid_argument, "only a parameter can be tied");
}

TEST_CASE("a module outlives moves and copies, which share its mode and hooks") {
  Graph cx;
  const GraphTensor x = cx.input("x", {2}).set({1, 2});
  auto first = std::make_unique<Block>(cx);
  const GraphTensor before = (*first)(x).retrieve();
  std::vector<Block> blocks(3, *first);
  blocks.push_back(std::move(*first));
  int calls = 0;
  first->up.register_forward_pre_hook([&](Tensors&) { ++calls; });
  first->eval();
  first.reset();
  for (const Block& block : blocks) block(x).retrieve();
  cx.execute();
  for (const GraphTensor& output : cx.outputs()) CHECK(output.data() == before.data());
  CHECK(calls == 4);
  CHECK(blocks.back().parameters().size() == 4);
  CHECK_FALSE(blocks.front().down.training());
}

TEST_CASE("a frozen part gets no gradient") {
  Graph cx;
  const Block block(cx);
  block.up.freeze();
  CHECK(names_of(block.trainable_parameters()) == Strings{"down.weight", "down.bias"});
  block(cx.input("x", {2})).backward();
  CHECK_FALSE(block.up.weight().has_grad());
  CHECK(block.down.weight().has_grad());
  block.unfreeze();
  CHECK(block.trainable_parameters().size() == 4);
}

TEST_CASE("mistakes in a module's tree are errors") {
  struct Forgetful : nn::Module {
    explicit Forgetful(nn::Sequential<> part) : inner(std::move(part)) {}
    GraphTensor forward(const GraphTensor& x) const override { return nn::ReLU()(inner(x)); }
    void name(const std::string& text) { add(text, nn::ReLU()); }
    nn::Sequential<> inner;
  };
  Graph cx;
  const GraphTensor x = cx.input("x", {2});
  CHECK_ERROR(Forgetful(nn::Sequential(nn::Linear<2, 2>(cx)))(x), invalid_argument,
              "Forgetful calls a Sequential that is no module's part");
  CHECK_ERROR(Forgetful(nn::Sequential(nn::Dropout()))(x), invalid_argument, "no module's part");
  Forgetful harmless{nn::Sequential(nn::Tanh())};
  CHECK(harmless(x).shape() == Shape{2});
  harmless.name("layers.0");
  harmless.name("layers.1");
  CHECK_ERROR(harmless.name("layers.0"), invalid_argument, "clashes with its 'layers.0'");
  CHECK_ERROR(harmless.name("layers"), invalid_argument, "clashes");
  CHECK_ERROR(harmless.name(""), invalid_argument, "cannot name");
  nn::Sequential<> loop;
  CHECK_ERROR(loop.append(loop), invalid_argument, "a part of itself");
}

TEST_CASE("nodes and errors cite the user's line and the module's path") {
  Graph cx;
  const GraphTensor x = cx.input("x", {1, 3, 4});
  const nn::Sequential layers(nn::ReLU(), nn::TransformerEncoderLayer(cx, 4, 2, {.feedforward = 4}));
  CHECK(origin_of(cx, layers(x)) == here("Sequential.1.norm2"));
  CHECK(origin_of(cx, nn::Sequential(nn::ReLU(), Scale(cx, 2))(x)) == Scale::origin + ", in Sequential.1");
  CHECK_ERROR(nn::Linear(cx, 3, 2)(x), shape_mismatch, here("Linear"));
  CHECK_ERROR(Block(cx)(x), shape_mismatch, "in Block.up");
  CHECK(origin_of(cx, exp(x)) == fmt::format("nn_module_test.cpp:{}", __LINE__));
}

TEST_CASE("forward hooks run once each, in order, and may replace what they see") {
  Graph cx;
  const GraphTensor x = cx.input("x", {}).set({1});
  const Scale scale(cx, 2);
  std::string order;
  const HookHandle first = scale.register_forward_pre_hook([&](Tensors& inputs) {
    order += 'a';
    inputs[0] = inputs[0] + 1;
  });
  scale.register_forward_hook([&](const Tensors& inputs, Tensors& outputs) {
    order += 'c';
    outputs[0] = outputs[0] + inputs[0];
  });
  scale.register_forward_pre_hook([&](Tensors& inputs) {
    order += 'b';
    inputs[0] = inputs[0] * 10;
  });
  HookHandle once;
  once = scale.register_forward_hook([&](const Tensors&, Tensors&) {
    order += 'd';
    once.remove();
  });
  const GraphTensor all = scale(x).retrieve();
  first.remove();
  const GraphTensor fewer = scale(x).retrieve();
  cx.execute();
  cx.execute();
  CHECK(order == "abcdbc");
  CHECK(all.data() == Floats{60});
  CHECK(fewer.data() == Floats{30});

  scale.register_forward_hook([](const Tensors&, Tensors& outputs) { outputs.clear(); });
  CHECK_ERROR(scale(x), invalid_argument, "Scale: a hook left 0 tensors in the place of 1");
  CHECK_ERROR(scale.register_forward_hook({}), invalid_argument, "the hook is empty");
}

TEST_CASE("backward hooks nest, and change only the gradient through their own call") {
  Graph cx;
  const GraphTensor x = cx.input("x", {}).set({1});
  const Scale first(cx, 2);
  const Scale second(cx, 3);
  const nn::Sequential model(first, second);
  Strings order;
  for (const auto& [name, module] :
       std::map<std::string, nn::ModuleBase>{{"1", first}, {"2", second}, {"model", model}}) {
    module.register_full_backward_pre_hook(
        [&order, label = name](Tensors&) { order.push_back("pre " + label); });
    module.register_full_backward_hook(
        [&order, label = name](Tensors&, const Tensors&) { order.push_back(label); });
  }
  second.register_full_backward_pre_hook([](Tensors& gradients) { gradients[0] = gradients[0] * 10; });
  const HookHandle shift = first.register_full_backward_hook(
      [](Tensors& inputs, const Tensors& outputs) { inputs[0] = inputs[0] + outputs[0]; });
  const GraphTensor y = model(x) + x;
  CHECK(order.empty());
  const Tensors hooked = grad(y, {x, first.factor});
  CHECK(order == Strings{"pre model", "pre 2", "2", "pre 1", "1", "model"});
  shift.remove();
  const GraphTensor unshifted = grad(y, x).retrieve();
  for (const GraphTensor& gradient : hooked) gradient.retrieve();
  cx.execute();
  CHECK(hooked[0].data() == Floats{10 * 3 * 2 + 10 * 3 + 1});
  CHECK(hooked[1].data() == Floats{10 * 3});
  CHECK(unshifted.data() == Floats{10 * 3 * 2 + 1});
}

TEST_CASE("hooks see each tensor of a module with several inputs and outputs") {
  Graph cx;
  const GraphTensor a = cx.input("a", {}).set({2});
  const GraphTensor b = cx.input("b", {}).set({5});
  const Mix mix;
  mix.register_forward_hook([](const Tensors& inputs, Tensors& outputs) {
    CHECK(inputs.size() == 3);
    std::swap(outputs[0], outputs[1]);
  });
  Tensors seen;
  mix.register_full_backward_hook([&](Tensors& inputs, const Tensors& outputs) {
    seen = inputs;
    seen.insert(seen.end(), outputs.begin(), outputs.end());
  });
  const auto [sum, product] = mix(a, 7, {b, cx.iota(2)});
  grad(product.retrieve(), a);
  const GraphTensor gradients = stack(seen).retrieve();
  cx.execute();
  CHECK(product.data() == Floats{10});
  CHECK(gradients.data() == Floats{5, 2, 0, 1});
}

TEST_CASE("the backward hook of a module with no float input still runs") {
  Graph cx;
  const nn::Embedding table(cx, 3, 2);
  int calls = 0;
  table.register_full_backward_hook([&](Tensors& inputs, const Tensors& outputs) {
    CHECK(inputs.empty());
    CHECK(outputs.at(0).shape() == Shape{2, 2});
    ++calls;
  });
  table(cx.iota(2)).backward();
  CHECK(calls == 1);
}

TEST_CASE("a summary counts parameters, and the FLOPs of the latest call") {
  Graph cx;
  const nn::Linear shared(cx, 40, 40, {.bias = false});
  const nn::Sequential model(nn::Linear(cx, 3, 40), nn::ReLU(), shared, shared);
  shared.freeze();
  CHECK(model.summary().find("total  Sequential               1,760\n") != std::string::npos);
  model(cx.input("unused", {7, 3}));
  model(cx.input("x", {cx.dim("n"), 3}));
  CHECK(model.summary() ==
        "Path   Module      Output     Parameters   FLOPs\n"
        "0      Linear      f32[n,40]         160   280*n\n"
        "1      ReLU        f32[n,40]           0    40*n\n"
        "2      Linear      f32[n,40]       1,600  6400*n\n"
        "3      Linear      f32[n,40]       1,600  6400*n\n"
        "total  Sequential  f32[n,40]       1,760  6720*n\n"
        "Trainable parameters: 160\n");
}

TEST_CASE("types carry shapes through matmul, layers and Sequential") {
  Graph cx;
  const Shaped<2, 3> a(cx.input("a", {2, 3}));
  const Shaped<dynamic, 3> rows(cx.input("rows", {cx.dim("n"), 3}));
  const Shaped<5, 1, 3, 4> stacks(cx.input("stacks", {5, 1, 3, 4}));
  const Shaped<3> vector(cx.input("vector", {3}));
  static_assert(std::same_as<decltype(matmul(rows, transpose(a))), Shaped<dynamic, 2>>);
  CHECK(matmul(a, stacks).sizes == std::array<std::int64_t, 4>{5, 1, 2, 4});
  CHECK(matmul(vector, stacks).sizes == std::array<std::int64_t, 3>{5, 1, 4});
  CHECK(matmul(a, vector).sizes == std::array<std::int64_t, 1>{2});
  CHECK(matmul(vector, vector).rank() == 0);

  const nn::Sequential model(nn::ReLU(), nn::Linear<3, 4>(cx), nn::LayerNorm(cx, 4), nn::Linear<4, 2>(cx));
  static_assert(std::same_as<decltype(model), const nn::Sequential<3, 2>>);
  static_assert(std::same_as<decltype(model(rows)), Shaped<dynamic, 2>>);
  CHECK(nn::Sequential(model, nn::Tanh(), nn::Linear<2, 7>(cx))(a).sizes ==
        std::array<std::int64_t, 2>{2, 7});
  // Nothing is known across a layer whose type says nothing.
  const nn::Sequential mixed(nn::Linear<3, 4>(cx), nn::Linear(cx, 4, 5), nn::Linear<5, 1>(cx));
  static_assert(std::same_as<decltype(mixed(a)), GraphTensor>);
  nn::Sequential<> erased = mixed;
  erased = model;
  CHECK(names_of(erased.state_dict()) == names_of(model.state_dict()));

  const Shaped<dynamic, dynamic> loose = a;
  CHECK_ERROR((Shaped<2, 4>(loose)), shape_mismatch, "Shaped<2, 4>: the tensor has another shape: f32[2,3]");
  CHECK_ERROR((Shaped<2, 3>(rows)), shape_mismatch, "f32[n,3]");
  CHECK_ERROR(Shaped<dynamic>(cx.scalar(1)), shape_mismatch, "Shaped<dynamic>");
}

TEST_CASE("a user's module can state its sizes") {
  struct Doubled : nn::Mapping<3, 6> {
    GraphTensor forward(const GraphTensor& x) const override { return concat({x, x}, -1); }
  };
  struct Gram : nn::ModuleOf<Shaped<2, 2>(Shaped<2, 3>)> {
    Shaped<2, 2> forward(const Shaped<2, 3>& x) const override { return matmul(x, transpose(x)); }
  };
  Graph cx;
  const Shaped<2, 3> x(cx.input("x", {2, 3}));
  CHECK(nn::Sequential(Doubled(), nn::Linear<6, 1>(cx))(x).sizes == std::array<std::int64_t, 2>{2, 1});
  const Gram gram;
  CHECK(gram(x).shape() == Shape{2, 2});
  gram.register_forward_pre_hook([](Tensors& inputs) { inputs[0] = transpose(inputs[0]); });
  CHECK_ERROR(gram(x), shape_mismatch, "Shaped<2, 3>: the tensor has another shape: f32[3,2]");
}

}  // namespace
}  // namespace sinter
