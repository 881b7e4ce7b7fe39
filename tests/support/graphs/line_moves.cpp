// Moves that work along an axis: padding, windows, scans, sorting and scatters. Also random draws.
#include "sinter/tests/support/graphs/grower.hpp"

namespace sinter::test {
namespace {

GraphTensor apply_op(const ir::Op& op, const std::vector<GraphTensor>& operands) {
  return make_op(op, operands, Location::current());
}

// The fewest elements that the axis has in any run, as far as a window needs to know.
int least_length(const GraphTensor& x, int axis) {
  return static_cast<int>(std::clamp<std::int64_t>(x.dim(axis).bounds().low, 0, 16));
}

}  // namespace

GraphTensor Grower::surround(const GraphTensor& x) {
  const int axis = random_.below(x.rank());
  const int before = random_.below(4);
  const int after = random_.below(4);
  const int step = random_.pick({1, 1, 1, 2, 3});
  const GraphTensor fill = random_.one_in(2) ? graph_.scalar(0, x.dtype()) : leaves_.any({}, x.dtype());
  const GraphTensor result =
      apply_op(ir::Pad{axis, before, before + x.dim(axis) * step + after, step}, {x, fill});
  return leaves_.fits(result.shape()) ? result : x;
}

GraphTensor Grower::slide(const GraphTensor& x) {
  const int axis = random_.below(x.rank());
  const int length = least_length(x, axis);
  if (length == 0) return x;
  const int dilation = random_.pick({1, 1, 2});
  const int size = std::min(random_.between(2, 4), (length - 1) / dilation + 1);
  const GraphTensor result = apply_op(ir::Windows{axis, size, random_.between(1, 3), dilation}, {x});
  return leaves_.fits(result.shape()) ? result : x;
}

GraphTensor Grower::pool(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_float(operand), 3);
  for (int axis = 2; axis < x.rank(); ++axis) {
    if (least_length(x, axis) == 0) return x;
  }
  const PerAxis size = random_.between(2, 3);
  const PoolOptions options{.stride = random_.between(1, 2), .padding = 1, .ceil_mode = random_.one_in(3)};
  return random_.one_in(2) ? max_pool(x, size, options) : avg_pool(x, size, options);
}

GraphTensor Grower::convolve(const GraphTensor& operand) {
  const int rank = random_.between(3, 4);
  GraphTensor x = with_rank(as_number(operand), rank);
  const Dim channels = x.dim(-1);
  if (!channels.is_static()) return x;
  ir::Conv op;
  Shape kernel;
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    if (least_length(x, axis) == 0) return x;
    const int taps = random_.between(1, 3);
    op.strides.push_back(random_.pick({1, 1, 2}));
    op.dilations.push_back(random_.pick({1, 1, 2}));
    const int before = random_.below(3);
    const int lacking = (taps - 1) * op.dilations.back() + 1 - least_length(x, axis) - before;
    op.before.emplace_back(before);
    op.after.emplace_back(std::max(random_.below(3), lacking));
    kernel.emplace_back(taps);
  }
  const int groups = random_.pick({1, 1, 2, static_cast<int>(std::max<std::int64_t>(channels.value(), 1))});
  op.groups = channels % groups == 0 ? groups : 1;
  kernel.insert(kernel.end(), {channels / op.groups, Dim(op.groups) * random_.pick({1, 2, 3, 5, 17})});
  if (!leaves_.fits(kernel)) return x;
  const GraphTensor result = apply_op(op, {x, leaves_.any(kernel, x.dtype())});
  return leaves_.fits(result.shape()) && random_.one_in(2) ? arithmetic(result) : result;
}

GraphTensor Grower::scan(const GraphTensor& operand) {
  const GraphTensor x = with_rank(as_number(operand), 1);
  const int axis = random_.below(x.rank());
  const ScanOptions options{.exclusive = random_.one_in(3), .reverse = random_.one_in(3)};
  switch (random_.below(4)) {
    case 0: return cumprod(x, axis, options);
    case 1:
      return apply_op(ir::Scan{ir::ScanKind::linear, axis, options.reverse},
                      {leaves_.any(x.shape(), x.dtype()), x});
    default: return cumsum(x, axis, options);
  }
}

GraphTensor Grower::order(const GraphTensor& operand) {
  const GraphTensor x = with_rank(operand, 1);
  const int axis = random_.below(x.rank());
  const bool descending = random_.one_in(2);
  switch (random_.below(4)) {
    case 0: return sort(x, axis, descending);
    case 1: return top_k(x, min(x.dim(axis), 3), axis, descending).values;
    case 2: return cast(argsort(x, axis, descending), x.dtype());
    default: return gather_elements(x, argsort(leaves_.any(x.shape(), DType::f32), axis, descending), axis);
  }
}

// `operand` is either the data or the updates.
GraphTensor Grower::place(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_number(operand), 1);
  const int axis = random_.below(x.rank());
  const bool elements = random_.one_in(2);
  const bool is_data = least_length(x, axis) > 0 && random_.one_in(2);
  Shape other = x.shape();
  other[axis] = random_.between(1, 9);
  if (!leaves_.fits(other)) return x;
  const GraphTensor leaf = leaves_.any(other, x.dtype());
  const GraphTensor& data = is_data ? x : leaf;
  const GraphTensor& updates = is_data ? leaf : x;
  const GraphTensor indices =
      leaves_.indices(elements ? updates.shape() : Shape{updates.dim(axis)}, data.dim(axis));
  const auto combine = static_cast<ir::Combine>(random_.below(ir::combine_count));
  return apply_op(ir::Scatter{combine, axis, elements}, {data, indices, updates});
}

GraphTensor Grower::draw(const GraphTensor& operand) {
  const GraphTensor x = as_float(operand);
  const RandomOptions options{x.dtype(), random_.bits()};
  switch (random_.below(3)) {
    case 0: return where(uniform(graph_, x.shape(), options) < 0.25, 0, x);
    case 1: return x + normal(graph_, shrunk(x.shape()), options);
    default: {
      const GraphTensor bits = apply_op(ir::RandomBits{x.shape()}, {leaves_.any({}, DType::u64)});
      return x * cast(bits & 3, x.dtype());
    }
  }
}

}  // namespace sinter::test
