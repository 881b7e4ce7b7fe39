// Convolution, pooling and padding: the reference against PyTorch, and generated code against the reference.
#include "sinter/codegen/compile.hpp"
#include "sinter/graph/gradient.hpp"
#include "sinter/graph/ir/graph.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/graph/expect.hpp"

namespace sinter::test {
namespace {

using Operands = std::vector<GraphTensor>;

Tensor values(const Extents& extents, const std::vector<double>& elements) {
  return tensor_of(DType::f32, extents, elements);
}

// Element i is 7 * i % modulus - modulus / 2.
Tensor pattern(const Extents& extents, int modulus = 11) {
  std::vector<double> elements(element_count(extents));
  const int middle = modulus / 2;
  for (int i = 0; i < std::ssize(elements); ++i) elements[i] = 7 * i % modulus - middle;
  return values(extents, elements);
}

GraphTensor next_input(Graph& graph, Shape shape, DType dtype = DType::f32) {
  return graph.input("x" + std::to_string(graph.inputs().size()), std::move(shape), dtype);
}

void retrieve_with_gradients(const GraphTensor& y, const Operands& xs) {
  Graph graph = y.graph();
  y.retrieve();
  for (const GraphTensor& gradient : grad(y, xs, next_input(graph, y.shape(), y.dtype())))
    gradient.retrieve();
}

// The way for checks whose subject is not the instruction set.
std::vector<Way> native_way() { return {{native_target()}}; }

// Formulas in one graph, each with the results that it must give.
class KnownResults {
 public:
  // After the value, `expected` may hold each input's gradient, where the value's own is `pattern(shape, 5)`.
  void add(const std::function<GraphTensor(const Operands&)>& formula, const std::vector<Tensor>& inputs,
           const std::vector<Tensor>& expected) {
    Operands xs;
    xs.reserve(inputs.size());
    for (const Tensor& input : inputs) xs.push_back(next_input(graph_, input.type().shape));
    inputs_.insert(inputs_.end(), inputs.begin(), inputs.end());
    expected_.insert(expected_.end(), expected.begin(), expected.end());
    if (expected.size() == 1) {
      formula(xs).retrieve();
    } else {
      retrieve_with_gradients(formula(xs), xs);
      inputs_.push_back(pattern(expected.front().extents(), 5));
    }
  }

  void check(std::span<const Way> ways) const {
    const Trial trial{inputs_, Expectation(expected_, 1e-5)};
    const Comparison result = compare_ways(graph_.ir(), {&trial, 1}, ways);
    CHECK_MESSAGE(result.agrees(), result.faults);
  }

 private:
  Graph graph_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> expected_;
};

std::vector<Way> reference_and_native() { return {{std::nullopt, false}, {native_target()}}; }

TEST_CASE("convolutions and their gradients are PyTorch's") {
  KnownResults known;
  known.add(
      [](const Operands& x) {
        return conv(x[0], x[1], {.bias = x[2], .stride = 2, .padding = 1, .dilation = 2, .groups = 2});
      },
      {pattern({1, 4, 6}), pattern({2, 2, 2}, 5), pattern({2}, 3)},
      {values({1, 2, 3}, {-1, -8, 0, -4, -6, -3}),
       values({1, 4, 6}, {0, 0, 0, -4, 0, 0, 0, 2, 0, 4, 0, -2, 0, 3, 0, -4, 0, 4, 0, -2, 0, 2, 0, -4}),
       values({2, 2, 2}, {10, -10, 6, -10, -4, -5, -2, -1}), values({2}, {0, -2})});
  known.add([](const Operands& x) { return conv(x[0], x[1], {.stride = {1, 2}, .padding = {0, 1}}); },
            {pattern({2, 1, 3, 4}), pattern({2, 1, 2, 3}, 5)},
            {values({2, 2, 2, 2}, {11, 13, -16, 12, -14, -20, 13, 13, -15, 10, 13, -24, 12, 13, -16, 13}),
             values({2, 1, 3, 4},
                    {2, -5, -4, 2, -4, 8, 8, -4, 2, -1, -5, 2, 4, -6, -2, 3, -3, -5, -1, 0, -4, 2, 4, 0}),
             values({2, 1, 2, 3}, {1, 17, -15, 1, -12, 11, -16, 3, -1, 10, -2, -6})});
  known.add([](const Operands& x) { return conv(x[0], x[1], {.stride = {2, 1, 1}, .padding = {2, 0, 0}}); },
            {pattern({1, 2, 2, 2, 3}), pattern({1, 2, 2, 1, 2}, 5)},
            {values({1, 1, 3, 2, 2}, {0, 0, 0, 0, 16, -6, -6, -6, 0, 0, 0, 0}),
             values({1, 2, 2, 2, 3},
                    {-2, 4, 0, 0, -4, 0, 2, -5, 2, 0, 4, -2, 1, -4, 4, 0, 2, -4, 0, 2, -4, 0, 0, 4}),
             values({1, 2, 2, 1, 2}, {-7, 0, 2, -2, 0, -4, -2, -6})});
  known.check(reference_and_native());
}

TEST_CASE("pools and their gradients are PyTorch's, ties included") {
  KnownResults known;
  known.add([](const Operands& x) { return max_pool(x[0], 2); }, {pattern({1, 1, 4, 5}, 3)},
            {values({1, 1, 2, 2}, {1, 1, 1, 1}),
             values({1, 1, 4, 5}, {0, 0, 0, 0, 0, -2, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, -1, 0, 0})});
  known.add(
      [](const Operands& x) { return max_pool(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true}); },
      {pattern({1, 1, 4, 5}, 5)},
      {values({1, 1, 3, 3}, {0, 2, 1, 0, 2, 1, 0, 2, 1}),
       values({1, 1, 4, 5}, {0, -2, 0, 0, 2, 0, -1, 1, 0, -2, 0, 0, 0, 0, 0, 0, 0, 2, 0, -1})});
  known.add(
      [](const Operands& x) {
        return max_pool(x[0], 2, {.stride = 3, .padding = 1, .dilation = 2, .ceil_mode = true});
      },
      {pattern({1, 2, 7})},
      {values({1, 2, 3}, {2, 1, -3, -4, 3, 2}),
       values({1, 2, 7}, {0, -2, 0, 0, 0, 2, 0, 0, -1, 1, 0, 0, -2, 0})});
  known.add(
      [](const Operands& x) { return avg_pool(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true}); },
      {pattern({1, 1, 4, 4})},
      {values({1, 1, 3, 3},
              {-0.555556, 0.666667, 0.833333, -0.333333, 0.222222, -0.666667, 0, 0.666667, 0.25}),
       values({1, 1, 4, 4}, {-0.222222, -0.222222, 0, 0.333333, -0.333333, -0.222222, 0.111111, 0.111111,
                             -0.111111, 0, 0.111111, -0.222222, -0.111111, 0.333333, 0.444444, -0.138889})});
  known.add([](const Operands& x) { return avg_pool(x[0], 2, {.padding = 1, .count_padding = false}); },
            {pattern({1, 1, 2, 3, 3})}, {values({1, 1, 2, 2, 2}, {-5, 0, 4.5, -1.5, 3, -3, 1.5, 1})});
  known.add([](const Operands& x) { return adaptive_avg_pool(x[0], {3, 2}); }, {pattern({1, 1, 5, 4})},
            {values({1, 1, 3, 2}, {-1.25, 1.75, -0.5, 0.666667, 0.25, 0.5}),
             values({1, 1, 5, 4}, {-0.5,      -0.5,      0,        0,         -0.166667, -0.166667, -0.166667,
                                   -0.166667, 0.333333,  0.333333, -0.166667, -0.166667, 0.583333,  0.583333,
                                   -0.666667, -0.666667, 0.25,     0.25,      -0.5,      -0.5})});
  known.add([](const Operands& x) { return adaptive_avg_pool(x[0], 5); }, {pattern({1, 1, 2})},
            {values({1, 1, 5}, {-5, -5, -1.5, 2, 2})});
  known.check(reference_and_native());
}

TEST_CASE("zero padding is not a max pool's own, and a shared weight is scaled once") {
  KnownResults known;
  for (const std::int64_t channels : {1, 67}) {
    const auto tiled = [&](const std::vector<double>& line) {
      return repeated(values({std::ssize(line)}, line), {1, channels, std::ssize(line)});
    };
    known.add([](const Operands& x) { return max_pool(pad(x[0], {{1, 1}}), 2, {.stride = 1}); },
              {tiled({-3, -1})}, {tiled({0, -1, 0})});
    known.add([](const Operands& x) { return max_pool(x[0], 2, {.stride = 1, .padding = 1}); },
              {tiled({-3, -1})}, {tiled({-3, -1, -1})});
  }
  // Batch norm with a variance of 4 and a scale of 6 multiplies by 3.
  const auto twice = [](const Operands& x) {
    Graph graph = x[0].graph();
    const GraphTensor weight = graph.constant(values({2, 2, 1}, {2, 0, 0, 2}));
    const GraphTensor factor =
        graph.constant(values({2, 1}, {6, 6})) / sqrt(graph.constant(values({2, 1}, {4, 4})));
    return conv(conv(x[0], weight) * factor, weight) * factor;
  };
  known.add(twice, {repeated(values({1}, {1}), {1, 2, 67})}, {repeated(values({1}, {36}), {1, 2, 67})});
  known.check(all_ways());
}

TEST_CASE("errors cite the shapes as the user wrote them") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("batch"), 6, 5, 5});
  const GraphTensor weight = graph.input("weight", {4, 6, 3, 3});
  CHECK_ERROR(conv(x, weight, {.groups = 2}), shape_mismatch, "has 6 channels, but the weight takes 12");
  CHECK_ERROR(conv(x, weight, {.dilation = 3}), shape_mismatch, "f32[batch,6,5,5]");
  CHECK_ERROR(conv(x, weight, {.bias = x}), shape_mismatch, "the bias must be [features]");
  CHECK_ERROR(conv(x, weight, {.stride = {1, 1, 1}}), invalid_argument, "3 entries for 2 spatial axes");
  CHECK_ERROR(conv(x, weight, {.padding = -1}), invalid_argument, "convolution_test.cpp");
  CHECK_ERROR(conv(x, flatten(weight, 2)), shape_mismatch, "the weight must be");
  CHECK_ERROR(max_pool(x, 2, {.padding = 2}), invalid_argument, "at most half a window");
  CHECK_ERROR(max_pool(flatten(x, 1), 2), shape_mismatch, "1 to 3 spatial axes");
  CHECK_ERROR(avg_pool(x, 6), shape_mismatch, "avg_pool: a window spans 6, but its axis only 5");
  CHECK_ERROR(adaptive_avg_pool(x, 0), invalid_argument, "at least 1");

  Graph symbolic;
  conv(symbolic.input("x", {1, 1, symbolic.dim("width")}), symbolic.constant(pattern({2, 1, 3}))).retrieve();
  CHECK_ERROR(reference::evaluate(symbolic.ir(), std::vector{pattern({1, 1, 2})}), shape_mismatch,
              "f32[1,1,width]");
}

TEST_CASE("a pad reads only its operand's elements") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("rows"), graph.dim("columns")});
  pad(exp(x), {{2, 1}, {19, 3}}, {.value = 5}).retrieve();
  grad(slice(x, 1, {.start = 1, .step = 3}) * 2, x).retrieve();
  retrieve_with_gradients(slice(x, 0, {.step = 2}), {x});
  // In the padding, a lane's index would be read as 0 and then become 7.
  const GraphTensor indices = graph.input("indices", {graph.dim("picks")}, DType::i64);
  pad(gather(graph.constant(pattern({5})), 7 - indices), {{3, 21}}).retrieve();
  Runs runs;
  for (const auto& [rows, columns] : {std::pair{3, 37}, {1, 1}, {0, 4}, {2, 0}}) {
    runs.push_back(random_inputs(graph, {{"rows", rows}, {"columns", columns}, {"picks", columns}}));
    runs.back().back() = repeated(tensor_of(DType::i64, {3}, {3, 7, 5}), {columns});
  }
  check_agreement(graph, runs, each_target_and_one_more(0));
}

struct Layer {
  Shape x;
  Extents weight;
  ConvOptions options;
};

// Every other layer has a constant weight.
void add_layers(Graph& graph, const std::vector<Layer>& layers, DType dtype = DType::f32) {
  for (const Layer& layer : layers) {
    const Tensor weight = Random(2).tensor(dtype, layer.weight);
    const bool constant = graph.outputs().size() % 2 == 0;
    const GraphTensor x = next_input(graph, layer.x, dtype);
    const GraphTensor y = conv(
        x, constant ? graph.constant(weight) : next_input(graph, weight.type().shape, dtype), layer.options);
    (y + next_input(graph, y.shape(), dtype)).retrieve();
  }
}

TEST_CASE("convolutions that take each path through the schedules") {
  Graph graph;
  add_layers(graph,
             {
                 {{2, 50, 5, 11}, {70, 50, 3, 2}, {.padding = 1, .dilation = {1, 2}}},     // in place
                 {{1, 132, 6}, {19, 132, 3}, {.stride = 2, .padding = 4, .dilation = 2}},  // in two runs
                 {{1, 3, 9, 12}, {20, 3, 5, 7}, {.stride = 2, .padding = {2, 8}}},         // by strips
                 {{1, 45, 3, 4}, {5, 45, 2, 3}, {.padding = 1}},                // by lines of two runs
                 {{1, 10, 4, 5}, {128, 5, 2, 2}, {.padding = 1, .groups = 2}},  // packed groups
                 {{1, 96, 3, 3}, {6, 48, 2, 2}, {.padding = 1, .groups = 2}},
                 {{1, 6, 3, 4, 5}, {6, 2, 2, 3, 2}, {.padding = 1, .dilation = {2, 1, 2}, .groups = 3}},
                 {{2, 70, 5, 6}, {70, 1, 3, 3}, {.stride = 2, .padding = 1, .groups = 70}},  // depthwise
                 {{1, 1, 3}, {2, 1, 1}, {.padding = 1}},
                 {{1, 0, 3}, {2, 0, 2}, {}},
             });
  check_agreement(graph, {random_inputs(graph)}, each_target_and_one_more(0));
}

TEST_CASE("depthwise convolutions, around the ends of their lines") {
  Graph graph;
  const Dim width = graph.dim("width");
  add_layers(
      graph,
      {
          {{1, 16, 3, 7}, {16, 1, 3, 3}, {.padding = 1, .groups = 16}},
          {{2, 19, 4, 30}, {19, 1, 3, 3}, {.padding = 1, .groups = 19}},
          {{1, 8, 5, 35}, {8, 1, 5, 5}, {.stride = 2, .padding = 2, .groups = 8}},
          {{1, 3, 150}, {3, 1, 4}, {.padding = 40, .dilation = 9, .groups = 3}},
          {{1, 5, 3, 4, 9}, {5, 1, 2, 3, 2}, {.stride = {1, 2, 3}, .padding = 3, .dilation = 2, .groups = 5}},
          {{1, 4, 3, width}, {4, 1, 2, 3}, {.stride = {1, 2}, .padding = 2, .groups = 4}},
          {{1, 2, 40}, {2, 1, 33}, {.groups = 2}},  // as a sum over windows
      });
  const GraphTensor weight = graph.constant(Random(3).tensor(DType::f32, {17, 1, 7, 7}));
  sigmoid(conv(next_input(graph, {1, 17, 2, width + 1}), weight, {.padding = 3, .groups = 17})).retrieve();
  check_agreement(graph, runs_at(graph, {"width"}, {{0}, {6}, {17}, {18}, {33}}), threaded_targets());
}

TEST_CASE("convolutions and max pools of each dtype") {
  Graph graph;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f64, DType::i8, DType::u32, DType::i64}) {
    add_layers(
        graph,
        {{{1, dtype == DType::f16 ? 8 : 3, 4, 3}, {5, dtype == DType::f16 ? 8 : 3, 2, 2}, {.padding = 1}}},
        dtype);
    max_pool(next_input(graph, {1, 3, 5}, dtype), 3, {.stride = 2, .padding = 1}).retrieve();
  }
  add_layers(graph, {{{1, 4, 5}, {4, 1, 3}, {.padding = 1, .groups = 4}}}, DType::f16);
  check_agreement(graph, {random_inputs(graph)}, native_way());
}

TEST_CASE("a layer and its gradients serve every batch and image size") {
  Graph graph;
  const GraphTensor x = graph.input("x", {graph.dim("batch"), 4, graph.dim("height"), graph.dim("width")});
  const GraphTensor weight = graph.input("weight", {6, 4, 3, 2});
  const GraphTensor scales = graph.input("scales", {6, 1, 2, 2});
  const GraphTensor hidden = conv(x, weight, {.stride = {1, 2}, .padding = 2});
  retrieve_with_gradients(avg_pool(conv(hidden, scales, {.padding = 1, .groups = 6}), 2),
                          {x, weight, scales});
  adaptive_avg_pool(max_pool(x, 2, {.padding = 1, .ceil_mode = true}), {1, 3}).retrieve();
  Runs runs;
  for (const auto& [batch, height, width] : {std::array{3, 4, 9}, {1, 1, 1}, {0, 2, 2}, {70, 1, 2}})
    runs.push_back(random_inputs(graph, {{"batch", batch}, {"height", height}, {"width", width}}));
  check_agreement(graph, runs, native_way());
}

TEST_CASE("an image may be all padding") {
  Graph graph;
  const Dim width = graph.dim("width", {.high = 2});
  add_layers(graph,
             {{{1, 48, width}, {3, 48, 2}, {.padding = 1}}, {{1, 1, width}, {2, 1, 1}, {.padding = 1}}});
  check_agreement(graph, {random_inputs(graph, {{"width", 0}}), random_inputs(graph, {{"width", 2}})},
                  native_way());
}

TEST_CASE("a network stores neither its patches nor its images in another layout") {
  constexpr std::int64_t channels = 16;
  constexpr std::int64_t side = 128;
  Graph graph;
  const GraphTensor x = permute(graph.input("x", {1, side, side, channels}), {0, 3, 1, 2});
  const auto layer = [&](const GraphTensor& image, int groups) {
    const GraphTensor weight =
        graph.constant(Random(1).tensor(DType::f32, {channels, channels / groups, 5, 5}));
    const GraphTensor scale = graph.constant(Random(2).tensor(DType::f32, {channels, 1, 1}));
    return relu(conv(image, weight, {.padding = 2, .groups = groups}) * scale + x);
  };
  max_pool(layer(layer(layer(x, 1), channels), 1), 3, {.stride = 2, .padding = 1}).retrieve();
  const Executable executable = compile(graph, {.target = native_target()});
  CHECK(executable.kernel_count() == 4);
  Context context = executable.make_context({.threads = 1});
  context.reserve(std::vector<Extents>{{1, side, side, channels}});
  // Two images take turns, and a GPU also has room for the input and the output. The patches would be 25.
  CHECK(context.arena_bytes() < 4 * side * side * channels * size_of(DType::f32));
}

}  // namespace
}  // namespace sinter::test
