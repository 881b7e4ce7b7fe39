#include "sinter/tests/passes/check_rewrite.hpp"

#include <doctest/doctest.h>

#include "sinter/graph/reference/evaluate.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/tests/support/comparison.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

// Every symbol takes the allowed value nearest to this, so sizes that are required to be equal are.
constexpr std::int64_t symbol_value = 3;

std::vector<Tensor> inputs_for(const ir::Graph& graph, bool special) {
  const Signature signature = graph.signature();
  Bindings bindings;
  for (const Dim& symbol : signature.symbols()) {
    bindings.set(*symbol.symbol_name(), std::clamp(symbol_value, symbol.bounds().low, symbol.bounds().high));
  }
  Random random(1);
  std::vector<Tensor> inputs;
  for (const Port& port : signature.inputs) {
    const Extents extents = evaluate(port.type.shape, bindings);
    inputs.push_back(special ? repeated(special_values(port.type.dtype), extents, std::ssize(inputs) + 1)
                             : random.tensor(port.type.dtype, extents));
  }
  return inputs;
}

std::pair<ir::Graph, PassReport> run(PassMaker pass, const std::string& graph, PassOptions options) {
  PassReport report;
  options.verify = true;
  options.after_pass = [&](const PassReport& given, const ir::Graph&) { report = given; };
  ir::Graph result = run_pass(pass(), text::parse(graph), options);
  return {std::move(result), report};
}

ir::Graph run_expecting(PassMaker pass, const std::string& before, const std::string& after,
                        PassOptions options = {}) {
  ir::Graph result = run(pass, before, std::move(options)).first;
  CHECK(structure_of(result) == structure_of(text::parse(after)));
  return result;
}

}  // namespace

std::string structure_of(const ir::Graph& graph) { return text::print(graph, {.canonical = true}); }

void check_same_values(const ir::Graph& before, const ir::Graph& after, bool special) {
  const auto compare = [&](const std::vector<Tensor>& inputs) {
    const Comparison comparison = Expectation(before, inputs).compare(reference::evaluate(after, inputs));
    CHECK_MESSAGE(comparison.agrees(), comparison.faults);
  };
  compare(inputs_for(before, false));
  if (special) compare(inputs_for(before, true));
}

void check_rewrite(PassMaker pass, const std::string& before, const std::string& after) {
  INFO(before);
  check_same_values(text::parse(before), run_expecting(pass, before, after), true);
}

void check_rewrite_on_finite_values(PassMaker pass, const std::string& before, const std::string& after) {
  INFO(before);
  check_same_values(text::parse(before), run_expecting(pass, before, after), false);
}

void check_unchanged(PassMaker pass, const std::string& graph, const std::string& reason) {
  INFO(graph);
  const auto [result, report] = run(pass, graph, {});
  CHECK(structure_of(result) == structure_of(text::parse(graph)));
  CHECK(report.rewrites.empty());
  if (!reason.empty()) CHECK_MESSAGE(report.declined.contains(reason), reason);
}

void check_needs_fast_math(PassMaker pass, const std::string& before, const std::string& after) {
  INFO(before);
  check_unchanged(pass, before);
  const PassReport report = run(pass, before, {}).second;
  CHECK(std::ranges::any_of(report.declined,
                            [](const auto& entry) { return entry.first.ends_with("needs fast_math"); }));
  // The error analysis describes the strict numerics, so here the bound is two units of f32 rounding at 1.
  const ir::Graph source = text::parse(before);
  const std::vector<Tensor> inputs = inputs_for(source, false);
  const ir::Graph result = run_expecting(pass, before, after, {.fast_math = true});
  const Comparison comparison =
      Expectation(reference::evaluate(source, inputs), 0x1p-23).compare(reference::evaluate(result, inputs));
  CHECK_MESSAGE(comparison.agrees(), comparison.faults);
}

}  // namespace sinter::test
