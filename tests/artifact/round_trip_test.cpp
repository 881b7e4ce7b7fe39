// What goes into an artifact comes out: its code, and its graph.
#include <fstream>

#include "sinter/codegen/snapshot.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/passes/pipeline.hpp"
#include "sinter/runtime/artifact/file.hpp"
#include "sinter/tests/artifact/models.hpp"
#include "sinter/tests/compiled/agreement.hpp"
#include "sinter/tests/support/graphs/random_graph.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

std::vector<Tensor> large_constants(const ir::Graph& graph) {
  std::vector<Tensor> constants;
  text::print(graph, {.sink = [&](const Tensor& tensor) {
                constants.push_back(tensor);
                return "";
              }});
  return constants;
}

bool is_mapped(const fs::path& file) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(file.string())) return true;
  }
  return false;
}

TEST_CASE_FIXTURE(Workspace, "each target: a saved executable gives the same bits, and saves the same file") {
  const Executable compiled = compile(dense_layer(), {.target = native_target(), .savable = true});
  compiled.save(path("a.sinter"));
  const Executable loaded = load_artifact(path("a.sinter"));
  check_agrees(loaded, dense_layer().ir(), dense_inputs());
  CHECK(loaded.make_context().run(dense_inputs()) == compiled.make_context().run(dense_inputs()));
  CHECK_ERROR(loaded.make_context().run(std::vector{Tensor(DType::f32, {101, 12})}), shape_mismatch, "100");

  loaded.save(path("b.sinter"));
  compile_to_file(dense_layer(), path("c.sinter"), {.targets = {native_target()}});
  CHECK((read("a.sinter") == read("b.sinter")));
  CHECK((read("a.sinter") == read("c.sinter")));
}

TEST_CASE_FIXTURE(Workspace, "each target: state, found sizes and index checks survive") {
  Graph graph;
  const GraphTensor ids = graph.input("ids", {graph.dim("n")}, DType::i64);
  const GraphTensor total = graph.state("total", Tensor(DType::f32, {100}));
  const GraphTensor scale = graph.state("scale", Tensor::of<float>({}, {2}));
  total.update(total + scale);
  scale.update(scale * 3);
  gather(total + scale, ids).retrieve("picked");
  nonzero(ids).retrieve("places");
  compile_to_file(graph, path("m.sinter"), {.targets = {native_target()}});

  for (const Executable& executable :
       {load_artifact(path("m.sinter")),
        compile(load_artifact_graph(path("m.sinter")), {.target = native_target()})}) {
    Context context = executable.make_context();
    const std::vector inputs = {Tensor::of<std::int64_t>({3}, {7, 0, 99})};
    CHECK(context.run(inputs).at(1) == Tensor::of<std::int64_t>({2, 1}, {0, 2}));
    context.run(inputs);
    CHECK(context.state().get("total").as_double(99) == 2 + 6);
    CHECK(context.state().get("scale").as_double(0) == 18);
    CHECK_ERROR(context.run(std::vector{Tensor::of<std::int64_t>({1}, {100})}), index_out_of_range,
                "round_trip_test.cpp");
  }
}

TEST_CASE_FIXTURE(Workspace, "each target: a graph that calls the host is refused at save") {
  Graph graph;
  int calls = 0;
  tap(graph.input("x", {2}), [&](const Tensor&) { ++calls; }).retrieve();
  const Executable executable = compile(graph, {.target = native_target(), .savable = true});
  executable.make_context().run(std::vector{Tensor(DType::f32, {2})});
  CHECK(calls == 1);
  CHECK_ERROR(executable.save(path("m.sinter")), unsupported, "calls a host function");
  CHECK_ERROR(compile_to_file(graph, path("m.sinter"), {.targets = {native_target()}}), unsupported,
              "round_trip_test.cpp");
  CHECK(!fs::exists(path("m.sinter")));
}

TEST_CASE_FIXTURE(Workspace, "an ordinary executable keeps no graph, and says how to") {
  CHECK_ERROR(compile(dense_layer()).save(path("m.sinter")), invalid_argument, "savable");
}

TEST_CASE_FIXTURE(Workspace, "a loaded executable refuses a State with a tensor that it has folded in") {
  const Graph graph = dense_layer();
  const Executable compiled = compile(graph, {.savable = true});
  compiled.make_context({.state = graph.state()});
  compiled.save(path("m.sinter"));
  CHECK_ERROR(load_artifact(path("m.sinter")).make_context({.state = graph.state()}), invalid_argument,
              "weight");
}

TEST_CASE_FIXTURE(Workspace, "a packed weight is stored once, and comes back exactly") {
  constexpr std::int64_t depth = 1000;
  for (const DType dtype : {DType::f32, DType::f64, DType::f16, DType::bf16}) {
    compile_to_file(dense_layer(3, depth, dtype), path("m.sinter"));
    CHECK(artifact::read_contents(path("m.sinter")).weights.at(0).panels.has_value());
    CHECK(fs::file_size(path("m.sinter")) < depth * 77 * std::max(size_of(dtype), 4) * 3 / 2 + 30'000);
    CHECK((large_constants(load_artifact_graph(path("m.sinter")).ir()) ==
           std::vector{Random(3).tensor(dtype, {depth, 77})}));
  }
}

TEST_CASE_FIXTURE(Workspace, "convolutions of every schedule are saved, and compile again") {
  Graph graph;
  GraphTensor x = graph.input("x", {1, 32, 28, 28});
  for (const auto& [shape, groups] :
       {std::pair(Extents{32, 32, 3, 3}, 1), std::pair(Extents{32, 1, 3, 3}, 32),
        std::pair(Extents{20, 16, 1, 1}, 2)})
    x = tanh(conv(x, graph.constant(Random(groups).tensor(DType::f32, shape)), {.groups = groups})) * 0.1;
  x.retrieve();
  compile_to_file(graph, path("m.sinter"));
  const std::vector inputs = {Random(5).tensor(DType::f32, {1, 32, 28, 28})};
  check_agrees(load_artifact(path("m.sinter")), graph.ir(), inputs, 1e-4);
  const Graph restored = load_artifact_graph(path("m.sinter"));
  CHECK((large_constants(restored.ir()) == large_constants(passes::optimize(graph.ir()))));
  check_agrees(compile(restored), graph.ir(), inputs, 1e-4);
}

TEST_CASE_FIXTURE(Workspace, "random graphs give from an artifact what they give from the JIT") {
  for (std::uint64_t seed = 0; seed < 15; ++seed) {
    CAPTURE(seed);
    const RandomGraph random = random_graph(seed);
    const Graph graph(random.graph);
    compile_to_file(graph, path("m.sinter"));
    Context loaded = load_artifact(path("m.sinter")).make_context({.threads = 1});
    Context direct = compile(graph).make_context({.threads = 1});
    for (const std::vector<Tensor>& inputs : random.runs) {
      const std::vector<Tensor> actual = loaded.run(inputs);
      const std::vector<Tensor> expected = direct.run(inputs);
      REQUIRE(actual.size() == expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i)
        CHECK(diagnose::compare(actual[i], expected[i], {}).fault == "");
    }
    CHECK(text::print(load_artifact_graph(path("m.sinter")).ir()) ==
          text::print(optimize_snapshot(take_snapshot(graph, {}), {}).graph));
  }
}

TEST_CASE_FIXTURE(Workspace, "weights are mapped while an executable lives, and outlast their file") {
  const ir::Graph expected = dense_layer().ir();
  compile_to_file(dense_layer(), path("m.sinter"));
  const fs::path file = fs::canonical(path("m.sinter"));
  const Executable copied = load_artifact(file, {.share_weights = false});
  CHECK(!is_mapped(file));
  check_agrees(copied, expected, dense_inputs());

  std::optional<Executable> shared = load_artifact(file);
  CHECK(is_mapped(file));
  shared.reset();
  CHECK(!is_mapped(file));

  shared = load_artifact(file);
  compile_to_file(dense_layer(2), file);
  check_agrees(*shared, expected, dense_inputs());
}

TEST_CASE_FIXTURE(Workspace,
                  "each target: narrow and interleaved weights come back from an artifact as they were") {
  Graph graph;
  Random random(1);
  const std::vector weights = {random.tensor(DType::i8, {67, 70}), random.tensor(DType::f16, {67, 70})};
  const GraphTensor x = graph.input("x", {3, 67}, DType::u8);
  apply_op(ir::MatMul{DType::i32}, {x, graph.constant(weights[0])}).retrieve("integers");
  apply_op(ir::MatMul{DType::f32}, {x, graph.constant(weights[1])}).retrieve("floats");
  compile_to_file(graph, path("m.sinter"), {.targets = {native_target()}});
  CHECK(large_constants(load_artifact_graph(path("m.sinter")).ir()) == weights);
  const std::vector inputs = {random.tensor(DType::u8, {3, 67})};
  CHECK(load_artifact(path("m.sinter")).make_context().run(inputs).at(0) ==
        Runner(graph.ir(), {}).run(inputs).at(0));
}

TEST_CASE("the first release's artifact still opens") {
  const fs::path file = "tests/artifact/version1.sinter";
  const ir::Graph source = text::parse(MappedFile("tests/artifact/version1.sg").text());
  const std::vector inputs = {Tensor::of<std::int64_t>({2, 3}, {0, 13, 5, 5, 1, 8})};
  check_agrees(compile(load_artifact_graph(file)), source, inputs);
#if defined(__x86_64__)
  constexpr bool runs_here = artifact::code_version == 1;
#else
  constexpr bool runs_here = false;
#endif
  // If this fails, code and runtime agree on something else than they did: raise `code_version`.
  if (runs_here) {
    check_agrees(load_artifact(file), source, inputs);
  } else {
    CHECK_ERROR(load_artifact(file), unsupported, "its code is");
  }
}

}  // namespace
}  // namespace sinter::test
