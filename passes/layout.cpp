// Keeps a network's images channels-last. Convolutions and pools work that way, between two permutes. The one
// that puts the channels first again sinks through the ops that follow, until it meets the next layer's
// inverse, which `simplify` cancels it with.
#include <numeric>
#include <set>

#include "sinter/passes/fuse/indexing.hpp"
#include "sinter/passes/pass.hpp"

namespace sinter::passes {
namespace {

// [batch, space..., channels] -> [batch, channels, space...]
std::vector<int> channels_first(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

// The inverse, for an operand that may lack leading axes.
Value to_channels_last(Rewriter& rewrite, Value x, int rank) {
  Shape shape = rewrite.shape(x);
  if (shape.empty()) return x;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return rewrite.permute(rewrite.reshape(x, std::move(shape)), std::move(axes));
}

template <typename T>
ir::Op along_source_axis(T op, std::span<const int> axes) {
  op.axis = axes[op.axis];
  return op;
}

// The op that does to a tensor what `node` does to its permute by `axes`, if there is one.
std::optional<ir::Op> under_permute(const Node& node, std::span<const int> axes) {
  if (fusion::is_elementwise(node)) return node.op;
  if (const auto* pad = node.as<ir::Pad>()) return along_source_axis(*pad, axes);
  if (const auto* slice = node.as<ir::Slice>()) return along_source_axis(*slice, axes);
  if (const auto* concat = node.as<ir::Concat>()) return along_source_axis(*concat, axes);
  if (!node.is<ir::Reduce>()) return std::nullopt;
  ir::Reduce reduce = *node.as<ir::Reduce>();
  for (int& axis : reduce.axes) axis = axes[axis];
  const bool counts_positions = node.is(ir::Reduction::argmax) || node.is(ir::Reduction::argmin);
  if (counts_positions && !std::ranges::is_sorted(reduce.axes)) return std::nullopt;
  std::ranges::sort(reduce.axes);
  return reduce;
}

// A reshape of the spatial axes alone, as between an image and a sequence of its pixels.
bool regroups_space(const Rewriter& rewrite, const Node& node) {
  const Shape& from = rewrite.shape(node.input(0));
  return node.is<ir::Reshape>() && from.size() >= 3 &&
         std::equal(from.begin(), from.begin() + 2, node.type.shape.begin());
}

// reshape(permute(x), [batch, channels, space...]) -> permute(reshape(x, [batch, space..., channels]))
Value regroup_space(Rewriter& rewrite, const Node& node) {
  Shape shape = node.type.shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return rewrite.permute(rewrite.reshape(rewrite[node.input(0)].input(0), std::move(shape)),
                         channels_first(node.type.rank()));
}

// f(permute(x), y) -> permute(f(x, inverse(y)))
class SinkPermute {
 public:
  Value operator()(Rewriter& rewrite, const Node& node) {
    // Other transposes are left where the user put them. Nodes are visited after their operands.
    const auto is_image = [&](Value value) { return images_.contains(value); };
    const bool follows_image =
        std::ranges::any_of(node.operands, is_image) && !node.is<ir::MatMul>() && !node.is<ir::Attention>();
    if (follows_image || node.is<ir::Conv>() || node.is<ir::Windows>()) images_.insert(rewrite.root());
    const int rank = node.type.rank();
    if (!follows_image || rank < 3) return no_match;

    const std::vector<int> axes = channels_first(rank);
    const auto leads = [&](Value operand) {
      const auto* permute = rewrite[operand].as<ir::Permute>();
      const bool stretched = fusion::is_elementwise(node) && rewrite.shape(operand) != node.type.shape;
      return permute != nullptr && permute->axes == channels_first(rewrite.type(operand).rank()) &&
             is_image(operand) && !stretched;
    };
    if (std::ranges::none_of(node.operands, leads)) return no_match;
    // Left alone, a permute back to channels-last would itself look like one to sink, as [0,2,1] does.
    if (const auto* permute = node.as<ir::Permute>()) return rewrite.permute(node.input(0), permute->axes);
    if (regroups_space(rewrite, node)) return regroup_space(rewrite, node);
    std::optional<ir::Op> op = under_permute(node, axes);
    if (!op) return no_match;
    std::vector<Value> operands = node.operands;
    for (Value& operand : operands) operand = to_channels_last(rewrite, operand, rank);
    return rewrite.permute(rewrite.make(*std::move(op), std::move(operands)), axes);
  }

 private:
  std::set<Value> images_;  // what comes from a convolution or a pool, other than through a matmul
};

}  // namespace

Pass layout() {
  const std::vector<Rule> rules = {{"sink-permute", "", SinkPermute()}};
  return {"layout", "keeps images channels-last from one convolution or pool to the next", {rules}};
}

}  // namespace sinter::passes
