// Small models of each family and setting, against what `transformers` computes from the same folders.
#include <cmath>

#include "sinter/codegen/compile.hpp"
#include "sinter/passes/generic_compiler.hpp"
#include "sinter/tests/zoo/cases.hpp"

namespace sinter::test {
namespace {

constexpr double tolerance = 2e-5;

using Compile = std::function<void(Graph&)>;

// Reads the first recorded sequence in pieces, and expects the logits that its whole gave at each piece's
// end.
void check_cached(const std::filesystem::path& folder, const zoo::Config& record, const Compile& compile) {
  const Tensor ids = inputs_of(record).at("input_ids");
  const zoo::Config logits = record.section("outputs").section("logits");
  const std::vector<double> expected = logits.numbers("values");
  const std::int64_t vocabulary = logits.integers("shape").back();
  REQUIRE(logits.size("step") == 1);

  Graph graph = zoo::load(folder, {.cache_capacity = ids.extents().back()});
  compile(graph);
  std::int64_t read = 0;
  for (const std::int64_t count : {3, 1, 2, 1}) {
    const std::span<const std::int64_t> piece = ids.data<std::int64_t>().subspan(read, count);
    const Tensor last =
        execute(graph, {{"input_ids", integers({1, count}, {piece.begin(), piece.end()})}}).at("logits");
    read += count;
    CAPTURE(read);
    REQUIRE(last.extents() == Extents{1, 1, vocabulary});
    for (std::int64_t word = 0; word < vocabulary; ++word) {
      CHECK(std::abs(last.as_double(word) - expected[(read - 1) * vocabulary + word]) <=
            tolerance * logits.number("largest"));
    }
  }
}

void check_cases(const std::vector<std::string>& names, const Compile& compile) {
  REQUIRE(!names.empty());
  for (const std::string& name : names) {
    CAPTURE(name);
    const zoo::Config record = tiny_cases().section(name);
    const ScratchFolder folder;
    write_model(folder.path(), record);
    Graph graph = zoo::load(folder.path());
    compile(graph);
    check_outputs(graph, record, tolerance);
    const std::string type = zoo::Config(folder.path() / "config.json").text("model_type");
    if (zoo::builtin_registry().at(type).has_cache) check_cached(folder.path(), record, compile);
  }
}

void compile_for_gpu(Graph& graph) { graph.compile(GenericCompiler{}, CudaCompiler{}); }

TEST_CASE("uncompiled") {
  check_cases(tiny_cases().keys(), [](Graph&) {});
}

TEST_CASE("on the CPU") {
  check_cases(tiny_cases().keys(), [](Graph& graph) { graph.compile(GenericCompiler{}, CpuCompiler{}); });
}

TEST_CASE("a ResNet on a GPU") { check_cases({"resnet"}, compile_for_gpu); }

TEST_CASE("a decoder on a GPU") { check_cases({"llama"}, compile_for_gpu); }

TEST_CASE("the other families on a GPU") { check_cases({"bert", "gpt2"}, compile_for_gpu); }

}  // namespace
}  // namespace sinter::test
