// What the suites that plant faults in the compiler share: a model to find them in, and a check of the
// answer.
#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "sinter/codegen/inspect/diagnose/trial.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/passes/engine/budget.hpp"
#include "sinter/passes/pass.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {

using Kind = Verification::Culprit::Kind;

struct Model {
  Graph graph;
  std::vector<Tensor> inputs;
};

// Each symbolic size is 3.
inline Model with_inputs(const std::string& text) {
  Model model{Graph(text::parse(text))};
  const Signature signature = model.graph.ir().signature();
  Bindings sizes;
  for (const Dim& symbol : signature.symbols()) sizes.set(*symbol.symbol_name(), 3);
  Random random(1);
  for (const Port& input : signature.inputs)
    model.inputs.push_back(input.pinned ? *input.pinned
                                        : random.tensor(input.type.dtype, evaluate(input.type.shape, sizes)));
  return model;
}

// Six layers that each give the passes work. `middle` makes `m` of `h3`, both f32[batch*seq,8].
inline Model layers_round(std::string_view middle) {
  std::string text = "x = input f32[batch,seq,8]; h0 = reshape x [batch*seq,8]\n";
  for (int i = 0; i < 6; ++i) {
    if (i == 3) text += std::string(middle) + '\n';
    text += fmt::format(R"(w{0} = input f32[8,8]; a{0} = permute {2} [1,0]; b{0} = permute a{0} [1,0]
                           c{0} = mul b{0} 1; d{0} = matmul c{0} w{0} @from="layer{0}"; h{1} = tanh d{0}
                        )",
                        i, i + 1, i == 3 ? "m" : fmt::format("h{}", i));
  }
  return with_inputs(text + "return y=h6");
}

// Sinter's passes before and after `planted`.
inline diagnose::Stages with_pass(const std::function<ir::Graph(ir::Graph, const PassOptions&)>& planted) {
  return {.optimize = [=](ir::Graph graph, const PassOptions& options) {
    const passes::RewriteBudget budget(options);
    graph = planted(passes::optimize(std::move(graph), budget.options()), budget.options());
    return passes::optimize(std::move(graph), budget.options());
  }};
}

inline diagnose::Stages with_rule(const passes::Rule& rule) {
  return with_pass([=](ir::Graph graph, const PassOptions& options) {
    return passes::run_pass({"planted", "", {{rule}}}, std::move(graph), options);
  });
}

inline diagnose::Stages with_lowering(const std::function<void(LoweredProgram&)>& damage) {
  return {.lower = [=](const fusion::Plan& plan, const Target& target) {
    LoweredProgram lowered = lower_for(plan, target);
    damage(lowered);
    return lowered;
  }};
}

inline diagnose::Stages mistaking(kernel::Opcode right, kernel::Opcode wrong) {
  return with_lowering([=](LoweredProgram& lowered) {
    for (kernel::Kernel& kernel : lowered.kernels) {
      for (kernel::Instruction& instruction : kernel.instructions) {
        if (instruction.opcode == right) instruction.opcode = wrong;
      }
    }
  });
}

// The reproducer, through its text, must show `stages` the same culprit and Sinter's own none. Returns the
// names of its ops.
inline std::string check_reproducer(const Verification& found, const diagnose::Stages& stages,
                                    const VerifyOptions& options, const VerifyOptions& sound) {
  REQUIRE(found.reproducer);
  const std::string saved = text::print(found.reproducer->ir());
  INFO(saved);
  const Model small = with_inputs(saved);
  const Verification again = diagnose::verify(stages, small.graph, small.inputs, options);
  REQUIRE(again.culprit);
  CHECK(again.culprit->kind == found.culprit->kind);
  CHECK(again.culprit->rule == found.culprit->rule);
  CHECK_FALSE(verify(small.graph, small.inputs, sound).culprit);
  std::string ops;
  for (const ir::Value value : small.graph.ir().values()) {
    const ir::Node& node = small.graph.ir()[value];
    if (!node.operands.empty()) ops += fmt::format("{}{}", ops.empty() ? "" : " ", name_of(node.op));
  }
  return ops;
}

}  // namespace sinter::test
