// Control flow that is settled at import.
#include "sinter/modules/onnx/operators/table.hpp"

namespace sinter::onnx {
namespace {

// PyTorch writes these for `squeeze` and for scripted tests of sizes, as DeBERTa has.
Results import_if(Call& call) {
  const std::optional<Tensor> condition = call.demand_constant(0);
  if (!condition) refuse_unknown_condition();
  if (condition->dtype() != DType::boolean || condition->size() != 1)
    reject("the condition is {}, not one bool", condition->type());
  const bool holds = condition->as_integer(0) != 0;
  call.ignore(holds ? "else_branch" : "then_branch");
  std::vector<GraphTensor> outputs = call.subgraph(holds ? "then_branch" : "else_branch");
  if (std::ssize(outputs) != call.output_count())
    reject("it has {} outputs, but its branch has {}", call.output_count(), outputs.size());
  return outputs;
}

// An optional value is never a graph's input here, so it is a tensor or else left out.
Results import_has_element(Call& call) {
  return call.graph().scalar(call.optional_input(0) ? 1 : 0, DType::boolean);
}

Results import_get_element(Call& call) { return call.input(0); }

constexpr auto table = std::to_array<Operator>({
    {"If", 1, import_if, "The condition must follow from constants and shapes."},
    {"OptionalHasElement", 18, import_has_element},
    {"OptionalGetElement", 18, import_get_element},
});

}  // namespace

std::span<const Operator> control_operators() { return table; }

void refuse_unknown_condition() { refuse("a condition that is not known before a run"); }

}  // namespace sinter::onnx
