#include "sinter/codegen/inspect/diagnose/trial.hpp"

#include <cmath>

#include "sinter/codegen/inspect/diagnose/comparison.hpp"
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/reference/observe.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/passes/fuse/fuse.hpp"

namespace sinter::diagnose {
namespace {

// As a share of a tensor's largest magnitude, since an element near zero may be the difference of large
// ones. Each leaves room for the rounding of a deep model; the 16-bit floats need less, as they sum in f32.
// TF32 has the precision of f16.
double allowed_share(DType dtype, const CompileOptions& options) {
  const std::optional<CudaOptions>& cuda = options.target.cuda_options();
  if (dtype == DType::f32 && options.passes.precision == ProductPrecision::bf16) dtype = DType::bf16;
  if (dtype == DType::f32 && cuda && cuda->tf32) dtype = DType::f16;
  switch (dtype) {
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

// The source has run without one, so an index out of range is a wrong value like any other.
Outcome catching_bad_indices(const std::function<Outcome()>& run) {
  try {
    return run();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::index_out_of_range) throw;
    return {.failure = error.what()};
  }
}

Outcome evaluate_with_state(const ir::Graph& graph, std::span<const Tensor> inputs) {
  const State state = initial_state(graph);
  return {reference::evaluate(graph, inputs, state), state};
}

}  // namespace

std::string first_fault(const Checks& checks) {
  for (const Verification::Output& output : checks) {
    if (!output.fault.empty())
      return fmt::format("{} '{}': {}", output.is_state ? "state" : "output", output.name, output.fault);
  }
  return {};
}

Trial::Trial(const Stages& stages, const VerifyOptions& options, ir::Graph source, std::vector<Tensor> inputs)
    : stages_(stages),
      options_(options),
      source_(std::move(source)),
      inputs_(std::move(inputs)),
      expected_(evaluate_with_state(source_, inputs_)) {}

void Trial::note(const std::string& activity) const {
  if (options_.progress) options_.progress(activity);
}

Outcome Trial::evaluate(const ir::Graph& graph) const {
  return catching_bad_indices([&] { return evaluate_with_state(graph, inputs_); });
}

Outcome Trial::run(const fusion::Plan& plan) const {
  const Target target = resolve(options_.compile.target);
  const Executable executable(generate_code(stages_.lower(plan, target), target));
  Context context = executable.make_context({.threads = options_.threads});
  return catching_bad_indices([&] { return Outcome{context.run(inputs_), context.state()}; });
}

Outcome Trial::compile_and_run() const {
  const PassOptions& passes = options_.compile.passes;
  return options_.passes_only ? evaluate(optimize(passes)) : run(fusion::fuse(optimize(passes), passes));
}

Checks Trial::check(const Outcome& outcome) const {
  Checks checks;
  for (const ir::Output& output : source_.outputs()) {
    if (output.role == ir::Output::Role::effect) continue;
    const bool is_state = output.role == ir::Output::Role::update;
    const auto value_in = [&](const Outcome& run) {
      return is_state ? run.state.get(output.name) : run.results.at(checks.size());
    };
    const Tensor expected = value_in(expected_);
    Verification::Output result{.type = expected.type(), .fault = "the run fails: " + outcome.failure};
    if (outcome.failure.empty()) result = check(value_in(outcome), expected);
    result.name = output.name;
    result.is_state = is_state;
    checks.push_back(std::move(result));
  }
  return checks;
}

Verification::Output Trial::check(const Tensor& actual, const Tensor& expected) const {
  const double allowed = allowed_share(expected.dtype(), options_.compile) * largest_magnitude(expected);
  Comparison comparison = compare(actual, expected, {.absolute = allowed});
  return {.type = expected.type(),
          .largest_difference = comparison.largest_difference,
          .allowed = allowed,
          .fault = std::move(comparison.fault)};
}

NodeValues::NodeValues(const ir::Graph& graph, std::span<const Tensor> inputs) : tensors(graph) {
  reference::observe(
      graph, inputs,
      [&](ir::Value value, std::span<const Tensor>, const Tensor& result, const Bindings& known) {
        tensors[value] = result;
        sizes = known;
      });
}

}  // namespace sinter::diagnose
