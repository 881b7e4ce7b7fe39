// `verify` against a back end with faults planted in it.
#include "sinter/tests/codegen/suspects.hpp"

namespace sinter::test {
namespace {

using kernel::Opcode;

TEST_CASE("a wrong kernel is named, and cut down to the op that it gets wrong") {
  const Model model = layers_round(R"(e = exp h3; total = sum e [0] @from="norm"; r = sqrt total @from="root"
                                      m = div h3 r)");
  CHECK_FALSE(verify(model.graph, model.inputs).culprit);
  const diagnose::Stages stages = mistaking(Opcode::sqrt, Opcode::abs);
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, {});
  REQUIRE(result.culprit);
  CHECK(result.culprit->kind == Kind::kernel);
  CHECK(result.culprit->kernel.starts_with("rows "));
  CHECK(result.culprit->node == "sum (norm)");

  Context context = compile(model.graph).make_context();
  context.set_profiling(true);
  CHECK(context.profile().at(result.culprit->number).origin == "norm");
  CHECK(check_reproducer(result, stages, {}, {}) == "sum sqrt");
}

TEST_CASE("a kernel is named whose wrong indices stop the run") {
  const diagnose::Stages stages = mistaking(Opcode::sqrt, Opcode::abs);
  const auto blamed = [&](const std::string& indices) {
    const Model model = with_inputs("x = input f32[2,2] pinned=f32[2,2] [1,3,4,5]; t = input f32[4]\n" +
                                    indices + "\nrows = gather t i @from=\"lookup\"; return rows");
    CHECK_FALSE(verify(model.graph, model.inputs).culprit);
    const Verification result = diagnose::verify(stages, model.graph, model.inputs, {});
    CHECK(result.outputs.at(0).fault.starts_with("the run fails"));
    return result.culprit.value().node;
  };
  CHECK(blamed("r = sqrt x; s = cumsum r axis=0 @from=\"earlier\"; i = cast s to=i64") == "cumsum (earlier)");
  CHECK(blamed("r = sqrt x; i = cast r to=i64") == "gather (lookup)");
}

TEST_CASE("a kernel after a found size, that updates state, is named") {
  const Model model = with_inputs(R"(
      x = input f32[6] pinned=f32[6] [4,9,16,25,36,49]; count = input i64[] pinned=i64[] 2; s = state f32[1] [1]
      kept = truncate x count size=found; r = sqrt kept; total = sum r [0] @from="total"; next = add s total
      update s = next; return kept)");
  CHECK_FALSE(verify(model.graph, model.inputs).culprit);
  const diagnose::Stages stages = mistaking(Opcode::sqrt, Opcode::abs);
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, {});
  REQUIRE(result.culprit);
  CHECK(result.culprit->node == "sum (total)");
  CHECK(result.culprit->fault.ends_with("[0] is 14, expected 6"));
  CHECK(check_reproducer(result, stages, {}, {}) == "sqrt sum");
}

TEST_CASE("a kernel that appends to a cache is named") {
  const Model model = with_inputs(R"(
      x = input f32[1,2] pinned=f32[1,2] [4,9]; cache = state f32[3,2] [1,1,0,0,0,0]; length = state i64[] 1
      places = iota length=3; filled = truncate places length size=held; require held + 1 <= 3
      place = slice places start=held size=1; entry = sqrt x; longer = scatter cache place entry @from="append"
      next = add length 1; update cache = longer; update length = next; return)");
  CHECK_FALSE(verify(model.graph, model.inputs).culprit);
  const diagnose::Stages stages = mistaking(Opcode::sqrt, Opcode::abs);
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, {});
  REQUIRE(result.culprit);
  CHECK(result.culprit->kernel == "pointwise [1,2]");
  CHECK(result.culprit->fault == "its scatter (append): 2 of 6 elements differ; [1,0] is 4, expected 2");
  CHECK(check_reproducer(result, stages, {}, {}).find("sqrt") != std::string::npos);
}

TEST_CASE("tensors that share a slot too early are blamed on the memory plan") {
  const Model model = with_inputs(R"(x = input f32[8,8]; u = input f32[8,8]; v = input f32[8,8]
      a = matmul x u; b = matmul v x; y = matmul a b; return y)");
  const diagnose::Stages stages = with_lowering([](LoweredProgram& lowered) {
    for (Step& step : lowered.program.steps) {
      for (BufferRef& buffer : step.buffers) {
        if (buffer.space == BufferRef::Space::arena) buffer.index = 0;
      }
    }
  });
  const Verification result = diagnose::verify(stages, model.graph, model.inputs, {});
  REQUIRE(result.culprit);
  CHECK(result.culprit->kind == Kind::memory);
  CHECK(check_reproducer(result, stages, {}, {}) == "matmul matmul matmul");
}

TEST_CASE("a graph that magnifies rounding has no culprit in the compiler") {
  const Model model = with_inputs(R"(x = input f32[8,256]; w = input f32[256,8]; v = input f32[8,8]
      a = matmul x w; b = matmul a v; c = cumsum b axis=1; y = mod c 1e-6; return y, c)");
  const Verification result =
      verify(model.graph, model.inputs, {.compile = {.passes = {.disabled_passes = {"fuse"}}}});
  REQUIRE(result.culprit);
  CHECK(result.culprit->kind == Kind::rounding);
  CHECK_FALSE(result.reproducer);
}

}  // namespace
}  // namespace sinter::test
