#include "sinter/tests/support/comparison.hpp"

#include <cstring>

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/ir/builder.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/tests/support/bounds/analysis.hpp"

namespace sinter::test {
namespace {

constexpr int faults_shown = 3;  // for each output

// A bound wider than this share of its value, or of 1 for a small value, would let real faults through.
constexpr double widest_telling_bound = 0.125;

bool tells_little(const Bound& bound) {
  if (bound.is_point()) return false;
  return !bound.is_finite() ||
         bound.high - bound.low > widest_telling_bound * std::max(bound.magnitude(), 1.0);
}

// A fused gradient follows another formula than the one that was analysed, so its error is only of the same
// order: some roundings at the scale of the whole tensor, or a few times what the analysis found.
constexpr double fused_roundings = 16;
constexpr double fused_widths = 2;

void admit_other_formulas(Bounded& gradient, double roundoff) {
  double scale = 1;
  for (const Bound& bound : gradient.bounds)
    scale = bound.is_finite() ? std::max(scale, bound.magnitude()) : scale;
  for (Bound& bound : gradient.bounds) {
    const double margin = fused_roundings * roundoff * scale + fused_widths * (bound.high - bound.low);
    bound = bound.is_finite() ? widened(bound, margin, margin) : Bound::unknown();
  }
}

// For each node that a gradient goes into, the largest roundoff on the way to it. For the others, 0.
ir::ValueMap<double> gradient_roundoffs(const ir::Graph& graph) {
  ir::ValueMap<double> roundoffs(graph);
  ir::ValueMap<bool> after_gradient(graph);
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    after_gradient[value] = node.is<ir::Gradient>();
    roundoffs[value] = is_float(node.type.dtype) ? Precision(node.type.dtype).roundoff : 0;
    for (const ir::Value operand : node.operands) {
      after_gradient[value] = after_gradient[value] || after_gradient[operand];
      roundoffs[value] = std::max(roundoffs[value], roundoffs[operand]);
    }
  }
  for (const ir::Value value : graph.values())
    roundoffs[value] = after_gradient[value] ? roundoffs[value] : 0;
  return roundoffs;
}

// Zeros stand for the gradients, and the rest is as it was written.
ir::Graph forward_part(const ir::Graph& graph) {
  return gradient::differentiate(ir::transform(graph, [](ir::Graph& target, ir::Node node) {
    if (!node.is<ir::Backward>() && !node.is<ir::ReplaceGradient>() && !node.is<ir::Gradient>())
      return target.add(std::move(node));
    ir::Builder build(target, node.origins);
    return build.broadcast(build.constant(Tensor(node.type.dtype, {})), node.type.shape);
  }));
}

// Bytes are compared, so a bool must be stored as 0 or 1.
bool same_bits(const Tensor& a, const Tensor& b, std::int64_t index) {
  const int width = size_of(a.dtype());
  return std::memcmp(&a.bytes()[index * width], &b.bytes()[index * width], width) == 0;
}

std::string element_text(const Tensor& tensor, std::int64_t index) {
  if (is_float(tensor.dtype())) return fmt::format("{}", tensor.as_double(index));
  if (tensor.dtype() == DType::boolean) return fmt::format("{}", static_cast<int>(tensor.bytes()[index]));
  if (tensor.dtype() == DType::u64) return fmt::format("{}", tensor.data<std::uint64_t>()[index]);
  return fmt::format("{}", tensor.as_integer(index));
}

Comparison compare_output(const std::string& name, const Bounded& expected, const Tensor& actual) {
  Comparison result{.elements = expected.value.size()};
  if (actual.type() != expected.value.type()) {
    result.faults = fmt::format("{} is {}, not {}\n", name, actual.type(), expected.value.type());
    return result;
  }
  const bool floats = is_float(actual.dtype());
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    const Bound bound = rounded(expected.bounds[i], actual.dtype());
    if (!bound.known || (floats && tells_little(bound))) ++result.skipped;
    if (!bound.known || (floats ? bound.admits(actual.as_double(i)) : same_bits(actual, expected.value, i))) {
      continue;
    }
    if (++wrong > faults_shown) continue;
    const bool range = floats && !bound.is_point();
    result.faults += fmt::format("{}: element {} of {} is {}, not {}{}\n", name, i, actual.type(),
                                 element_text(actual, i), element_text(expected.value, i),
                                 range ? fmt::format(" ({} to {})", bound.low, bound.high) : "");
  }
  if (wrong > faults_shown) result.faults += fmt::format("{}: {} elements are wrong in all\n", name, wrong);
  return result;
}

}  // namespace

double Comparison::skipped_share() const {
  return elements == 0 ? 0 : static_cast<double>(skipped) / static_cast<double>(elements);
}

Comparison& Comparison::operator+=(const Comparison& other) {
  elements += other.elements;
  skipped += other.skipped;
  faults += other.faults;
  return *this;
}

std::vector<Tensor> with_updates(std::vector<Tensor> results, const ir::Graph& graph, const State& state) {
  for (const ir::Output& update : graph.outputs(ir::Output::Role::update))
    results.push_back(state.get(update.name));
  return results;
}

Expectation::Expectation(const ir::Graph& graph, std::span<const Tensor> inputs)
    : outputs_(analyse(forward_part(graph), inputs)) {
  // Differentiating spells composites out, with casts that round where the graph as written need not.
  std::vector<Bounded> gradients;
  if (gradient::has_requests(graph)) gradients = analyse(gradient::differentiate(graph), inputs);
  const ir::ValueMap<double> roundoffs = gradient_roundoffs(graph);
  for (const ir::Output& output : graph.outputs()) {
    if (output.role == ir::Output::Role::effect) continue;
    if (roundoffs[output.value] > 0) {
      Bounded& expected = outputs_[names_.size()] = std::move(gradients[names_.size()]);
      admit_other_formulas(expected, roundoffs[output.value]);
    }
    names_.push_back(output.name);
  }
}

Expectation::Expectation(std::span<const Tensor> values, double tolerance) {
  for (const Tensor& value : values) {
    names_.push_back(fmt::format("output {}", names_.size()));
    for (Bound& bound : outputs_.emplace_back(Bounded::exactly(value)).bounds) {
      bound = widened(bound, tolerance, tolerance);
    }
  }
}

Comparison Expectation::compare(std::span<const Tensor> outputs) const {
  if (outputs.size() != outputs_.size()) {
    return {.faults = fmt::format("there are {} outputs, not {}\n", outputs.size(), outputs_.size())};
  }
  Comparison result;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    result += compare_output(names_[i], outputs_[i], outputs[i]);
  return result;
}

}  // namespace sinter::test
