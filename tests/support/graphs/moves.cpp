// The moves that any graph may make.
#include <cmath>
#include <numbers>
#include <numeric>

#include "sinter/tests/support/graphs/grower.hpp"

namespace sinter::test {

using ir::Function;

GraphTensor Grower::as_float(const GraphTensor& x) {
  if (is_float(x.dtype())) return x;
  return cast(x, random_.pick({DType::f32, DType::f32, DType::f32, DType::f64, DType::f16, DType::bf16}));
}

GraphTensor Grower::as_number(const GraphTensor& x) { return x.dtype() == DType::boolean ? as_float(x) : x; }

GraphTensor Grower::with_rank(GraphTensor x, int least) {
  while (x.rank() < least) x = unsqueeze(x, 0);
  return x;
}

// A shape that stretches to `shape`.
Shape Grower::shrunk(Shape shape) {
  if (random_.one_in(2)) shape.erase(shape.begin(), shape.begin() + random_.below(shape.size() + 1));
  for (Dim& dim : shape) dim = random_.one_in(4) ? 1 : dim;
  return shape;
}

// Something to combine with `x`: a tensor of the graph, a number that simplification knows, or a new leaf.
GraphTensor Grower::partner(const GraphTensor& x) {
  // Seldom the newest, which is usually `x`: comparing an inexact value with itself decides nothing.
  const GraphTensor old = pool_[random_.below(pool_.size() - (pool_.size() > 1 && !random_.one_in(4)))];
  const auto stretches = [](const Dim& from, const Dim& to) { return from == 1 || from == to; };
  if (random_.one_in(2) && old.rank() <= x.rank() &&
      std::equal(old.shape().rbegin(), old.shape().rend(), x.shape().rbegin(), stretches)) {
    return cast(old, x.dtype());
  }
  if (random_.one_in(3)) return graph_.scalar(random_.pick({0., -0., 1., -1., 2., 0.5, 3., 0.3}), x.dtype());
  return leaves_.any(shrunk(x.shape()), x.dtype());
}

// `x` and a partner, in either order.
std::vector<GraphTensor> Grower::with_partner(const GraphTensor& x) {
  const GraphTensor other = partner(x);
  return random_.one_in(2) ? std::vector{x, other} : std::vector{other, x};
}

GraphTensor Grower::elementwise(const GraphTensor& x) {
  Function function{};
  do {
    function = static_cast<Function>(random_.below(ir::function_count));
  } while (!accepts(function, x.dtype()));
  if (function == Function::where) return choose(x);
  std::vector<GraphTensor> operands = arity(function) == 2 ? with_partner(x) : std::vector{x};
  // Mostly stay inside the function's domain, since a graph of NaNs would prove little.
  if (is_float(x.dtype()) && !random_.one_in(8)) {
    const auto among = [&](std::initializer_list<Function> list) {
      return std::ranges::count(list, function) > 0;
    };
    using enum Function;
    if (among({div, floor_div, mod, rem})) operands.back() = sinter::abs(operands.back()) + 0.375;
    if (among({sqrt, log, log2, log1p, pow})) operands.front() = sinter::abs(operands.front()) + 0.375;
    if (among({asin, acos, atanh})) operands.front() = clip(operands.front(), -0.875, 0.875);
    if (function == acosh) operands.front() = sinter::abs(operands.front()) + 1.125;
  }
  const GraphTensor result = make_op(ir::Elementwise{function}, operands, Location::current());
  return random_.one_in(4) ? result : cast(result, x.dtype());
}

GraphTensor Grower::arithmetic(const GraphTensor& operand) {
  const GraphTensor x = as_number(operand);
  const Function function = random_.pick(
      {Function::add, Function::add, Function::sub, Function::mul, Function::mul, Function::maximum});
  return make_op(ir::Elementwise{function}, with_partner(x), Location::current());
}

GraphTensor Grower::choose(const GraphTensor& x) {
  const GraphTensor other = partner(x);
  return where(random_.one_in(2) ? x < other : leaves_.any(shrunk(x.shape()), DType::boolean), other, x);
}

GraphTensor Grower::convert(const GraphTensor& x) {
  const DType dtype = random_.pick(all_dtypes);
  const GraphTensor result = cast(is_float(x.dtype()) && is_integer(dtype) ? x * 9.7 : x, dtype);
  return random_.one_in(3) ? cast(result, x.dtype()) : result;
}

// Brings in the values of sizes and positions.
GraphTensor Grower::count(const GraphTensor& operand) {
  const GraphTensor x = with_rank(as_number(operand), 1);
  return x + (random_.one_in(2) ? cast(graph_.iota(x.dim(-1)), x.dtype())
                                : graph_.dim_value(x.dim(0) + 1, x.dtype()));
}

GraphTensor Grower::regroup(const GraphTensor& x) {
  Shape shape = x.shape();
  const int axis = random_.below(shape.size());
  const int factor = random_.pick({2, 3, 4, 8});
  if (shape[axis] % factor == 0) {
    shape[axis] = shape[axis] / factor;
    shape.insert(shape.begin() + axis + random_.below(2), factor);
  } else if (axis > 0) {
    shape[axis - 1] = shape[axis - 1] * shape[axis];
    shape.erase(shape.begin() + axis);
  } else {
    // The same sizes in another order, which no strides can express.
    std::ranges::reverse(shape);
  }
  return reshape(x, shape);
}

GraphTensor Grower::shuffle(const GraphTensor& x) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  for (int i = 1; i < x.rank(); ++i) std::swap(axes[i], axes[random_.below(i + 1)]);
  return permute(x, axes);
}

GraphTensor Grower::stretch(const GraphTensor& x) {
  const int axis = random_.below(x.rank() + 1);
  const GraphTensor thin = unsqueeze(x, axis);
  Shape shape = thin.shape();
  shape[axis] = leaves_.dim();
  return leaves_.fits(shape) ? broadcast_to(thin, shape) : x;
}

GraphTensor Grower::cut(const GraphTensor& x) {
  const int axis = random_.below(x.rank());
  Range range{.step = random_.pick({1, 1, 1, 2, 3, -1, -2})};
  const int inwards = range.step > 0 ? 1 : -1;
  if (random_.one_in(2)) range.start = inwards * random_.between(1, 2);
  if (random_.one_in(3)) range.stop = random_.pick({-inwards, inwards * 5, inwards * 16});
  return slice(x, axis, range);
}

GraphTensor Grower::views(const GraphTensor& operand) {
  GraphTensor x = with_rank(operand, 1);
  for (int length = random_.between(1, 3); length > 0; --length) {
    const Move view = random_.pick({&Grower::regroup, &Grower::regroup, &Grower::shuffle, &Grower::shuffle,
                                    &Grower::stretch, &Grower::cut, &Grower::surround, &Grower::slide});
    x = (this->*view)(x);
  }
  return x;
}

GraphTensor Grower::join(const GraphTensor& operand) {
  const GraphTensor x = with_rank(operand, 1);
  const int axis = random_.below(x.rank());
  std::vector<GraphTensor> pieces = {x};
  for (int more = random_.between(1, 3); more > 0; --more) {
    Shape shape = x.shape();
    shape[axis] = leaves_.dim();
    const GraphTensor piece = leaves_.fits(shape) && random_.one_in(2)
                                  ? leaves_.any(shape, x.dtype())
                                  : slice(x, axis, {.step = random_.pick({1, 2, -1})});
    pieces.insert(pieces.begin() + random_.below(pieces.size() + 1), piece);
  }
  return concat(pieces, axis);
}

GraphTensor Grower::look_up(const GraphTensor& operand) {
  GraphTensor x = with_rank(operand, 1);
  const int axis = random_.below(x.rank());
  if (x.dim(axis).bounds().low < 1) return x;
  if (random_.one_in(4)) {
    const GraphTensor keys = leaves_.any(x.shape(), DType::f32);
    return gather_elements(x, argmax(random_.one_in(2) ? x : keys, axis, true), axis);
  }
  const bool each = random_.one_in(3);
  Shape shape = each ? x.shape() : leaves_.shape(random_.below(3));
  if (each) shape[axis] = random_.between(1, 3);
  if (!leaves_.fits(shape)) return x;
  const GraphTensor indices = leaves_.indices(shape, x.dim(axis));
  return each ? gather_elements(x, indices, axis) : gather(x, indices, axis);
}

GraphTensor Grower::reduce(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_number(operand), 1);
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (random_.one_in(3)) axes.push_back(axis);
  }
  if (axes.empty()) axes.push_back(random_.below(x.rank()));
  using Reducer = decltype(&sum);
  auto* reduction = random_.pick<Reducer>({sum, sum, sum, mean, mean, prod, max, min, argmax, argmin});
  const bool may_be_empty = std::ranges::any_of(axes, [&](int axis) { return x.dim(axis).bounds().low < 1; });
  if (reduction == mean && !is_float(x.dtype())) reduction = sum;
  if ((reduction == argmax || reduction == argmin) && may_be_empty) reduction = sum;
  // An extreme's gradient seeks an equal element, which a second rounding of the product would hide.
  if ((reduction == Reducer{max} || reduction == Reducer{min}) && is_float(x.dtype()) && random_.one_in(2))
    x = inner(x * 0.7) + leaves_.any(x.shape(), x.dtype());
  const bool keep_dims = random_.one_in(2);
  const GraphTensor result = reduction(x, axes, keep_dims, Location::current());
  return keep_dims && random_.one_in(2) ? x - cast(result, x.dtype()) : result;
}

// A leaf, which may be stored transposed.
GraphTensor Grower::matrix(Shape shape, DType dtype) {
  if (!random_.one_in(3)) return leaves_.any(shape, dtype);
  std::swap(shape.end()[-1], shape.end()[-2]);
  return transpose(leaves_.any(shape, dtype));
}

GraphTensor Grower::multiply(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_number(operand), 2);
  Shape shape = random_.one_in(2) ? Shape{} : shrunk({x.shape().begin(), x.shape().end() - 2});
  const bool on_left = random_.one_in(4);
  const Dim other = leaves_.dim();
  shape.insert(shape.end(), {on_left ? other : x.dim(-1), on_left ? x.dim(-2) : other});
  if (!leaves_.fits(shape)) return x;
  const GraphTensor weight = random_.one_in(10) ? transpose(x) : matrix(shape, x.dtype());
  GraphTensor result = on_left ? matmul(weight, x) : matmul(x, weight);
  if (!leaves_.fits(result.shape())) return x;
  // A sibling with the same left operand, as a transformer's projections have.
  if (!on_left && weight.shape() == shape && random_.one_in(4)) {
    result = result - matmul(x, matrix(shape, x.dtype()));
  }
  for (int epilogue = random_.below(4); epilogue > 0 && leaves_.fits(result.shape()); --epilogue) {
    const Move step = random_.pick({&Grower::arithmetic, &Grower::arithmetic, &Grower::arithmetic,
                                    &Grower::elementwise, &Grower::regroup, &Grower::shuffle});
    result = (this->*step)(result);
  }
  return result;
}

GraphTensor Grower::spelled_softmax(const GraphTensor& x, int axis) {
  const GraphTensor weights = exp(x - max(x, axis, true));
  return weights / sum(weights, axis, true);
}

GraphTensor Grower::normalize(const GraphTensor& operand) {
  const GraphTensor x = with_rank(as_float(operand), 1);
  const int axis = random_.one_in(2) ? x.rank() - 1 : random_.below(x.rank());
  NormOptions options{.epsilon = random_.pick({1e-5, 1e-2}), .axis = axis};
  if (random_.one_in(2)) options.weight = leaves_.any({x.dim(-1)}, x.dtype());
  if (random_.one_in(2)) options.bias = leaves_.any({x.dim(-1)}, x.dtype());
  const auto by_rms = [&](const GraphTensor& y) {
    const GraphTensor squares = random_.one_in(2) ? y * y : pow(y, 2);
    return y / sqrt(mean(squares, axis, true) + options.epsilon);
  };
  switch (random_.below(7)) {
    case 0: return softmax(x, axis);
    case 1: return spelled_softmax(x, axis);
    case 2: return layer_norm(x, options);
    case 3: return by_rms(x - mean(x, axis, true));
    case 4: return rms_norm(x, options);
    case 5: return log_softmax(x, axis);
    default: return by_rms(x);
  }
}

GraphTensor Grower::activate(const GraphTensor& operand) {
  const GraphTensor x = as_float(operand);
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  switch (random_.below(4)) {
    case 0: return gelu(x);
    case 1: return gelu(x, {.approximate = true});
    case 2: return x * (erf(x / std::numbers::sqrt2) + 1) * 0.5;
    default: {
      const GraphTensor step = tanh((pow(x, 3) * 0.044715 + x) * slope) + 1;
      return x * 0.5 * step;
    }
  }
}

GraphTensor Grower::attend(const GraphTensor& operand) {
  GraphTensor q = with_rank(as_float(operand), 2);
  const Dim keys = leaves_.dim();
  const Shape batch(q.shape().begin(), q.shape().end() - 2);
  const auto batched = [&](const Dim& rows, const Dim& columns) {
    Shape shape = random_.one_in(4) ? shrunk(batch) : batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const Dim width = leaves_.dim();
  const std::array shapes = {batched(keys, q.dim(-1)), batched(keys, width), batched(q.dim(-2), keys)};
  if (!std::ranges::all_of(shapes, [&](const Shape& shape) { return leaves_.fits(shape); })) return q;
  const GraphTensor k = matrix(shapes[0], q.dtype());
  const GraphTensor v = matrix(shapes[1], q.dtype());
  AttentionOptions options{.scale = random_.pick({1.0, 0.25, 0.3, -0.5}), .causal = random_.one_in(4)};
  if (random_.one_in(2)) {
    const DType dtype = random_.one_in(2) ? DType::boolean : q.dtype();
    options.mask = leaves_.any(shrunk(shapes[2]), dtype);
  }
  if (random_.one_in(2)) return attention(q, k, v, options);
  GraphTensor scores = matmul(q, transpose(k));
  scores = random_.one_in(2) ? scores * *options.scale : scores / 3;
  if (const std::optional<GraphTensor>& mask = options.mask) {
    scores = mask->dtype() == DType::boolean ? where(*mask, scores, -HUGE_VAL) : scores + *mask;
  }
  return matmul(inner(random_.one_in(2) ? softmax(scores) : spelled_softmax(scores, -1)), v);
}

}  // namespace sinter::test
