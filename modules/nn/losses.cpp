#include "sinter/modules/nn/losses.hpp"

#include <cmath>

#include "sinter/graph/gradient.hpp"
#include "sinter/graph/origin_scope.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/widened.hpp"

namespace sinter::nn {
namespace {

void expect_float(std::string_view loss, const GraphTensor& x, Location location) {
  if (!is_float(x.dtype()))
    reject(ErrorCode::type_mismatch, loss, "needs floating-point operands", x, location);
}

void expect_shape(std::string_view loss, const GraphTensor& x, const GraphTensor& target, const Shape& wanted,
                  Location location) {
  GraphState& state = GraphState::of(x);
  ir::Inference check(loss, {x.type(), target.type()}, state.place(location));
  check.expect_shape(target.shape(), wanted, fmt::format("the target must be {}", to_string(wanted)));
  for (Requirement& requirement : check.take_requirements()) state.graph.require(std::move(requirement));
}

GraphTensor reduce(const GraphTensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? sum(losses) : mean(losses);
}

// A loss of two tensors of one type, which `compute` is given in their arithmetic dtype.
template <typename Compute>
GraphTensor paired_loss(std::string_view loss, const GraphTensor& x, const GraphTensor& target,
                        Location location, Compute compute) {
  expect_float(loss, x, location);
  if (target.dtype() != x.dtype())
    reject(ErrorCode::type_mismatch, loss, fmt::format("the target must be {}", x.dtype()), target, location);
  expect_shape(loss, x, target, x.shape(), location);
  const OriginScope origin(x, location);
  const GraphTensor wide = widened(x);
  return cast(compute(wide, widened(target)), x.dtype());
}

// At 0 the gradient is 0/0, which goes into the detached branch and is lost there.
GraphTensor floored_log(const GraphTensor& p) {
  return maximum(log(where(equal(p, 0), p.detach(), p)), -100);
}

GraphTensor label_cross_entropy(const GraphTensor& scores, const GraphTensor& target, int axis,
                                const CrossEntropyOptions& options) {
  const GraphTensor labels = unsqueeze(cast(target, DType::i64), axis);
  const GraphTensor counts = not_equal(labels, options.ignore_index);
  // A gather counts negative indices from the end, so those are moved out of its range.
  const GraphTensor classes = scores.graph().dim_value(scores.shape()[axis]);
  const GraphTensor checked = where(labels < 0, labels - classes, labels);
  GraphTensor losses = -gather_elements(scores, where(counts, checked, 0), axis);
  if (options.label_smoothing != 0)
    losses = losses * (1 - options.label_smoothing) - mean(scores, axis, true) * options.label_smoothing;
  losses = squeeze(where(counts, losses, 0), axis);
  if (options.reduction != Reduction::mean) return reduce(losses, options.reduction);
  const GraphTensor count = sum(cast(counts, scores.dtype()));
  return sum(losses) / count;
}

}  // namespace

GraphTensor mse_loss(const GraphTensor& prediction, const GraphTensor& target, Reduction reduction,
                     Location location) {
  return paired_loss(
      "mse_loss", prediction, target, location,
      [&](const GraphTensor& x, const GraphTensor& t) { return reduce(square(x - t), reduction); });
}

GraphTensor l1_loss(const GraphTensor& prediction, const GraphTensor& target, Reduction reduction,
                    Location location) {
  return paired_loss(
      "l1_loss", prediction, target, location,
      [&](const GraphTensor& x, const GraphTensor& t) { return reduce(abs(x - t), reduction); });
}

GraphTensor huber_loss(const GraphTensor& prediction, const GraphTensor& target, double delta,
                       Reduction reduction, Location location) {
  if (!(delta > 0))
    reject(ErrorCode::invalid_argument, "huber_loss", "delta must be positive", prediction, location);
  return paired_loss("huber_loss", prediction, target, location,
                     [&](const GraphTensor& x, const GraphTensor& t) {
                       const GraphTensor error = x - t;
                       const GraphTensor size = abs(error);
                       const GraphTensor near = square(error) * 0.5;
                       const GraphTensor far = (size - delta / 2) * delta;
                       return reduce(where(size < delta, near, far), reduction);
                     });
}

GraphTensor binary_cross_entropy(const GraphTensor& probability, const GraphTensor& target,
                                 Reduction reduction, Location location) {
  return paired_loss("binary_cross_entropy", probability, target, location,
                     [&](const GraphTensor& p, const GraphTensor& t) {
                       const GraphTensor present = t * floored_log(p);
                       const GraphTensor absent = floored_log(1 - p);
                       return reduce(-(present + (1 - t) * absent), reduction);
                     });
}

// The stable spelling has a kink at 0 that the function does not have, so the gradient is given.
GraphTensor binary_cross_entropy_with_logits(const GraphTensor& logit, const GraphTensor& target,
                                             Reduction reduction, Location location) {
  const CustomFunction losses{.forward =
                                  [](const std::vector<GraphTensor>& in) {
                                    const GraphTensor linear = relu(in[0]) - in[0] * in[1];
                                    return linear + log1p(exp(-abs(in[0])));
                                  },
                              .backward =
                                  [](const BackwardCall& call) {
                                    return InputGradients{
                                        call.gradient * (sigmoid(call.inputs[0]) - call.inputs[1]),
                                        -call.gradient * call.inputs[0]};
                                  }};
  return paired_loss(
      "binary_cross_entropy_with_logits", logit, target, location,
      [&](const GraphTensor& x, const GraphTensor& t) { return reduce(losses({x, t}), reduction); });
}

GraphTensor kl_div(const GraphTensor& log_probability, const GraphTensor& target, Reduction reduction,
                   Location location) {
  return paired_loss(
      "kl_div", log_probability, target, location, [&](const GraphTensor& x, const GraphTensor& t) {
        const GraphTensor impossible = equal(t, 0);
        const GraphTensor losses = where(impossible, 0, t * (log(where(impossible, 1, t)) - x));
        if (reduction != Reduction::mean || x.rank() == 0) return reduce(losses, reduction);
        return sum(losses) / x.graph().dim_value(x.dim(0), x.dtype());
      });
}

GraphTensor cross_entropy(const GraphTensor& logits, const GraphTensor& target,
                          const CrossEntropyOptions& options, Location location) {
  constexpr std::string_view loss = "cross_entropy";
  const int axis = resolve_axis(loss, logits, options.axis, logits.rank(), location);
  const double smoothing = options.label_smoothing;
  if (std::isnan(smoothing) || smoothing < 0 || smoothing > 1)
    reject(ErrorCode::invalid_argument, loss, "label_smoothing must lie in 0..1", logits, location);
  if (!is_integer(target.dtype())) {
    return paired_loss(loss, logits, target, location, [&](const GraphTensor& x, const GraphTensor& t) {
      const GraphTensor classes = x.graph().dim_value(x.shape()[axis], x.dtype());
      const GraphTensor wanted = smoothing == 0 ? t : t * (1 - smoothing) + smoothing / classes;
      return reduce(-sum(wanted * log_softmax(x, axis), axis), options.reduction);
    });
  }
  expect_float(loss, logits, location);
  Shape rows = logits.shape();
  rows.erase(rows.begin() + axis);
  expect_shape(loss, logits, target, rows, location);
  const OriginScope origin(logits, location);
  return cast(label_cross_entropy(log_softmax(widened(logits), axis), target, axis, options), logits.dtype());
}

}  // namespace sinter::nn
