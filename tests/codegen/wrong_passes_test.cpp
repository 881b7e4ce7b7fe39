// `verify` against passes with faults planted in them.
#include "sinter/graph/ir/transform.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/tests/codegen/suspects.hpp"

namespace sinter::test {
namespace {

using ir::Function;
using ir::Node;
using ir::Value;
using passes::no_match;
using passes::Rewriter;

VerifyOptions passes_only() { return {.passes_only = true}; }

// sqrt(x * x) -> x, which holds only where x >= 0
Value drop_root_of_square(Rewriter& rewrite, const Node& node) {
  const Node* square = rewrite.producer(node.input(0), Function::mul);
  return square != nullptr && square->input(0) == square->input(1) ? square->input(0) : no_match;
}

TEST_CASE("sound passes are not blamed") {
  const Model model = layers_round("m = abs h3");
  const Verification result = verify(model.graph, model.inputs, passes_only());
  CHECK_FALSE(result.culprit);
  CHECK_FALSE(result.reproducer);
  CHECK(to_string(result).starts_with("y: f32[9,8] agrees"));
}

TEST_CASE("a wrong rule is named at the one rewrite where it does harm") {
  const Model model = layers_round(R"(
      e = exp h3; ee = mul e e; harmless = sqrt ee @from="harmless"
      f = sub harmless 1; ff = mul f f; g = sqrt ff @from="harmful"
      k = exp g; kk = mul k k; m = sqrt kk @from="harmless too")");
  const diagnose::Stages stages = with_rule({"root-of-square", "sqrt", drop_root_of_square});
  VerifyOptions options = passes_only();
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, options);
  REQUIRE(result.culprit);
  CHECK(result.culprit->kind == Kind::rewrite);
  CHECK(result.culprit->pass == "planted");
  CHECK(result.culprit->rule == "root-of-square");
  CHECK(result.culprit->node == "sqrt (harmful)");
  CHECK(to_string(result).find("by the rule 'root-of-square' of the pass 'planted'") != std::string::npos);
  CHECK(check_reproducer(result, stages, options, options) == "mul sqrt");
  // The sizes stay symbolic, though no input has them as axes any more.
  CHECK(result.reproducer->ir().signature().symbols().size() == 2);

  options.compile.passes.max_rewrites = result.culprit->number;
  CHECK(diagnose::verify(stages, model.graph, model.inputs, options).culprit);
  options.compile.passes.max_rewrites = result.culprit->number - 1;
  CHECK_FALSE(diagnose::verify(stages, model.graph, model.inputs, options).culprit);
}

TEST_CASE("a reproducer keeps the other user that a wrong rule needs") {
  // sin(x), cos(x) -> cos(x), cos(x)
  const auto confuse_siblings = [](Rewriter& rewrite, const Node& node) {
    for (const passes::Use& use : rewrite.uses(node.input(0))) {
      if (use.user != passes::Use::output && rewrite[use.user].is(Function::cos)) return use.user;
    }
    return no_match;
  };
  const Model model = layers_round("s = sin h3; c = cos h3; m = add s c");
  const diagnose::Stages stages = with_rule({"siblings", "sin", confuse_siblings});
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, passes_only());
  CHECK(check_reproducer(result, stages, passes_only(), passes_only()) == "sin cos");
}

TEST_CASE("a rule that makes an index go out of range is named") {
  const auto overshoot = [](Rewriter& rewrite, const Node& node) {
    return rewrite.add(node.input(0), rewrite.scalar_like(node.input(0), 100));
  };
  const Model model = with_inputs("i = input i64[n]; t = input f32[10]; j = abs i; y = gather t j; return y");
  const Verification result =
      diagnose::verify(with_rule({"overshoot", "abs", overshoot}), model.graph, model.inputs, passes_only());
  REQUIRE(result.culprit);
  CHECK(result.culprit->rule == "overshoot");
  CHECK(result.culprit->fault.find("out of range") != std::string::npos);
}

TEST_CASE("a rule that harms only the state is named") {
  const Model model = with_inputs(R"(x = input f32[4] pinned=f32[4] [1,-2,3,-4]; s = state f32[4] [1,1,1,1]
      xx = mul x x; r = sqrt xx; next = add s r; update s = next; y = exp x; return y)");
  const Verification result = diagnose::verify(with_rule({"root-of-square", "sqrt", drop_root_of_square}),
                                               model.graph, model.inputs, passes_only());
  CHECK(result.outputs.at(0).fault == "");
  REQUIRE(result.culprit);
  CHECK(result.culprit->fault == "state 's': 2 of 4 elements differ; [1] is -1, expected 3");
}

TEST_CASE("a wrong pass that has no rules is named") {
  const diagnose::Stages stages = with_pass([](ir::Graph graph, const PassOptions& options) {
    passes::observe_pass("planted", graph, options, [&](PassReport&) {
      graph = transform(graph, [](ir::Graph& target, Node node) {
        if (node.is(Function::sin)) node.op = ir::Elementwise{Function::cos};
        return target.add(std::move(node));
      });
    });
    return graph;
  });
  const Model model = layers_round("m = sin h3 @from=\"wave\"");
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, passes_only());
  REQUIRE(result.culprit);
  CHECK(result.culprit->kind == Kind::pass);
  CHECK(result.culprit->pass == "planted");
  CHECK(result.culprit->node == "sin (wave)");
  CHECK(check_reproducer(result, stages, passes_only(), passes_only()) == "sin");
}

TEST_CASE("a user's wrong backward rule is named") {
  const Model model = with_inputs(R"(
      x = input f32[n,8]; w = input f32[8,8]; h = matmul x w; e = exp h; s = sin e @from="wave"; t = tanh s
      loss = sum t [0,1]; one = constant f32[1,1] [1]; sweep = backward loss one; slope = gradient sweep w
      return slope)");
  VerifyOptions options = passes_only();
  options.compile.passes.backward_fusion.rules = {
      {"forgets-cos", {"exp", "sin"}, [](const BackwardCall& call) -> InputGradients {
         return {call.gradient * exp(call.inputs[0])};
       }}};
  const Verification result = verify(model.graph, model.inputs, options);
  REQUIRE(result.culprit);
  CHECK(result.culprit->pass == "backward-fusion");
  CHECK(result.culprit->rule == "forgets-cos");
  CHECK(result.culprit->node == "sin (wave)");
  CHECK(check_reproducer(result, {}, options, passes_only()) == "exp sin backward gradient");
}

}  // namespace
}  // namespace sinter::test
