#include "sinter/passes/fuse/prepare.hpp"

#include "sinter/graph/gradient/differentiate.hpp"
#include "sinter/graph/ir/builder.hpp"
#include "sinter/graph/ir/copier.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/passes/fuse/appends.hpp"
#include "sinter/passes/fuse/depthwise.hpp"
#include "sinter/passes/fuse/indexing.hpp"

namespace sinter::fusion {
namespace {

// Pieces of one concat. Each is a branch of its kernel and an argument, so more are joined in stages.
constexpr std::size_t most_pieces = 32;

void nest_pieces(ir::Builder& build, ir::Node& concat) {
  while (concat.operands.size() > most_pieces) {
    std::vector<ir::Value> joined;
    for (std::span<const ir::Value> rest = concat.operands; !rest.empty();) {
      const std::span<const ir::Value> pieces = rest.first(std::min(rest.size(), most_pieces));
      joined.push_back(build.make(concat.op, {pieces.begin(), pieces.end()}));
      rest = rest.subspan(pieces.size());
    }
    concat.operands = std::move(joined);
  }
}

// A register tile would use one lane of each vector, where a sum along the left matrix's rows uses them all.
bool is_product_with_column(const ir::Graph& graph, const ir::Node& node) {
  return node.is<ir::MatMul>() && node.type.shape.back() == 1 && !graph[node.input(0)].is<ir::Permute>();
}

ir::Value sum_of_products(ir::Builder& build, const ir::Node& matmul) {
  const DType dtype = arithmetic_dtype(matmul.type.dtype);
  const ir::Value left = build.cast(matmul.input(0), dtype);
  const ir::Value products = build.mul(left, build.transpose(build.cast(matmul.input(1), dtype)));
  const ir::Value sums = build.reduce(ir::Reduction::sum, products, {matmul.type.rank() - 1});
  return build.broadcast(build.cast(sums, matmul.type.dtype), matmul.type.shape);
}

// The entries that it keeps are a view, so the Truncate is left only to define their number.
ir::Value slice_after(ir::Graph& target, ir::Node truncate) {
  ir::Node slice{.op = ir::Slice{0, 0, truncate.type.shape.front()},
                 .operands = {truncate.input(0)},
                 .origins = truncate.origins,
                 .name = std::exchange(truncate.name, {})};
  target.add(std::move(truncate));
  return target.add(std::move(slice));
}

// These do better than their decompositions: attention in memory, and GELU in accuracy.
bool has_own_lowering(const ir::Node& node) {
  return node.is<ir::Attention>() || (node.is<ir::Gelu>() && !node.as<ir::Gelu>()->approximate);
}

// Puts first the scalars that come from state alone, such as an optimiser's step size. An update can then
// join the kernel that makes its gradient. So too the sizes that state holds: stopping for them is then free.
ir::Graph hoist_state_scalars(const ir::Graph& graph) {
  ir::ValueMap<bool> early(graph);
  for (const ir::Value value : graph.values()) {
    const ir::Node& node = graph[value];
    const bool is_plain = node.is_state() || node.is<ir::Constant>() || is_elementwise(node);
    early[value] = is_plain && node.type.rank() == 0 &&
                   std::ranges::all_of(node.operands, [&](ir::Value operand) { return early[operand]; });
    if (is_held_size(graph, node)) early[value] = early[node.input(0)] = true;
  }
  std::vector<ir::Value> order = graph.values();
  std::ranges::stable_partition(order, [&](ir::Value value) { return early[value]; });
  ir::Graph result = start_copy(graph);
  ir::Copier copies(graph, result);
  for (const ir::Value value : order) copies.copy(value);
  copies.copy_outputs(graph.outputs());
  return result;
}

// Each output has a buffer of its own, so one that is an input, a constant or an earlier output needs a copy.
ir::Graph separate_outputs(const ir::Graph& graph) {
  ir::Graph result = start_copy(graph);
  for (const ir::Value value : graph.values()) result.add(graph[value]);
  ir::ValueMap<bool> taken(graph);
  for (const ir::Output& output : graph.outputs()) {
    const ir::Node& node = graph[output.value];
    const bool needs_copy = taken[output.value] || node.is<ir::Input>() || node.is<ir::Constant>();
    taken[output.value] = true;
    result.add_output(
        output.name,
        needs_copy ? result.add(ir::Reshape{node.type.shape}, {output.value}, node.origins) : output.value,
        output.role);
  }
  return result;
}

}  // namespace

ir::Graph prepare(const ir::Graph& graph, bool for_fusion) {
  const auto keep = [&](const ir::Node& node) { return for_fusion && has_own_lowering(node); };
  ir::Graph plain = decompose_composites(gradient::differentiate(graph), keep);
  if (!plain.state().empty()) plain = hoist_state_scalars(plain);
  plain = separate_outputs(transform(plain, [&](ir::Graph& target, ir::Node node) {
    ir::Builder build(target, node.origins);
    if (node.is<ir::Truncate>()) return slice_after(target, std::move(node));
    if (node.is<ir::Concat>()) nest_pieces(build, node);
    if (!for_fusion || !(is_product_with_column(target, node) || needs_sum_over_windows(target, node)))
      return target.add(std::move(node));
    const ir::Value result =
        node.is<ir::Conv>() ? sum_over_windows(build, node) : sum_of_products(build, node);
    target.set_name(result, node.name);
    return result;
  }));
  return settle_appends(std::move(plain));
}

}  // namespace sinter::fusion
