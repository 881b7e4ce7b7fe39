// The classification losses.
#include "sinter/graph/types/quote.hpp"
#include "sinter/modules/onnx/operators/broadcasting.hpp"
#include "sinter/modules/onnx/operators/precision.hpp"
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// For log-probabilities [batch, classes, ...], with the targets and the classes' weights in inputs 1 and 2.
GraphTensor negative_log_likelihood(Call& call, const GraphTensor& logs) {
  if (logs.rank() < 2) reject("{} has no axis of classes", logs.type());
  Shape samples = logs.shape();
  samples.erase(samples.begin() + 1);
  const GraphTensor target = cast(with_exact_shape(call.input(1), samples, "targets"), DType::i64);
  const std::optional<std::int64_t> ignored = call.integer("ignore_index");
  const GraphTensor counted = ignored ? not_equal(target, *ignored) : call.graph().scalar(1, DType::boolean);
  const GraphTensor classes = where(counted, target, 0);
  const GraphTensor picked = squeeze(gather_elements(logs, unsqueeze(classes, 1), 1), 1);
  const GraphTensor weights = call.has_input(2) ? gather(widened(call.input(2)), classes) : ones_like(picked);
  GraphTensor losses = where(counted, -picked * weights, 0);

  const std::string_view reduction = call.string("reduction").value_or("mean");
  if (reduction == "none") return losses;
  if (reduction == "sum") return sum(losses);
  if (reduction != "mean") reject("there is no reduction {}", quote(reduction));
  return sum(losses) / sum(where(counted, weights, 0));
}

Results import_likelihood_loss(Call& call) {
  return cast(negative_log_likelihood(call, widened(call.input(0))), call.input(0).dtype());
}

Results import_cross_entropy_loss(Call& call) {
  const DType dtype = call.input(0).dtype();
  const GraphTensor logs = log_softmax(widened(call.input(0)), 1);
  return std::vector{cast(negative_log_likelihood(call, logs), dtype), cast(logs, dtype)};
}

constexpr auto table = std::to_array<Operator>({
    {"NegativeLogLikelihoodLoss", 12, import_likelihood_loss},
    {"SoftmaxCrossEntropyLoss", 12, import_cross_entropy_loss},
});

}  // namespace

std::span<const Operator> loss_operators() { return table; }

}  // namespace sinter::onnx
