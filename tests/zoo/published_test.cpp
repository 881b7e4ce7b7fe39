// Published models, against what `transformers` computes from the same folders.
#include <algorithm>

#include "sinter/codegen/compile.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tests/zoo/cases.hpp"

namespace sinter::test {
namespace {

void check_model(const std::string& name) {
  Graph graph = zoo::load(published_folder(name));
  graph.compile(GenericCompiler{}, CpuCompiler{});
  check_outputs(graph, published_case(name), 1e-3);
}

void check_continuation(const std::string& name) {
  const std::vector<std::int64_t> expected = published_case(name).integers("greedy_ids");
  REQUIRE(expected.size() == 64);
  NamedTensors inputs = inputs_of(published_case(name));
  const std::int64_t capacity = inputs.at("input_ids").size() + std::ssize(expected) - 1;
  Context context = compile(zoo::load(published_folder(name), {.cache_capacity = capacity})).make_context();
  for (std::size_t step = 0; step < expected.size(); ++step) {
    const Tensor logits = context.run(inputs).front();
    const std::int64_t token = std::ranges::max_element(logits.data()) - logits.data().begin();
    CAPTURE(step);
    REQUIRE(token == expected[step]);
    inputs["input_ids"] = integers({1, 1}, {token});
  }
}

TEST_CASE("minilm-bert: outputs") { check_model("minilm-bert"); }
TEST_CASE("resnet-50: outputs") { check_model("resnet-50"); }
TEST_CASE("gpt2: outputs") { check_model("gpt2"); }
TEST_CASE("gpt2: greedy continuation") { check_continuation("gpt2"); }
TEST_CASE("smollm2: outputs") { check_model("smollm2"); }
TEST_CASE("smollm2: greedy continuation") { check_continuation("smollm2"); }

}  // namespace
}  // namespace sinter::test
