// The CPU's schedules for convolutions by a constant weight, around the edges of their tiles and blocks.
#include <cmath>

#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/kernel/minimal_filter.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/ir/ops/strided.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tests/compiled/agreement.hpp"

namespace sinter::test {
namespace {

struct Layer {
  Shape x;
  Extents weight;
  ConvOptions options;
  DType dtype = DType::f32;
};

GraphTensor next_input(Graph& graph, Shape shape, DType dtype = DType::f32) {
  return graph.input("x" + std::to_string(graph.inputs().size()), std::move(shape), dtype);
}

GraphTensor apply(Graph& graph, const Layer& layer) {
  const GraphTensor weight = graph.constant(Random(2).tensor(layer.dtype, layer.weight));
  return conv(next_input(graph, layer.x, layer.dtype), weight, layer.options);
}

// The layers take turns with two epilogues: one that runs on a tile's registers, and one that has to scatter.
void add_layers(Graph& graph, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) {
    GraphTensor y = apply(graph, layer);
    if (graph.outputs().size() % 2 == 0)
      y = y.rank() == 4 ? permute(y, {0, 2, 3, 1}) : transpose(flatten(y, 2));
    (y + next_input(graph, y.shape(), y.dtype())).retrieve();
  }
}

// The loop nest that each of the graph's convolutions gets.
std::vector<std::string> schedules_of(const Graph& graph, Isa isa) {
  const LoweredProgram lowered =
      cpu::lower(fusion::fuse(passes::optimize(graph.ir())), cpu::describe_machine(isa));
  std::vector<std::string> names;
  for (const auto& step : lowered.program.steps) {
    if (const std::size_t by = step.name.find(" by "); by != std::string::npos)
      names.push_back(step.name.substr(by + 4));
  }
  return names;
}

void check_all_take(const Graph& graph, std::string_view schedule) {
  const std::vector<std::string> names = schedules_of(graph, Isa::avx2);
  CHECK(names.size() == graph.outputs().size());
  for (const std::string& name : names) CHECK_MESSAGE(name.starts_with(schedule), name);
}

// Winograd's bounds are for the worst case, and so wide that they tell little. Its errors are also held to
// what they usually add up to: a few millionths of the largest result.
void check_closely(const Graph& graph, const Runs& runs) {
  constexpr double tolerance = 4e-6;
  std::vector<Trial> trials;
  for (const std::vector<Tensor>& inputs : runs) {
    const std::vector<Tensor> expected = reference::evaluate(graph.ir(), inputs);
    float largest = 0;
    for (const Tensor& output : expected) {
      for (const float element : output.data()) largest = std::max(largest, std::abs(element));
    }
    trials.push_back({inputs, Expectation(expected, tolerance * largest)});
  }
  std::ranges::move(trials_of(graph.ir(), std::span(runs).last(1)), std::back_inserter(trials));
  const Comparison result = compare_ways(graph.ir(), trials, threaded_targets());
  CHECK_MESSAGE(result.agrees(), result.faults);
}

// Sums of the terms that make one output, from one tap and one input.
struct Path {
  double sum = 0;
  double magnitude = 0;
};

Path path_through(const kernel::MinimalFilter& filter, int output, int tap, int input) {
  Path path;
  for (int i = 0; i < filter.size(); ++i) {
    const double term = filter.output_transform()[output][i] * filter.weight_transform()[i][tap] *
                        filter.input_transform()[i][input];
    path = {path.sum + term, path.magnitude + std::abs(term)};
  }
  return path;
}

TEST_CASE("each minimal filter is a convolution, and magnifies its terms no more than the bounds assume") {
  for (const kernel::MinimalFilter filter :
       {kernel::MinimalFilter{1, 1}, {3, 2}, {2, 3}, {5, 2}, {4, 3}, {3, 4}, {2, 5}}) {
    CAPTURE(filter.outputs);
    CAPTURE(filter.taps);
    for (int output = 0; output < filter.outputs; ++output) {
      for (int tap = 0; tap < filter.taps; ++tap) {
        double gain = 0;
        for (int input = 0; input < filter.size(); ++input) {
          const Path path = path_through(filter, output, tap, input);
          CHECK(std::abs(path.sum - (input == output + tap ? 1 : 0)) < 1e-14);
          gain += path.magnitude;
        }
        CHECK(gain <= 16);
      }
    }
  }
}

TEST_CASE("the choice of Winograd's filters follows the image and the weights, but not the batch") {
  const auto choice = [](const Dim& batch, std::int64_t side, std::int64_t channels, int stride = 1) {
    Graph graph;
    const GraphTensor weight = graph.constant(Random(1).tensor(DType::f32, {3, 3, channels, channels}));
    graph.input("x", {batch, side, side, channels});
    conv(permute(graph.inputs().front(), {0, 3, 1, 2}), permute(weight, {3, 2, 0, 1}),
         {.stride = stride, .padding = 1})
        .retrieve();
    return schedules_of(graph, Isa::avx2).at(0);
  };
  CHECK(choice(1, 56, 64) == "winograd 4x4");
  CHECK(choice(1, 7, 128) == "winograd 2x4");
  CHECK(choice(64, 7, 128) == "winograd 2x4");
  CHECK(choice(64, 2, 64) == "patches");
  CHECK(choice(1, 56, 64, 2) == "patches");
  CHECK(choice(1, 56, 8) == "strips");
}

TEST_CASE("Winograd's algorithm, with each filter and with ragged patches, channels and features") {
  Graph graph;
  add_layers(graph, {
                        {{1, 16, 16, 20}, {32, 16, 3, 3}, {.padding = 1}},
                        {{2, 19, 15, 14}, {21, 19, 3, 3}, {.padding = {0, 3}}},
                        {{1, 64, 7, 7}, {32, 64, 3, 3}, {.padding = 1}},
                        {{1, 16, 9, 10}, {16, 16, 5, 4}, {.padding = 2}},
                        {{1, 48, 1, 61}, {48, 48, 1, 3}, {.padding = {0, 1}}},
                        {{2, 137, 71}, {33, 137, 3}, {.padding = 1}},  // in two runs
                        {{1, 48, 15, 15}, {48, 24, 2, 3}, {.padding = 1, .groups = 2}},
                    });
  check_all_take(graph, "winograd");
  check_closely(graph, {random_inputs(graph)});
}

TEST_CASE("Winograd's algorithm serves every batch and image size") {
  Graph graph;
  add_layers(
      graph,
      {{{graph.dim("batch"), 16, graph.dim("height"), graph.dim("width")}, {20, 16, 3, 3}, {.padding = 2}}});
  check_all_take(graph, "winograd 4x4");
  const std::vector<Extents> sizes = {{0, 2, 2}, {1, 0, 3}, {1, 3, 0}, {1, 1, 1},  {2, 2, 2},  {3, 1, 2},
                                      {1, 5, 6}, {5, 2, 1}, {1, 7, 4}, {1, 3, 25}, {53, 1, 1}, {2, 17, 20}};
  check_closely(graph, runs_at(graph, {"batch", "height", "width"}, sizes));
}

TEST_CASE("Winograd's algorithm on 16-bit floats") {
  Graph graph;
  add_layers(graph, {{{1, 32, 64}, {16, 32, 3}, {.padding = 1}, DType::f16}});
  check_all_take(graph, "winograd");
  check_agreement(graph, {random_inputs(graph)}, std::vector<Way>{{native_target()}}, 0.1);
}

TEST_CASE("a NaN reaches its windows, and no pixel beyond their patches") {
  constexpr std::int64_t side = 24;
  Graph graph;
  apply(graph, {{2, 16, side, side}, {16, 16, 3, 3}, {.padding = 1}}).retrieve();
  std::vector<Tensor> inputs = random_inputs(graph);
  inputs.front().mutable_data()[4 * side] = NAN;
  const Tensor y = Runner(graph.ir(), {native_target()}).run(inputs).front();
  std::int64_t faults = 0;
  for (std::int64_t i = 0; i < y.size(); ++i) {
    const std::int64_t distance = std::max(std::abs(i / side % side - 4), i % side);
    const bool is_nan = std::isnan(y.data()[i]);
    if (i >= y.size() / 2 || distance > 4 ? is_nan : distance <= 1 && !is_nan) ++faults;
  }
  CHECK(faults == 0);
}

TEST_CASE("strips, for first layers and groups") {
  Graph graph;
  add_layers(graph,
             {
                 {{1, 3, 30, 41}, {32, 3, 7, 7}, {.stride = 2, .padding = 3}},
                 {{2, 3, 8, 12}, {70, 3, 4, 4}, {.stride = 4}},
                 {{1, 192, 5, 7}, {192, 8, 3, 3}, {.padding = 1, .groups = 24}},  // in three bundles
                 {{1, 141, 4, 4}, {57, 47, 3, 2}, {.stride = 2, .padding = 1, .groups = 3}},
                 {{3, 5, 200}, {16, 5, 2}, {.stride = 5, .padding = 7, .dilation = 2}},  // with gaps
                 {{1, 4, 3, 4, 5}, {12, 1, 2, 3, 2}, {.padding = 1, .dilation = {2, 1, 2}, .groups = 4}},
                 {{1, 2, 70, 1}, {9, 2, 3, 3}, {.padding = 1}, DType::i32},
                 {{1, 3, 4, 9}, {8, 3, 3, 3}, {.padding = 1}, DType::bf16},
             });
  const GraphTensor interleaved = permute(next_input(graph, {2, 9, 23, 3}), {0, 3, 1, 2});
  conv(interleaved, graph.constant(Random(3).tensor(DType::f32, {16, 3, 3, 3})), {.padding = 1}).retrieve();
  check_all_take(graph, "strips");
  check_agreement(graph, {random_inputs(graph)}, threaded_targets());
}

TEST_CASE("strips and kernels of one pixel serve every batch and image size") {
  Graph graph;
  const auto image = [&](int channels) {
    return Shape{graph.dim("batch"), channels, graph.dim("height"), graph.dim("width")};
  };
  add_layers(graph, {
                        {image(3), {16, 3, 3, 3}, {.stride = 2, .padding = 1}},
                        {image(7), {19, 7, 1, 1}, {.stride = {3, 2}}},
                        {image(8), {48, 8, 1, 1}, {}},
                    });
  CHECK(schedules_of(graph, Isa::avx2) == std::vector<std::string>{"strips", "pixels", "pixels"});
  const std::vector<Extents> sizes = {{0, 2, 2}, {1, 1, 1},  {2, 1, 2},   {1, 3, 3},   {1, 1, 9},
                                      {3, 5, 1}, {1, 1, 13}, {1, 2, 431}, {207, 1, 1}, {2, 21, 22}};
  check_agreement(graph, runs_at(graph, {"batch", "height", "width"}, sizes), threaded_targets());
}

// With uneven padding, and with the last axis and its padding symbolic in half of them.
Graph random_convolution(Random& random) {
  const int spatial = random.pick({1, 2, 2, 2, 3});
  const bool plain = random.one_in(2);
  const int channels = random.pick({1, 1, 3, 8, 17, 50});
  ir::Conv op{.groups = channels == 1 ? random.between(1, 20) : random.pick({1, 1, 2})};
  Graph graph;
  Shape image{random.between(1, 2)};
  Extents weight;
  for (int axis = 0; axis < spatial; ++axis) {
    weight.push_back(random.between(1, spatial == 3 ? 2 : 5));
    op.strides.push_back(plain ? 1 : random.between(1, 3));
    op.dilations.push_back(plain ? 1 : random.between(1, 2));
    op.before.emplace_back(random.pick({0, 0, 1, 4}));
    op.after.emplace_back(random.pick({0, 0, 1, 4}));
    const Dim least = max((weight.back() - 1) * op.dilations.back() + 1 - op.after.back(), 0);
    if (axis + 1 == spatial && random.one_in(2)) {
      image.push_back(graph.dim("width", {.low = least.value()}));
      op.before.back() = op.before.back() + image.back() % 2;
    } else {
      image.push_back(least + random.between(0, axis + 1 == spatial ? 20 : 12 / spatial));
    }
  }
  image.push_back(Dim(channels) * op.groups);
  const std::int64_t features = channels == 1 && !random.one_in(4) ? 1 : random.pick({2, 16, 24, 35});
  weight.insert(weight.end(), {channels, features * op.groups});
  const GraphTensor y =
      make_op(op, {graph.input("x", image), graph.constant(random.tensor(DType::f32, weight))}, {});
  (random.one_in(3) ? y / (abs(y) + 9) : relu(y + 1)).retrieve();
  return graph;
}

TEST_CASE("random convolutions, on each schedule in turn") {
  const std::vector<Target> targets = all_targets();
  for (std::uint64_t seed = 0; seed < 32; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Graph graph = random_convolution(random);
    const std::int64_t least = graph.inputs().front().shape().end()[-2].bounds().low;
    const Runs runs = runs_at(graph, {"width"}, {{least}, {least + random.between(1, 30)}});
    const std::vector<Trial> trials = trials_of(graph.ir(), runs);
    const Way way{.target = targets[seed % targets.size()], .threads = 2};
    const Comparison result = compare_ways(graph.ir(), trials, {&way, 1});
    CHECK_MESSAGE(result.agrees(), result.faults);
  }
}

TEST_CASE("a long epilogue takes several vectors at once, and then the rest") {
  Graph graph;
  for (const Layer& layer : std::vector<Layer>{
           {{1, 5, 3, 5}, {107, 5, 1, 1}, {}},
           {{1, 3, 4, 7}, {32, 3, 3, 3}, {}},
           {{1, 107, 2, 11}, {107, 1, 3, 3}, {.padding = 1, .groups = 107}},
       }) {
    const GraphTensor y = permute(apply(graph, layer), {0, 2, 3, 1});
    (tanh(y) + next_input(graph, y.shape())).retrieve();
  }
  check_agreement(graph, {random_inputs(graph)}, threaded_targets());
}

TEST_CASE("an image has the same bits at any thread count, and beside any other images") {
  Graph graph;
  GraphTensor x = graph.input("x", {graph.dim("batch"), 3, 27, 30});
  const auto layer = [&](std::int64_t features, std::int64_t size, const ConvOptions& options) {
    const Extents shape{features, x.dim(1).value() / options.groups, size, size};
    x = relu(conv(x, graph.constant(Random(features).tensor(DType::f32, shape)), options));
  };
  layer(32, 3, {.stride = 2, .padding = 1});
  layer(32, 3, {.padding = 1});
  layer(96, 1, {});
  layer(96, 3, {.padding = 1, .groups = 96});
  layer(24, 3, {.stride = 2});
  x.retrieve();
  CHECK(schedules_of(graph, Isa::avx2) ==
        std::vector<std::string>{"strips", "winograd 4x4", "pixels", "depthwise", "patches"});
  const auto last_image = [](const Tensor& images) {
    Extents extents = images.extents();
    const std::int64_t count = std::exchange(extents.front(), 1);
    return ir::copy_strided(images, extents, ir::dense_strides(extents),
                            (count - 1) * element_count(extents));
  };
  const std::vector<Tensor> inputs = random_inputs(graph, {{"batch", 7}});
  Runner one(graph.ir(), {native_target()});
  Runner three(graph.ir(), {.target = native_target(), .threads = 3});
  const std::vector<Tensor> outputs = one.run(inputs);
  CHECK((three.run(inputs) == outputs));
  CHECK((three.run(std::vector{last_image(inputs.front())}).front() == last_image(outputs.front())));
}

// Each layer has one block, so the second would find its own number there.
TEST_CASE("a thread's scratch is not taken for that of an earlier launch") {
  Graph graph;
  apply(graph, {{1, 3, 4, 4}, {8, 3, 3, 3}, {}}).retrieve();
  apply(graph, {{1, 3, 4, 4}, {8, 3, 3, 3}, {}}).retrieve();
  check_agreement(graph, {random_inputs(graph)}, std::vector<Way>{{native_target()}});
}

}  // namespace
}  // namespace sinter::test
