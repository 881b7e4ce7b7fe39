// Moves that spell a pattern which the passes recognise, but for one detail. It must keep its own meaning.
//
// C++ leaves the order of operands open, so no expression here asks a Twist twice, except by nesting.
#include <cmath>
#include <numbers>

#include "sinter/tests/support/graphs/grower.hpp"

namespace sinter::test {

namespace {

// Each call is a chance to depart from the pattern, and one of the first `chances` does.
class Twist {
 public:
  Twist(Graph& graph, Random& random, int chances)
      : graph_(graph), random_(random), remaining_(random.below(chances)) {}

  bool now() { return remaining_-- == 0; }

  // Another axis.
  int axis(const GraphTensor& x, int usual) { return now() ? random_.below(x.rank()) : usual; }
  // Another tensor of the same type.
  GraphTensor operand(const GraphTensor& x) { return now() ? flip(x, -1) : x; }
  // Another consumer.
  GraphTensor link(const GraphTensor& x) {
    return now() ? x.retrieve("link_" + std::to_string(graph_.ir().size())) : x;
  }

  // Another broadcast: what belongs to each row goes to each column.
  GraphTensor statistic(const GraphTensor& of, const GraphTensor& x) {
    return now() && of.rank() > 1 && of.dim(-1) == of.dim(-2) ? transpose(x) : x;
  }

  // Another number, one that adds an axis, or one that is right for the first column only.
  GraphTensor number(const GraphTensor& like, double usual) {
    if (!now()) return graph_.scalar(usual, like.dtype());
    const Dim& columns = like.dim(-1);
    if (random_.one_in(4))
      return graph_.constant(tensor_of(like.dtype(), Extents(like.rank() + 1, 1), {usual}));
    if (random_.one_in(3) && columns.is_static() && columns != 0) {
      std::vector values(columns.value(), usual + 1);
      values.front() = usual;
      return graph_.constant(tensor_of(like.dtype(), {columns.value()}, values));
    }
    return graph_.scalar(usual * random_.pick({1.002, 1.06, 2.0, -1.0, 0.0}), like.dtype());
  }

 private:
  Graph& graph_;
  Random& random_;
  int remaining_;
};

}  // namespace

// Often with its last two axes alike, so that a wrong one of them fits too.
GraphTensor Grower::squarish(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_float(operand), 1);
  Shape shape = x.shape();
  shape.push_back(shape.back());
  if (random_.one_in(2) || !leaves_.fits(shape)) return x;
  return unsqueeze(x, -2) + leaves_.any({shape.back(), shape.back()}, x.dtype());
}

GraphTensor Grower::miss_softmax(const GraphTensor& operand) {
  const GraphTensor x = squarish(operand);
  const int axis = random_.one_in(3) ? random_.below(x.rank()) : x.rank() - 1;
  Twist twist(graph_, random_, 12);
  const int peak_axis = twist.axis(x, axis);
  const GraphTensor source = twist.operand(x);
  const GraphTensor extreme = twist.now() ? min(source, peak_axis, true) : max(source, peak_axis, true);
  const GraphTensor peak = twist.statistic(x, extreme);
  const GraphTensor shifted = twist.link(twist.now() ? peak - x : x - peak);
  const GraphTensor weights = twist.link(exp(shifted));
  const int sum_axis = twist.axis(x, axis);
  const GraphTensor total = twist.statistic(x, twist.link(sum(twist.operand(weights), sum_axis, true)));
  return twist.now() ? total / weights : weights / total;
}

GraphTensor Grower::miss_norm(const GraphTensor& operand) {
  const GraphTensor x = squarish(operand);
  const bool centres = random_.one_in(2);
  Twist twist(graph_, random_, centres ? 18 : 11);
  const auto average = [&](const GraphTensor& y) {
    const GraphTensor total = twist.link(sum(y, twist.axis(y, y.rank() - 1), true));
    const Dim count = y.dim(twist.axis(y, y.rank() - 1));
    return twist.statistic(y, total / graph_.dim_value(twist.now() ? count + 1 : count, y.dtype()));
  };
  const GraphTensor centred = centres ? twist.link(x - average(twist.operand(x))) : x;
  const GraphTensor squares =
      random_.one_in(2) ? centred * twist.operand(centred) : pow(centred, twist.number(x, 2));
  const GraphTensor variance = average(squares);
  const GraphTensor power = twist.link(variance + twist.number(x, 0.0625));
  const GraphTensor top = twist.operand(centred);
  switch (random_.below(3)) {
    case 0: return top / twist.link(sqrt(power));
    case 1: return top / pow(power, twist.number(x, 0.5));
    default: return top * pow(power, twist.number(x, -0.5));
  }
}

GraphTensor Grower::miss_gelu(const GraphTensor& operand) {
  const GraphTensor x = with_rank(as_float(operand), 1) * 3;
  const bool approximate = random_.one_in(2);
  Twist twist(graph_, random_, approximate ? 11 : 8);
  GraphTensor argument = twist.operand(x);
  if (approximate) {
    const GraphTensor cube = pow(x, twist.number(x, 3));
    argument = argument + cube * twist.number(x, ir::Gelu::cubic);
    argument = twist.link(argument * twist.number(x, std::numbers::sqrt2 * std::numbers::inv_sqrtpi));
  } else {
    argument = argument / twist.number(x, std::numbers::sqrt2);
  }
  const GraphTensor curve = twist.link(approximate != twist.now() ? tanh(argument) : erf(argument));
  const GraphTensor step = twist.link(curve + twist.number(x, 1));
  const GraphTensor half = twist.number(x, 0.5);
  return twist.operand(x) * half * step;
}

// One of the things that are done to attention's scores, or that only look so.
GraphTensor Grower::adjust_scores(const GraphTensor& scores) {
  const auto like_scores = [&](DType dtype) { return leaves_.any(shrunk(scores.shape()), dtype); };
  const double fill = random_.pick({-HUGE_VAL, -1e30, -1e4, -3.0, 0.0});
  switch (random_.below(8)) {
    case 0: return scores * random_.pick({0.25, -2.0, 0.0});
    case 1: return 2 / (abs(scores) + 1);
    case 2: return scores * like_scores(scores.dtype());
    case 3: return scores - like_scores(scores.dtype());
    case 4: return like_scores(scores.dtype()) - scores;
    case 5: return where(like_scores(DType::boolean), scores, fill);
    case 6: return where(like_scores(DType::boolean), fill, scores);
    default: return like_scores(scores.dtype()) + scores;
  }
}

GraphTensor Grower::miss_attention(const GraphTensor& operand) {
  GraphTensor q = with_rank(as_float(operand), 2);
  const Dim tokens = q.dim(-2);
  Shape square = q.shape();
  square.back() = tokens;
  if (!leaves_.fits(square)) return q;
  Twist twist(graph_, random_, 8);
  GraphTensor scores = twist.link(matmul(q, transpose(matrix(q.shape(), q.dtype()))));
  for (int steps = random_.below(4); steps > 0; --steps) scores = adjust_scores(scores);
  scores = twist.link(scores);
  GraphTensor weights = twist.link(softmax(scores, twist.axis(scores, scores.rank() - 1)));
  if (twist.now()) weights = transpose(weights);
  const bool on_right = twist.now();
  if (random_.one_in(4)) weights = where(not_equal(weights, weights), twist.now() ? 0.5 : 0.0, weights);
  const GraphTensor v = matrix(q.shape(), q.dtype());
  return on_right ? matmul(transpose(v), weights) : matmul(weights, v);
}

// A product that widens its operands, or a quantised one whose zero points or weights may not suit bytes.
GraphTensor Grower::multiply_narrow(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_number(operand), 2);
  Shape product = x.shape();
  product.back() = leaves_.dim();
  const Shape shape = {x.dim(-1), product.back()};
  if (!leaves_.fits(shape) || !leaves_.fits(product)) return x;
  if (random_.one_in(2)) {
    const DType left = random_.pick({DType::f32, DType::f16, DType::bf16});
    const GraphTensor right = matrix(shape, random_.pick({DType::f16, DType::bf16, DType::i8}));
    return make_op(ir::MatMul{DType::f32}, {cast(x, left), right}, Location::current());
  }
  const auto centred = [&](const GraphTensor& y) {
    const GraphTensor narrow =
        cast(y, random_.pick({DType::u8, DType::u8, DType::i8, DType::i8, DType::i16}));
    const GraphTensor wide = cast(narrow, DType::i32);
    return random_.one_in(3) ? wide : wide - leaves_.any(shrunk(y.shape()), DType::i32);
  };
  const GraphTensor left = centred(x * 14);
  return matmul(left, centred(matrix(shape, DType::i32) * 28));
}

}  // namespace sinter::test
