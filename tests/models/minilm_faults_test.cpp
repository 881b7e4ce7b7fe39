// `verify` finds a fault that is planted among the rewrites and the kernels of a real model.
#include "sinter/tests/codegen/suspects.hpp"
#include "sinter/tests/models/minilm.hpp"

namespace sinter::test {
namespace {

std::vector<Tensor> sentence() {
  return {tensor_of(DType::i64, {1, 6}, {101, 7592, 2088, 999, 102, 0}),
          tensor_of(DType::i64, {1, 6}, {1, 1, 1, 1, 1, 0}), Tensor(DType::i64, {1, 6})};
}

TEST_CASE("a rule that takes GELU for ReLU in one layer") {
  const auto confuse = [](passes::Rewriter& rewrite, const ir::Node& node) {
    if (node.origins.front().find("layer.4") == std::string::npos) return passes::no_match;
    return rewrite.apply(ir::Function::maximum, {node.input(0), rewrite.scalar_like(node.input(0), 0)});
  };
  const diagnose::Stages stages = with_rule({"gelu-as-relu", "gelu", confuse});
  const Verification result = diagnose::verify(stages, load_minilm(), sentence(), {});
  REQUIRE(result.culprit);
  CHECK(result.culprit->rule == "gelu-as-relu");
  CHECK(result.culprit->node.starts_with("gelu (/encoder/layer.4/"));
  CHECK(check_reproducer(result, stages, {}, {}) == "gelu");
}

TEST_CASE("kernels that leave out a square root") {
  const diagnose::Stages stages = mistaking(kernel::Opcode::sqrt, kernel::Opcode::abs);
  const Verification result = diagnose::verify(stages, load_minilm(), sentence(), {});
  REQUIRE(result.culprit);
  CHECK(result.culprit->kind == Kind::kernel);
  CHECK(result.culprit->node.find("/embeddings/LayerNorm/") != std::string::npos);
  CHECK(check_reproducer(result, stages, {}, {}).find("sqrt") != std::string::npos);
}

}  // namespace
}  // namespace sinter::test
