// Every op's gradient against central differences in f64, to first and second order.
#include <cmath>
#include <set>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/gradient/flow.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

using X = const std::vector<GraphTensor>&;

struct Case {
  std::string name;
  std::vector<Extents> shapes;
  std::function<GraphTensor(X x)> formula;
  double low = -1;  // of the inputs' values
  double high = 1;
  std::vector<std::vector<double>> values;  // for the first inputs, in place of random ones
  bool symbolic = true;                     // whether to check it again with a symbol for each size above 1
  double step = 1e-5;
  double tolerance = 1e-7;
};

GraphTensor apply_op(const ir::Op& op, X operands) { return make_op(op, operands, Location::current()); }

GraphTensor indices(const GraphTensor& beside, const Extents& extents, const std::vector<double>& values) {
  return beside.graph().constant(tensor_of(DType::i64, extents, values));
}

void add_functions(std::vector<Case>& cases) {
  const std::map<std::string_view, std::pair<double, double>> domains = {
      {"sqrt", {0.2, 3}},    {"log", {0.2, 3}},     {"log2", {0.2, 3}},  {"log1p", {-0.8, 3}},
      {"asin", {-0.9, 0.9}}, {"acos", {-0.9, 0.9}}, {"acosh", {1.2, 3}}, {"atanh", {-0.9, 0.9}},
      {"tan", {-1.3, 1.3}},  {"div", {0.2, 3}},     {"pow", {0.2, 3}}};
  for (const ir::Op& op : ir::all_ops()) {
    const auto* each = op.as<ir::Elementwise>();
    if (each == nullptr || arity(each->function) == 3 || !accepts(each->function, DType::f64)) continue;
    const std::string name(name_of(op));
    const auto [low, high] = domains.contains(name) ? domains.at(name) : std::pair{-3.0, 3.0};
    // The cast is for the comparisons.
    const auto formula = [op](X x) { return cast(apply_op(op, x), DType::f64); };
    if (arity(each->function) == 1) {
      cases.push_back({name, {{2, 5}}, formula, low, high});
    } else {
      cases.push_back({name, {{2, 1, 3}, {4, 3}}, formula, low, high});
      cases.push_back({name + " of a scalar", {{}, {5}}, formula, low, high});
    }
  }
}

std::vector<Case> elementwise_cases() {
  std::vector<Case> cases = {
      {"where", {{2, 3}, {3}, {2, 1}}, [](X x) { return where(x[0] < 0, x[1], x[2] * x[0]); }},
      {"one tensor twice", {{4}}, [](X x) { return x[0] * x[0] + maximum(x[0], x[0]) + x[0] / x[0]; }},
      {"relu", {{9}}, [](X x) { return relu(x[0]); }},
      {"clip", {{9}, {9}}, [](X x) { return clip(x[0], x[1] - 0.3, 0.6); }},
      {"square and cube", {{5}}, [](X x) { return square(x[0]) + cube(x[0]); }},
      {"reciprocal", {{5}}, [](X x) { return reciprocal(x[0]); }, 0.2, 3},
      {"swish", {{5}}, [](X x) { return swish(x[0]); }},
      {"round to decimals", {{5}}, [](X x) { return round(x[0], 1) * x[0]; }},
      {.name = "whole powers of zero and negative numbers",
       .shapes = {{3}},
       .formula = [](X x) { return pow(x[0], 0) + pow(x[0], 1) + pow(x[0], 2) + pow(x[0], 3); },
       .values = {{0, -1.5, 2}},
       .symbolic = false},
      {"a power of a number", {{5}}, [](X x) { return pow(2.5, x[0]) + pow(0, x[0] + 2); }},
      {"gelu", {{9}}, [](X x) { return gelu(x[0]); }, -4, 4},
      {"gelu by tanh", {{9}}, [](X x) { return gelu(x[0], {.approximate = true}); }, -4, 4}};
  add_functions(cases);
  // A central difference is exact for a square at any step, and a long one hides the rounding.
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    cases.push_back({.name = fmt::format("cast to {}", dtype),
                     .shapes = {{7}},
                     .formula = [dtype](X x) { return square(cast(cast(x[0], dtype), DType::f64)); },
                     .step = 1,
                     .tolerance = dtype == DType::f32 ? 1e-6 : 2e-2});
  }
  return cases;
}

std::vector<Case> movement_cases() {
  std::vector<Case> cases = {
      {"reshape", {{2, 3, 4}}, [](X x) { return reshape(x[0], {x[0].dim(2), x[0].dim(0) * x[0].dim(1)}); }},
      {"permute", {{2, 3, 4}}, [](X x) { return permute(x[0], {1, 2, 0}); }},
      {"swapaxes and squeeze", {{2, 1, 4}}, [](X x) { return squeeze(swapaxes(x[0], 0, 2)); }},
      {"broadcast", {{3, 1}}, [](X x) { return broadcast_to(x[0], {2, x[0].dim(0), 4}); }},
      {"sum_to", {{2, 3, 4}}, [](X x) { return sum_to(x[0], {x[0].dim(1), 1}); }},
      {"flip", {{2, 5}}, [](X x) { return flip(x[0], 1); }},
      {"diagonals", {{2, 3, 4}}, [](X x) { return concat({diagonal(x[0], 1), diagonal(x[0], -1)}, 1); }},
      {"triangles", {{3, 4}}, [](X x) { return tril(x[0], 1) * 2 + triu(x[0]); }},
      {"concat", {{2, 3}, {2, 1}, {2, 4}}, [](X x) { return concat({x[0], x[1], x[0], x[2]}, 1); }},
      {"stack", {{2, 3}, {2, 3}}, [](X x) { return stack(x, 1); }},
      {"split", {{2, 6}}, [](X x) { return split(x[0], 3, 1)[2] * split(x[0], 3, 1)[0]; }},
      {"pad with steps and a fill",
       {{2, 3}, {}},
       [](X x) { return apply_op(ir::Pad{1, 1, 2 * x[0].dim(1) + 3, 2}, x); }},
      {"pad that crops", {{3, 4}}, [](X x) { return pad(x[0], {{-1, 2}, {1, -2}}, {.value = 3}); }},
      {"gather", {{3, 4}}, [](X x) { return gather(x[0], indices(x[0], {2, 2}, {3, 0, -1, 3}), 1); }},
      {"gather one row", {{3, 4}}, [](X x) { return gather(x[0], indices(x[0], {}, {-2})); }},
      {"gather_elements",
       {{3, 4}},
       [](X x) { return gather_elements(x[0], indices(x[0], {2, 3}, {1, 1, -3, 0, 3, 0}), 1); }},
      {.name = "truncate", .shapes = {{5, 2}}, .formula = [](X x) {
         const GraphTensor kept = apply_op(ir::Truncate{Dim::symbol("kept")}, {x[0], indices(x[0], {}, {3})});
         return prod(kept, 0);
       }}};
  for (const Range& range :
       {Range{1, -1, 1}, Range{1, {}, 3}, Range{{}, {}, -2}, Range{-2, 0, -3}, Range{3, 3, 2}}) {
    cases.push_back(
        {fmt::format("slice by {}", range.step), {{2, 8}}, [range](X x) { return slice(x[0], 1, range); }});
  }
  for (const PadMode mode : {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap}) {
    cases.push_back({fmt::format("pad in mode {}", static_cast<int>(mode)), {{3, 4}}, [mode](X x) {
                       return pad(x[0], {{1, 0}, {2, 3}}, {.mode = mode});
                     }});
  }
  for (const ir::Windows& op : {ir::Windows{1, 3}, ir::Windows{1, 2, 2}, ir::Windows{1, 2, 3, 2},
                                ir::Windows{1, 3, 2, 3}, ir::Windows{0, 1, 2}, ir::Windows{1, 9}}) {
    cases.push_back({fmt::format("windows of {} by {} and {}", op.size, op.stride, op.dilation),
                     {{4, 9, 2}},
                     [op](X x) { return apply_op(op, x); }});
  }
  return cases;
}

// Every scatter has repeated indices, some of them spelled from the end.
std::vector<Case> scatter_cases() {
  std::vector<Case> cases;
  for (int i = 0; i < ir::combine_count; ++i) {
    const auto mode = static_cast<ScatterMode>(i);
    const std::string name(ir::Scatter{static_cast<ir::Combine>(i)}.name());
    cases.push_back({name, {{2, 4, 3}, {2, 5, 3}}, [mode](X x) {
                       return scatter(x[0], indices(x[0], {5}, {3, 0, -1, 3, 1}), x[1], 1, mode);
                     }});
    cases.push_back({name + " of elements", {{4, 5}, {2, 3}}, [mode](X x) {
                       return scatter_elements(x[0], indices(x[0], {2, 3}, {1, 1, -4, 0, 3, 0}), x[1], 1,
                                               mode);
                     }});
  }
  cases.push_back({.name = "scatter_mul with none, one and two zeros in a place",
                   .shapes = {{4}, {8}},
                   .formula =
                       [](X x) {
                         return scatter(x[0], indices(x[0], {8}, {0, 0, 1, 1, 2, 2, 2, 3}), x[1], 0,
                                        ScatterMode::mul);
                       },
                   .values = {{2, 3, -1, 0}, {1.5, 2, 0, 4, 0, 0, 5, 7}},
                   .symbolic = false});
  return cases;
}

std::vector<Case> reduction_cases() {
  const std::vector<double> with_zeros = {2, -1, 3, 0.5, 4, 0, 5, 2, 0, 3, 0, -2};
  std::vector<Case> cases = {{"var", {{2, 3, 4}}, [](X x) { return var(x[0], {0, 2}, false, 1); }},
                             {"einsum", {{2, 3, 3}, {3, 4}}, [](X x) { return einsum("bii,ij->jb", x); }},
                             {"a gather at nonzero",
                              {{7}},
                              [](X x) { return prod(flip(gather(x[0], nonzero(x[0] > 0)), 0)) + sum(x[0]); }},
                             {"sort", {{2, 5}}, [](X x) { return sort(x[0], 1, true) + sort(x[0], 0); }},
                             {"top_k", {{2, 5}}, [](X x) { return top_k(x[0], 2).values; }},
                             {.name = "prod with zeros",
                              .shapes = {{3, 4}},
                              .formula = [](X x) { return prod(x[0], 1) + prod(x[0]); },
                              .values = {with_zeros},
                              .symbolic = false},
                             {.name = "cumprod with zeros",
                              .shapes = {{3, 4}},
                              .formula = [](X x) { return cumprod(x[0]); },
                              .values = {with_zeros},
                              .symbolic = false}};
  const std::map<std::string, decltype(&sum)> reductions = {
      {"sum", sum}, {"prod", prod}, {"mean", mean}, {"max", max}, {"min", min}};
  for (const auto& [name, reduce] : reductions) {
    for (const std::vector<int>& axes : {std::vector{1}, {0, 2}, {0, 1, 2}, {}}) {
      cases.push_back({fmt::format("{} over [{}]", name, fmt::join(axes, ",")),
                       {{2, 3, 4}},
                       [reduce, axes](X x) { return reduce(x[0], axes, false, Location::current()); },
                       0.5,
                       1.5});
    }
  }
  for (const bool reverse : {false, true}) {
    const std::string direction = reverse ? " backwards" : "";
    cases.push_back({"linear_scan" + direction, {{2, 5, 3}, {2, 5, 3}}, [=](X x) {
                       return apply_op(ir::Scan{ir::ScanKind::linear, 1, reverse}, x);
                     }});
    for (const bool exclusive : {false, true}) {
      const ScanOptions options{exclusive, reverse};
      const std::string kind = (exclusive ? ", exclusive" : "") + direction;
      cases.push_back({"cumsum" + kind, {{4, 3}}, [=](X x) { return cumsum(x[0], 0, options); }});
      cases.push_back({"cumprod" + kind, {{2, 5}}, [=](X x) { return cumprod(x[0], 1, options); }});
    }
  }
  return cases;
}

std::vector<Case> product_cases() {
  std::vector<Case> cases = {
      {"matmul of vectors", {{3}, {3, 4}, {4}}, [](X x) { return matmul(matmul(x[0], x[1]), x[2]); }},
      {"matmul of one matrix with itself", {{3, 3}}, [](X x) { return matmul(x[0], x[0]); }},
      {"matmul of permuted batches",
       {{3, 2, 4}, {4, 5, 2}},
       [](X x) { return matmul(permute(x[0], {1, 0, 2}), permute(x[1], {2, 0, 1})); }},
      {"matmul whose rows come from the last axis", {{4, 2, 3}, {2, 4, 5}}, [](X x) {
         return matmul(permute(x[0], {1, 2, 0}), x[1]);
       }}};
  const std::vector<std::pair<Extents, Extents>> batches = {
      {{}, {}}, {{2}, {}}, {{}, {2}}, {{2, 1}, {6}}, {{1}, {1}}};
  for (const auto& [left_batch, right_batch] : batches) {
    for (const int flips : {0, 1, 2, 3}) {
      const bool left = (flips & 1) != 0;
      const bool right = (flips & 2) != 0;
      Extents a = left_batch;
      Extents b = right_batch;
      a.insert(a.end(), {left ? 4 : 3, left ? 3 : 4});
      b.insert(b.end(), {right ? 5 : 4, right ? 4 : 5});
      cases.push_back(
          {fmt::format("matmul of [{}] and [{}]", fmt::join(a, ","), fmt::join(b, ",")), {a, b}, [=](X x) {
             return matmul(left ? transpose(x[0]) : x[0], right ? transpose(x[1]) : x[1]);
           }});
    }
  }
  return cases;
}

// The batch and the image may be symbolic, but not the kernel or the channels. The gradient of an empty image
// is refused, even where padding gives it a result.
Case conv_case(const std::string& name, const ir::Conv& op, const Extents& image, const Extents& weight) {
  return {"conv " + name, {image, weight}, [=](X x) {
            Shape shape = x[0].shape();
            shape.back() = image.back();
            GraphState::of(x[0]).graph.require({1, Requirement::Relation::at_most,
                                                element_count(std::span(shape).subspan(1)),
                                                "the image is empty"});
            return apply_op(op, {reshape(x[0], shape), reshape(x[1], to_shape(weight))});
          }};
}

std::vector<Case> conv_cases() {
  return {conv_case("in 1D", {{1}, {1}, {0}, {0}}, {5, 7, 2}, {3, 2, 4}),
          conv_case("with a stride that leaves a remainder", {{3}, {1}, {1}, {0}}, {1, 9, 2}, {2, 2, 3}),
          conv_case("with dilation", {{2}, {3}, {2}, {1}}, {1, 9, 3}, {2, 3, 2}),
          conv_case("with more padding than reach", {{2}, {1}, {3}, {4}}, {1, 5, 3}, {2, 3, 2}),
          conv_case("with one tap", {{2, 1}, {1, 1}, {0, 0}, {0, 0}}, {1, 4, 5, 2}, {1, 1, 2, 3}),
          conv_case("in groups", {{2, 1}, {1, 2}, {1, 0}, {0, 2}, 2}, {1, 5, 7, 4}, {3, 2, 2, 6}),
          conv_case("depthwise", {{1, 2}, {1, 1}, {1, 1}, {1, 1}, 3}, {7, 4, 5, 3}, {2, 2, 1, 6}),
          {.name = "conv in PyTorch's layout",
           .shapes = {{2, 4, 5, 6}, {6, 2, 2, 3}, {6}},
           .formula =
               [](X x) {
                 return conv(x[0], x[1],
                             {.bias = x[2], .stride = {2, 1}, .padding = 1, .dilation = {1, 2}, .groups = 2});
               },
           .symbolic = false},
          {"max_pool",
           {{1, 2, 5, 6}},
           [](X x) { return max_pool(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true}); }},
          {"max_pool without overlap", {{1, 2, 5, 6}}, [](X x) { return max_pool(x[0], 2); }},
          {"avg_pool",
           {{1, 2, 7}},
           [](X x) { return avg_pool(x[0], 3, {.stride = 2, .padding = 1, .count_padding = false}); }},
          {"adaptive_avg_pool", {{1, 2, 5, 6}}, [](X x) { return adaptive_avg_pool(x[0], {3, 2}); }},
          conv_case("in 3D", {{1, 2, 1}, {2, 1, 1}, {0, 1, 0}, {1, 0, 1}}, {1, 4, 4, 4, 2}, {2, 2, 2, 2, 3})};
}

std::vector<Case> composite_cases() {
  const CustomFunction normalizing{
      [](X x) { return sin(x[0]); },
      // Multiplying by a norm and dividing by it again leaves a composite for the second sweep to meet.
      [](const BackwardCall& call) -> InputGradients {
        const GraphTensor& x = call.inputs[0];
        const GraphTensor slope = cos(x) * call.gradient;
        return {rms_norm(slope, {.epsilon = 1}) * sqrt(mean(square(slope), -1, true) + 1)};
      }};
  const CustomFunction exponential{[](X x) { return exp(x[0] * x[1]); },
                                   [](const BackwardCall& call) -> InputGradients {
                                     const GraphTensor common = call.gradient * call.output;
                                     return {common * call.inputs[1], common * call.inputs[0]};
                                   }};
  return {{"softmax", {{3, 4}}, [](X x) { return softmax(x[0], 0) + softmax(x[0]); }, -3, 3},
          {"log_softmax", {{3, 4}}, [](X x) { return log_softmax(x[0], 0) + log_softmax(x[0]); }, -3, 3},
          {"layer_norm",
           {{2, 5}, {5}, {5}},
           [](X x) { return layer_norm(x[0], {.weight = x[1], .bias = x[2]}); }},
          {"layer_norm of two axes",
           {{2, 3, 4}},
           [](X x) { return layer_norm(x[0], {.epsilon = 0.1, .axis = 1}); }},
          {"rms_norm", {{2, 5}, {5}}, [](X x) { return rms_norm(x[0], {.weight = x[1], .epsilon = 0.1}); }},
          {"attention",
           {{2, 3, 4}, {2, 5, 4}, {2, 5, 6}},
           [](X x) { return attention(x[0], x[1], x[2], {.scale = 0.7}); }},
          {"attention with shared keys and a bias",
           {{2, 3, 4}, {5, 4}, {1, 5, 6}, {3, 5}},
           [](X x) { return attention(x[0], x[1], x[2], {.mask = x[3], .scale = 0.7}); }},
          {"causal attention of one tensor",
           {{2, 4, 3}},
           [](X x) { return attention(x[0], x[0], x[0], {.scale = 0.7, .causal = true}); }},
          {"a custom function", {{4}, {4}}, [=](X x) { return exponential({exponential(x), x[0]}); }},
          {"a custom backward with a composite", {{2, 3}}, [=](X x) { return normalizing(x); }},
          {"a gradient", {{4}}, [](X x) { return grad(tanh(x[0]) * sum(square(x[0])), x[0]); }},
          {"in-place ops", {{4}, {4}}, [](X x) {
             const GraphTensor h = x[0] * x[1];
             const GraphTensor before = sin(h);
             tanh_(exp_(h *= x[0]) -= before);
             return h * before;
           }}};
}

using Family = std::vector<Case> (*)();
constexpr std::array<Family, 7> families = {elementwise_cases, movement_cases, scatter_cases,
                                            reduction_cases,   product_cases,  conv_cases,
                                            composite_cases};

Graph forward_graph(const Case& each, bool symbolic) {
  Graph graph;
  for (const Extents& extents : each.shapes) {
    Shape shape = to_shape(extents);
    for (Dim& dim : shape) dim = symbolic && dim != 1 ? graph.dim(fmt::format("size_{}", dim)) : dim;
    graph.input(fmt::format("x{}", graph.inputs().size()), shape, DType::f64);
  }
  each.formula(graph.inputs()).retrieve();
  return graph;
}

// The outputs are a scalar and its gradient for each input. At first order the scalar is the formula's result
// times a seed, which is one more input. At second order it is a weighted sum of those gradients.
ir::Graph gradient_graph(const Case& each, bool symbolic, int order) {
  Graph graph = forward_graph(each, symbolic);
  const GraphTensor y = graph.outputs().front();
  const std::vector<GraphTensor> xs = graph.inputs();
  const GraphTensor seed = graph.input("seed", y.shape(), DType::f64);
  GraphTensor total = sum(y * seed);
  std::vector<GraphTensor> gradients = grad(y, xs, seed);
  gradients.push_back(y);
  if (order == 2) {
    total = graph.scalar(0, DType::f64);
    for (const GraphTensor& gradient : std::span(gradients).first(xs.size())) {
      const GraphTensor position = cast(graph.iota(element_count(gradient.shape())), DType::f64);
      total = total + sum(gradient * reshape(cos(position * 1.7 + graph.ir().size()), gradient.shape()));
    }
    gradients = grad(total, graph.inputs());
  }
  ir::Graph result = graph.ir().successor();
  for (const ir::Value value : graph.ir().values()) result.add(graph.ir()[value]);
  gradients.insert(gradients.begin(), total);
  for (const GraphTensor& output : gradients)
    result.add_output("", GraphState::of(graph).value_of(output, {}));
  return gradient::differentiate(result);
}

// Along a random direction in each input. Any wrong element of a gradient moves that product.
void check_slopes(const Case& each, const ir::Graph& graph, const std::vector<Tensor>& inputs,
                  Random& random) {
  const std::vector<Tensor> outputs = reference::evaluate(graph, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& gradient = outputs[i + 1];
    REQUIRE(gradient.extents() == inputs[i].extents());
    const Tensor direction = random.tensor(DType::f64, inputs[i].extents());
    const auto moved_by = [&](double step) {
      std::vector<Tensor> moved = inputs;
      const std::span<double> values = moved[i].mutable_data<double>();
      for (std::int64_t j = 0; j < direction.size(); ++j) values[j] += step * direction.as_double(j);
      return reference::evaluate(graph, moved).front().as_double(0);
    };
    const double difference = (moved_by(each.step) - moved_by(-each.step)) / (2 * each.step);
    double slope = 0;
    double scale = 1;
    for (std::int64_t j = 0; j < direction.size(); ++j) {
      slope += gradient.as_double(j) * direction.as_double(j);
      scale += std::abs(gradient.as_double(j) * direction.as_double(j));
    }
    CHECK_MESSAGE(std::abs(slope - difference) <= each.tolerance * scale,
                  fmt::format("input {} of {}: {}, not {}", i, inputs[i].type(), slope, difference));
  }
}

// The case's inputs and a seed, with the size `changed` replaced by `size`. Empty if the formula then fails
// or is not finite.
std::optional<std::vector<Tensor>> inputs_for(const Case& each, const ir::Graph& forward,
                                              std::int64_t changed, std::int64_t size, Random& random) {
  std::vector<Tensor> inputs;
  for (Extents extents : each.shapes) {
    std::ranges::replace(extents, changed, size);
    Tensor input(DType::f64, extents);
    for (double& value : input.mutable_data<double>()) value = random.uniform(each.low, each.high);
    inputs.push_back(inputs.size() < each.values.size() ? Tensor::of(extents, each.values[inputs.size()])
                                                        : input);
  }
  try {
    const Tensor y = reference::evaluate(forward, inputs).front();
    if (!std::ranges::all_of(y.data<double>(), [](double value) { return std::isfinite(value); })) return {};
    inputs.push_back(random.tensor(DType::f64, y.extents()));
  } catch (const Error&) {
    if (changed == size) throw;
    return {};
  }
  return inputs;
}

void check_case(const Case& each, bool symbolic, int order) {
  INFO(fmt::format("{}, order {}, {} sizes", each.name, order, symbolic ? "symbolic" : "fixed"));
  Random random(order);
  const ir::Graph forward = forward_graph(each, symbolic).ir();
  const ir::Graph graph = gradient_graph(each, symbolic, order);
  const auto inputs = inputs_for(each, forward, 0, 0, random);
  REQUIRE(inputs.has_value());
  check_slopes(each, graph, inputs.value_or(std::vector<Tensor>{}), random);
  if (!symbolic || order == 2) return;
  // A gradient must work at any size at which its formula does.
  for (const Dim& symbol : forward.signature().symbols()) {
    const std::string name = to_string(symbol);
    if (!name.starts_with("size_")) continue;
    for (const int size : {0, 1}) {
      INFO(fmt::format("{} = {}", name, size));
      const auto small = inputs_for(each, forward, std::stoi(name.substr(name.find('_') + 1)), size, random);
      if (small) check_slopes(each, graph, *small, random);
    }
  }
}

TEST_CASE("gradients agree with finite differences, to first and second order") {
  for (const Family family : families) {
    for (const Case& each : family()) {
      for (const int order : {1, 2}) {
        CHECK_NOTHROW_MESSAGE(check_case(each, false, order), each.name);
        if (each.symbolic) CHECK_NOTHROW_MESSAGE(check_case(each, true, order), each.name);
      }
    }
  }
}

TEST_CASE("each op in the table has a finite-difference case, or a reason for having none") {
  const std::map<std::string_view, std::vector<std::string_view>> reasons = {
      {"it has no float operand",
       {"constant", "iota", "dim_value", "random_bits", "not", "and", "or", "xor"}},
      {"its result is no float", {"equal", "not_equal", "less", "less_equal", "argmax", "argmin", "argsort"}},
      {"a gradient through it is an error", {"host_call"}},
      {"it makes a gradient differ from the derivative, or carries none",
       {"detach", "replace_gradient", "upstream"}},
      {"it is an input by another name", {"state"}}};
  std::set<std::string_view> covered;
  for (const Family family : families) {
    for (const Case& each : family()) {
      const Graph graph = forward_graph(each, false);
      grad(graph.outputs().front(), graph.inputs());
      const ir::ValueMap<bool> differentiated = gradient::differentiated_nodes(graph.ir());
      for (const ir::Value value : graph.ir().values()) {
        if (differentiated[value]) covered.insert(name_of(graph.ir()[value].op));
      }
    }
  }
  for (const ir::Op& op : ir::all_ops()) {
    const bool excused = std::ranges::any_of(
        reasons, [&](const auto& reason) { return std::ranges::count(reason.second, name_of(op)) > 0; });
    CHECK_MESSAGE(covered.contains(name_of(op)) != excused, std::string(name_of(op)));
  }
}

}  // namespace
}  // namespace sinter::test
