#include "sinter/passes/fuse/depthwise.hpp"

namespace sinter::fusion {
namespace {

constexpr std::int64_t most_taps_in_a_line = 32;
// A sum is one chain, whose rounding error grows with its length.
constexpr std::int64_t most_taps = 1024;

bool has_one_feature_per_group(const ir::Node& node) {
  const auto* conv = node.as<ir::Conv>();
  return conv != nullptr && node.type.shape.back() == conv->groups;
}

}  // namespace

bool is_small_depthwise(const ir::Graph& graph, const ir::Node& node) {
  if (!has_one_feature_per_group(node) || node.type.shape.back() == 1) return false;
  const Shape& weight = graph.type(node.input(1)).shape;
  return is_static(weight) && weight.end()[-2] == 1 && weight.end()[-3].value() <= most_taps_in_a_line &&
         element_count(weight).value() <= most_taps * weight.back().value();
}

bool needs_sum_over_windows(const ir::Graph& graph, const ir::Node& node) {
  return has_one_feature_per_group(node) && !is_small_depthwise(graph, node);
}

ir::Value sum_over_windows(ir::Builder& build, const ir::Node& conv) {
  const ir::Conv& op = *conv.as<ir::Conv>();
  const int spatial = static_cast<int>(op.strides.size());
  const DType dtype = arithmetic_dtype(conv.type.dtype);
  const Shape weight = build.type(conv.input(1)).shape;

  // x becomes [batch, windows, taps, ..., channels of a group, groups], and the weight lines up with it.
  Shape split = build.type(conv.input(0)).shape;
  split.back() = op.groups;
  split.push_back(weight[spatial]);
  ir::Value x = build.transpose(build.reshape(build.cast(conv.input(0), dtype), split));
  Shape factors;
  std::vector<int> summed;
  summed.reserve(spatial + 1);
  for (int i = 0; i < spatial; ++i) {
    const int axis = 2 * i + 1;
    const Dim padded = op.before[i] + split[i + 1] + op.after[i];
    if (padded != split[i + 1])
      x = build.make(ir::Pad{axis, op.before[i], padded}, {x, build.scalar_like(x, 0)});
    x = build.make(ir::Windows{axis, weight[i], op.strides[i], op.dilations[i]}, {x});
    factors.insert(factors.end(), {1, weight[i]});
    summed.push_back(axis + 1);
  }
  factors.insert(factors.end(), {weight[spatial], op.groups});
  summed.push_back(2 * spatial + 1);

  const ir::Value products = build.mul(x, build.reshape(build.cast(conv.input(1), dtype), factors));
  const ir::Value sums = build.reduce(ir::Reduction::sum, products, summed);
  return build.reshape(build.cast(sums, conv.type.dtype), conv.type.shape);
}

}  // namespace sinter::fusion
