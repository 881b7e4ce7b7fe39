// Checkpoints of StateDicts.
#include "sinter/modules/weights/checkpoint.hpp"

#include <limits>

#include "sinter/graph/ops.hpp"
#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/optim/optim.hpp"
#include "sinter/tests/modules/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;
namespace fs = std::filesystem;

namespace {

using Keys = std::vector<std::string>;
using Values = std::vector<float>;

// The keys differ from the tensors' names in the graph, as a module's do.
struct Model {
  Graph graph;
  GraphTensor weight = graph.parameter("", floats({2}, {1, 2}));
  GraphTensor bias = graph.parameter("", floats({}, {3}));
  GraphTensor count = graph.state("", integers({}, {4}));
  StateDict state = {{"weight", weight}, {"bias", bias}, {"count", count}};

  ScratchFolder folder;
  fs::path path = folder.path() / "a.safetensors";
};

}  // namespace

TEST_CASE_FIXTURE(Model, "a checkpoint restores what runs have changed") {
  weight.update(weight * bias);
  graph.execute();
  for (const fs::path& file : {path, folder.path() / "a.safetensors.index.json"}) {
    checkpoint::save(file, state, {.metadata = {{"epoch", "7"}}, .shard_bytes = 1});
    graph.execute();
    const checkpoint::Loaded loaded = checkpoint::load(file, state);
    CHECK((weight.data() == Values{3, 6}));
    CHECK(loaded.metadata.at("epoch") == "7");
    CHECK(loaded.metadata.at("sinter.checkpoint_version") == "1");
  }
}

TEST_CASE_FIXTURE(Model, "a load takes effect on state that was folded") {
  const GraphTensor y = (weight + bias).retrieve();
  graph.compile();
  safetensors::save(path, {{"bias", floats({}, {10})}});
  checkpoint::load(path, {{"bias", bias}});
  graph.execute();
  CHECK((y.data() == Values{11, 12}));
}

TEST_CASE_FIXTURE(Model, "parts share one file, and load together or apart") {
  Model other;
  other.bias.set({30});
  const StateDict both = checkpoint::join({{"model", state}, {"model2", other.state}});
  checkpoint::save(path, both);
  CHECK((safetensors::Reader(path).names() ==
         Keys{"model.bias", "model.count", "model.weight", "model2.bias", "model2.count", "model2.weight"}));
  checkpoint::load(path, other.state, {.part = "model"});
  CHECK((other.bias.data() == Values{3}));
  checkpoint::load(path, both);
  CHECK((other.bias.data() == Values{30}));
  check_error(ErrorCode::invalid_file, {"missing: \"typo.weight\""},
              [&] { checkpoint::load(path, state, {.part = "typo"}); });
}

TEST_CASE_FIXTURE(Model, "a load lists every key that does not fit, and changes nothing") {
  state.emplace_back("gone", graph.state("", Tensor()));
  state.emplace_back("lost", graph.state("", Tensor()));
  safetensors::save(path, {{"weight", floats({1, 2}, {5, 6})},
                           {"bias", floats({}, {7})},
                           {"count", floats({}, {8})},
                           {"extra", Tensor()},
                           {"spare", Tensor()}});
  for (const bool strict : {true, false}) {
    check_error(ErrorCode::invalid_file,
                {R"(missing: "gone", "lost")", R"(unexpected: "extra", "spare")",
                 R"("weight" is f32[1,2], but must be f32[2])", R"("count" is f32[], but must be i64[])"},
                [&] { checkpoint::load(path, state, {.strict = strict}); });
    CHECK((bias.data() == Values{3}));
  }
}

TEST_CASE_FIXTURE(Model, "a load that is not strict takes what there is") {
  safetensors::save(path, {{"bias", floats({}, {7})}, {"extra", Tensor()}});
  check_error(ErrorCode::invalid_file, {"missing", "unexpected"}, [&] { checkpoint::load(path, state); });
  CHECK((bias.data() == Values{3}));
  const checkpoint::Loaded loaded = checkpoint::load(path, state, {.strict = false});
  CHECK((loaded.missing == Keys{"weight", "count"}));
  CHECK((loaded.unexpected == Keys{"extra"}));
  CHECK((bias.data() == Values{7}));
  CHECK((weight.data() == Values{1, 2}));
}

TEST_CASE_FIXTURE(Model, "floats convert, unless a number would overflow") {
  const GraphTensor half = graph.state("", Tensor(DType::f16, {2}));
  const StateDict halves = {{"weight", weight}, {"half", half}};
  const float infinity = std::numeric_limits<float>::infinity();
  safetensors::save(path, {{"weight", floats({2}, {0.5, -8}).cast(DType::bf16)},
                           {"half", floats({2}, {1.5, -infinity}).cast(DType::f64)}});
  checkpoint::load(path, halves);
  CHECK((weight.data() == Values{0.5, -8}));
  CHECK((half.value().cast(DType::f32) == floats({2}, {1.5, -infinity})));

  safetensors::save(path,
                    {{"weight", floats({2}, {0, 0})}, {"half", floats({2}, {1, 1e5}).cast(DType::bf16)}});
  check_error(ErrorCode::invalid_file, {"\"half\"", "too large for f16"},
              [&] { checkpoint::load(path, halves); });
  CHECK((weight.data() == Values{0.5, -8}));
}

TEST_CASE_FIXTURE(Model, "a tied tensor is stored once, and loads from any of its names") {
  const StateDict tied = {{"table", weight}, {"head", weight}};
  checkpoint::save(path, tied);
  CHECK((safetensors::Reader(path).names() == Keys{"table"}));
  CHECK(safetensors::Reader(path).metadata().at("head") == "table");

  const GraphTensor head = graph.parameter("", Tensor(DType::f32, {2}));
  checkpoint::load(path, {{"table", weight}, {"head", head}});
  CHECK((head.data() == Values{1, 2}));

  safetensors::save(path, {{"head", floats({2}, {5, 6})}});
  checkpoint::load(path, tied);
  CHECK((weight.data() == Values{5, 6}));

  safetensors::save(path, {{"head", floats({2}, {7, 8})}, {"table", floats({2}, {7, 8})}});
  checkpoint::load(path, tied);
  CHECK((weight.data() == Values{7, 8}));

  safetensors::save(path, {{"head", floats({2}, {7, 8})}, {"table", floats({2}, {7, 9})}});
  check_error(ErrorCode::invalid_file, {R"("head" differs from "table")"},
              [&] { checkpoint::load(path, tied); });
}

TEST_CASE_FIXTURE(Model, "a StateDict must hold state, under distinct keys") {
  check_error(ErrorCode::invalid_argument, {"\"sum\" is not from"},
              [&] { checkpoint::save(path, {{"sum", weight + bias}}); });
  check_error(ErrorCode::invalid_argument, {"\"a\" is used twice"},
              [&] { checkpoint::save(path, {{"a", weight}, {"a", bias}}); });
  CHECK_FALSE(fs::exists(path));
}

TEST_CASE_FIXTURE(Model, "a checkpoint of a later version is refused") {
  safetensors::save(path, {}, {.metadata = {{"sinter.checkpoint_version", "2"}}});
  check_error(ErrorCode::unsupported, {"version \"2\""}, [&] { checkpoint::load(path, {}); });
}

// The file stands for users' own, so it is never written again. It is from after one step at a learning rate
// of 0.5, from the weight [[0.5, -1]] and the bias [0.25].
TEST_CASE("a checkpoint of version 1 resumes with PyTorch's losses") {
  Graph graph;
  const nn::Linear model(graph, 2, 1);
  const GraphTensor loss =
      nn::mse_loss(model(graph.constant(floats({2}, {1, 2}))), graph.constant(floats({1}, {3}))).retrieve();
  optim::AdamW optimizer(model.named_parameters());
  optimizer.minimize(loss);
  checkpoint::load("tests/modules/version1.safetensors",
                   checkpoint::join({{"model", model.state_dict()}, {"optimizer", optimizer.state_dict()}}));
  for (const double expected : {5.034414, 0.1350248}) {
    graph.execute();
    CHECK(loss.value().as_double(0) == doctest::Approx(expected).epsilon(1e-5));
  }
}
