// Moves that build the chains which backward fusion looks for.
#include "sinter/modules/nn/losses.hpp"
#include "sinter/tests/support/graphs/grower.hpp"

namespace sinter::test {

// One or two ops, and then their inverses.
GraphTensor Grower::undo(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_float(operand), 2);
  std::vector<std::function<GraphTensor(const GraphTensor&)>> inverses;
  for (int depth = random_.between(1, 2); depth > 0; --depth) {
    const int axis = random_.below(x.rank());
    switch (random_.below(6)) {
      case 0:
        x = -x;
        inverses.emplace_back([](const GraphTensor& y) { return -y; });
        break;
      case 1:
        x = reciprocal(inverses.empty() ? abs(x) + 0.375 : x);
        inverses.emplace_back([](const GraphTensor& y) { return reciprocal(y); });
        break;
      case 2:
        x = exp(x);
        inverses.emplace_back([](const GraphTensor& y) { return log(y); });
        break;
      case 3:
        x = swapaxes(x, axis, -1);
        inverses.emplace_back([axis](const GraphTensor& y) { return swapaxes(y, axis, -1); });
        break;
      case 4:
        x = unsqueeze(x, axis);
        inverses.emplace_back([axis](const GraphTensor& y) { return squeeze(y, axis); });
        break;
      default:
        inverses.emplace_back([shape = x.shape()](const GraphTensor& y) { return reshape(y, shape); });
        x = regroup(x);
    }
    inner(x);
  }
  for (; !inverses.empty(); inverses.pop_back()) x = inner(inverses.back()(x));
  return x;
}

GraphTensor Grower::classify(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_float(operand), 1);
  const int axis = random_.one_in(3) ? random_.below(x.rank()) : x.rank() - 1;
  if (x.dim(axis).bounds().low < 1) return x;
  Shape rows = x.shape();
  rows[axis] = 1;
  const GraphTensor labels = cast(leaves_.indices(rows, x.dim(axis)), DType::i64);
  const auto weights = [&] { return abs(leaves_.any(x.shape(), x.dtype())); };
  const auto scores = [&] {
    return inner(random_.one_in(3) ? log_softmax(x, axis) : log(inner(softmax(x, axis))));
  };
  const nn::CrossEntropyOptions options{.axis = axis,
                                        .ignore_index = 1,
                                        .label_smoothing = random_.pick({0.0, 0.0, 0.1}),
                                        .reduction = random_.pick({nn::Reduction::sum, nn::Reduction::none})};
  switch (random_.below(5)) {
    case 0: return nn::cross_entropy(x, squeeze(mod(labels, graph_.dim_value(x.dim(axis))), axis), options);
    case 1: return nn::cross_entropy(x, weights(), options);
    case 2: return -inner(gather_elements(scores(), labels, axis));
    case 3: return -log(inner(gather_elements(inner(softmax(x, axis)), labels, axis)));
    default: {
      const GraphTensor target = weights();
      return -sum(inner(target * scores()), axis);
    }
  }
}

GraphTensor Grower::decide(const GraphTensor& operand) {
  const GraphTensor x = as_float(operand);
  const GraphTensor target = abs(leaves_.any(x.shape(), x.dtype()));
  const nn::Reduction reduction = random_.pick({nn::Reduction::sum, nn::Reduction::none});
  if (random_.one_in(4)) return nn::binary_cross_entropy_with_logits(x, target, reduction);
  const GraphTensor p = inner(sigmoid(x));
  if (random_.one_in(2)) return nn::binary_cross_entropy(p, target, reduction);
  const GraphTensor present = target * inner(log(p));
  const GraphTensor absent = inner(log(1 - p));
  return -(present + (1 - target) * absent);
}

GraphTensor Grower::dense(const GraphTensor& operand) {
  GraphTensor x = with_rank(as_float(operand), 2);
  const Shape shape = {x.dim(-1), leaves_.dim()};
  if (!leaves_.fits(shape)) return x;
  const GraphTensor product = matmul(x, matrix(shape, x.dtype()));
  if (!leaves_.fits(product.shape())) return x;
  return respond(inner(inner(product) + leaves_.any({shape.back()}, x.dtype())));
}

// What follows a layer: an activation or a norm.
GraphTensor Grower::respond(const GraphTensor& operand) {
  const GraphTensor x = with_rank(as_float(operand), 1);
  switch (random_.below(5)) {
    case 0: return relu(x);
    case 1: return random_.one_in(2) ? tanh(x) : activate(x);
    case 2: return x * inner(sigmoid(x));
    default: {
      const GraphTensor normal = inner(random_.one_in(2) ? layer_norm(x) : rms_norm(x));
      return normal * leaves_.any({x.dim(-1)}, x.dtype());
    }
  }
}

}  // namespace sinter::test
