// Gradients of sliding windows and of convolution, which are sliding windows and convolutions again.
#include <numeric>

#include "sinter/graph/gradient/rules/rules.hpp"

namespace sinter::gradient {
namespace {

// `g` with its entries `stride` apart along `axis`, the first at `start`.
GraphTensor spread(const GraphTensor& g, int axis, const Dim& start, const Dim& size, std::int64_t stride) {
  if (stride == 1 && start == 0 && size == g.shape()[axis]) return g;
  return make(ir::Pad{axis, start, size, stride}, {g, g.graph().scalar(0, g.dtype())});
}

// Splits the last axis into groups, and then swaps `axis` with the one within a group.
GraphTensor swap_within_groups(const GraphTensor& x, int axis, int groups) {
  Shape split = x.shape();
  split.back() = split.back() / groups;
  split.insert(split.end() - 1, groups);
  const GraphTensor swapped = swapaxes(reshape(x, split), axis, -1);
  Shape merged = swapped.shape();
  merged.end()[-2] = merged.back() * groups;
  merged.pop_back();
  return reshape(swapped, merged);
}

// The gradient, spread out by the strides, under the mirrored kernel.
GraphTensor input_gradient(const ir::Conv& op, const Step& step) {
  const int spatial = static_cast<int>(op.strides.size());
  ir::Conv back{std::vector(spatial, 1), op.dilations, {}, {}, op.groups};
  GraphTensor g = step.g;
  GraphTensor weight = step[1];
  std::vector<ir::Slice> crops;
  for (int i = 0; i < spatial; ++i) {
    const Dim& length = step[0].shape()[i + 1];
    const Dim reach = (step[1].shape()[i] - 1) * op.dilations[i];
    g = spread(g, i + 1, 0, op.before[i] + length + op.after[i] - reach, op.strides[i]);
    weight = flip(weight, i);
    const bool crops_itself = provably_at_most(op.before[i], reach) && provably_at_most(op.after[i], reach);
    back.before.push_back(crops_itself ? reach - op.before[i] : reach);
    back.after.push_back(crops_itself ? reach - op.after[i] : reach);
    if (!crops_itself) crops.push_back({i + 1, op.before[i], length});
  }
  GraphTensor result = make(back, {g, swap_within_groups(weight, spatial, op.groups)});
  for (const ir::Slice& crop : crops) result = make(crop, {result});
  return result;
}

// The input under the gradient as a kernel, with the batch as the channels that are summed.
GraphTensor weight_gradient(const ir::Conv& op, const Step& step) {
  const int spatial = static_cast<int>(op.strides.size());
  std::vector<int> first_after_space(spatial + 2);
  std::iota(first_after_space.begin(), first_after_space.end(), 0);
  std::rotate(first_after_space.begin(), first_after_space.begin() + 1, first_after_space.end() - 1);
  const GraphTensor x = swap_within_groups(step[0], 0, op.groups);
  GraphTensor result = make(ir::Conv{op.dilations, op.strides, op.before, op.after, op.groups},
                            {x, permute(step.g, first_after_space)});
  for (int i = 0; i < spatial; ++i) result = make(ir::Slice{i + 1, 0, step[1].shape()[i]}, {result});
  return permute(result, first_after_space);
}

// Windows that do not overlap are laid end to end again, each filled up to the stride.
GraphTensor disjoint_windows_gradient(const ir::Windows& op, const Step& step) {
  Shape flat = step.x().shape();
  const Dim length = std::exchange(flat[op.axis], step.g.shape()[op.axis] * op.stride);
  GraphTensor joined = reshape(spread(step.g, op.axis + 1, 0, op.stride, op.dilation), flat);
  // With gaps between the windows, the last gap may reach beyond the axis.
  if (op.size != op.stride && !provably_at_most(flat[op.axis], length))
    joined = make(ir::Slice{op.axis, 0, min(flat[op.axis], length)}, {joined});
  return spread(joined, op.axis, 0, length, 1);
}

}  // namespace

// Element p gets g[i, j] wherever i * stride + j * dilation = p. With the windows spread out by the stride
// and each reversed, those entries lie on a diagonal, which is itself a window of the flattened pair of axes.
Contribution rule(const ir::Windows& op, const Step& step) {
  if (provably_at_most((op.size - 1) * op.dilation + 1, op.stride))
    return disjoint_windows_gradient(op, step);
  if (!op.size.is_static())
    reject(ErrorCode::unsupported, "windows", "a gradient needs a fixed size", step.y, {});
  const std::int64_t taps = op.size.value();
  const std::int64_t reach = (taps - 1) * op.dilation;
  Shape flat = step.x().shape();
  const Dim rows = flat[op.axis] + reach;
  flat[op.axis] = rows * taps;
  const GraphTensor padded = spread(flip(step.g, op.axis + 1), op.axis, reach, rows, op.stride);
  return sum(make(ir::Windows{op.axis, taps, taps, op.dilation * taps + 1}, {reshape(padded, flat)}),
             op.axis + 1);
}

Contribution rule(const ir::Conv& op, const Step& step) {
  return step.slot == 0 ? input_gradient(op, step) : weight_gradient(op, step);
}

}  // namespace sinter::gradient
