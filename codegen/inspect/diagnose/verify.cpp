// Verification from end to end: compare, find the stage that goes wrong, and cut out a graph that shows it.
#include "sinter/graph/ir/verify.hpp"

#include "sinter/codegen/inspect/diagnose/search.hpp"
#include "sinter/graph/graph_state.hpp"
#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"
#include "sinter/passes/fuse/fuse.hpp"
#include "sinter/passes/pass.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/runtime/float_mode.hpp"

namespace sinter {
namespace diagnose {
namespace {

bool is_wrong(const Trial& trial, const Outcome& outcome) {
  return !first_fault(trial.check(outcome)).empty();
}

// For a trial that goes wrong.
Finding find_culprit(const Trial& trial) {
  if (trial.options().passes_only) return blame_rewrite(trial);
  trial.note("checking the passes");
  const PassOptions& passes = trial.options().compile.passes;
  const ir::Graph optimized = trial.optimize(passes);
  if (is_wrong(trial, trial.evaluate(optimized))) return blame_rewrite(trial);
  const fusion::Plan plan = fusion::fuse(optimized, passes);
  if (is_wrong(trial, trial.evaluate(plan.graph)))
    return blame_pass(trial, fusion::pass_name, optimized, plan.graph);
  return blame_kernel(trial, plan);
}

// A kernel's loops may change with what is cut away, but not its family.
bool is_same(const Culprit& a, const Culprit& b) {
  const auto family = [](const Culprit& culprit) {
    return culprit.kernel.substr(0, culprit.kernel.find(' '));
  };
  return a.kind == b.kind && a.pass == b.pass && a.rule == b.rule && family(a) == family(b);
}

std::optional<ir::Graph> reproduce(const Trial& whole, const Finding& finding) {
  VerifyOptions options = whole.options();
  options.progress = nullptr;
  options.passes_only |= finding.culprit.kind == Culprit::Kind::rewrite;
  return reduce(finding, whole.inputs(), [&](const ir::Graph& part, const std::vector<Tensor>& inputs) {
    whole.note(fmt::format("trying to reproduce it in {} nodes", part.size()));
    const Trial trial(whole.stages(), options, part, inputs);
    return is_wrong(trial, trial.compile_and_run()) && is_same(find_culprit(trial).culprit, finding.culprit);
  });
}

std::string describe_culprit(const Culprit& culprit) {
  const std::string place = culprit.node.empty() ? "" : ", at " + culprit.node;
  switch (culprit.kind) {
    case Culprit::Kind::rewrite:
      return fmt::format("rewrite {}, by the rule '{}' of the pass '{}'{}\n  {}", culprit.number,
                         culprit.rule, culprit.pass, place, culprit.fault);
    case Culprit::Kind::pass: return fmt::format("the pass '{}'{}\n  {}", culprit.pass, place, culprit.fault);
    case Culprit::Kind::kernel:
      return fmt::format("kernel {}, {}{}\n  {}", culprit.number, culprit.kernel, place, culprit.fault);
    case Culprit::Kind::memory:
      return "the memory plan\n  every kernel is right while each tensor has a buffer of its own";
    case Culprit::Kind::rounding: break;
  }
  return "rounding\n  every pass and kernel is right, but the graph magnifies their small differences";
}

}  // namespace

Verification verify(const Stages& stages, const Graph& graph, std::span<const Tensor> inputs,
                    const VerifyOptions& options) {
  const StandardFloatMode float_mode;
  ir::Graph source =
      GraphState::of(graph).snapshot([&](const std::string&) { return options.compile.fold_state; }).graph;
  ir::verify(source);
  // The rounding that was asked for is no fault, so the reference is given the graph that has it.
  VerifyOptions rest = options;
  if (passes::lowers_precision(options.compile.passes)) {
    source = passes::optimize(std::move(source), options.compile.passes);
    rest.compile.passes.disabled_passes.emplace(passes::lower_precision().name);
  }
  if (options.progress) options.progress("running the reference evaluator");
  const Trial trial(stages, rest, std::move(source), {inputs.begin(), inputs.end()});
  trial.note("compiling");
  Verification verification{.outputs = trial.check(trial.compile_and_run())};
  if (first_fault(verification.outputs).empty()) return verification;

  const Finding finding = find_culprit(trial);
  verification.culprit = finding.culprit;
  if (std::optional<ir::Graph> part = reproduce(trial, finding))
    verification.reproducer.emplace(*std::move(part));
  return verification;
}

}  // namespace diagnose

Verification verify(const Graph& graph, std::span<const Tensor> inputs, const VerifyOptions& options) {
  return diagnose::verify({}, graph, inputs, options);
}

std::string to_string(const Verification& verification) {
  std::string text;
  for (const Verification::Output& output : verification.outputs) {
    text += fmt::format("{}{}: {} {} (largest difference {:.3g}, allowed {:.3g})\n",
                        output.is_state ? "state " : "", quote_unless_identifier(output.name), output.type,
                        output.fault.empty() ? "agrees" : "is wrong: " + output.fault,
                        output.largest_difference, output.allowed);
  }
  if (verification.culprit)
    text += fmt::format("cause: {}\n", diagnose::describe_culprit(*verification.culprit));
  return text;
}

}  // namespace sinter
