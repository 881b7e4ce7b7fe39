// `sinter verify MODEL`: the compiler's results against the reference evaluator's on the untouched graph.
#include <cmath>

#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/tools/cli/comparison.hpp"
#include "sinter/tools/cli/console.hpp"
#include "sinter/tools/cli/inputs/inputs.hpp"
#include "sinter/tools/cli/model.hpp"

namespace sinter::cli {
namespace {

// As a share of an output's largest magnitude, since an element near zero may be the difference of large
// ones. Each leaves room for the rounding of a deep model; the 16-bit floats need less, as they sum in f32.
// TF32 has the precision of f16.
double allowed_share(DType dtype, const Target& target) {
  const bool tf32 = target.cuda_options() && target.cuda_options()->tf32;
  switch (dtype == DType::f32 && tf32 ? DType::f16 : dtype) {
    case DType::f64: return 1e-10;
    case DType::f32: return 1e-4;
    case DType::f16: return 1e-2;
    case DType::bf16: return 5e-2;
    default: return 0;
  }
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (const double value = tensor.as_double(i); std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  }
  return largest;
}

}  // namespace

Status execute(const VerifyModelCommand& command) {
  const NamedTensors given = read_inputs(command.model);
  Graph graph = load_model(command.model, given);
  const std::vector<Tensor> inputs = complete_inputs(graph.ir(), given);
  const std::vector<Port> names = graph.ir().signature().outputs;
  const std::vector<Tensor> expected = reference::evaluate(as_run(graph), inputs);

  // With the evaluator on both sides, it is the passes that are checked.
  const std::vector<Tensor> actual =
      command.backend.reference
          ? reference::evaluate(passes::optimize(as_run(graph), command.backend.compile.passes), inputs)
          : run_once(std::move(graph), inputs, command.backend);

  Status status = Status::success;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double allowed =
        allowed_share(expected[i].dtype(), command.backend.compile.target) * largest_magnitude(expected[i]);
    const Comparison result = compare(actual[i], expected[i], {.absolute = allowed});
    const bool right = result.fault.empty();
    print_line("{}: {} {} (largest difference {:.3g}, allowed {:.3g})",
               quote_unless_identifier(names[i].name), expected[i].type(),
               right ? "agrees" : "is wrong: " + result.fault, result.largest_difference, allowed);
    if (!right) status = Status::failure;
  }
  return status;
}

}  // namespace sinter::cli
