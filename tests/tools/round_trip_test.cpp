// The graph after every pass, saved with its weights, loads again and runs to the same result.
#include <cmath>
#include <sstream>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "sinter/tests/support/onnx_writer.hpp"
#include "sinter/tests/support/random.hpp"
#include "sinter/tests/support/skip.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

using Integers = std::vector<std::int64_t>;

// As a share of the largest magnitude in `expected`. NaN if either holds one.
double difference(const Tensor& actual, const Tensor& expected) {
  REQUIRE(actual.extents() == expected.extents());
  double largest = 0;
  double worst = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual.as_double(i) - expected.as_double(i));
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
    largest = std::max(largest, std::abs(expected.as_double(i)));
  }
  return worst / largest;
}

struct RoundTrip : Workspace {
  void take(const std::filesystem::path& model, const std::string& remedy) const {
    if (!std::filesystem::exists(model))
      skip_suite(fmt::format("there is no {}; {}", model.string(), remedy));
    std::filesystem::create_symlink(std::filesystem::absolute(model), path("m.onnx"));
  }

  // Each run of each pass, from `import` to `fuse`.
  std::vector<std::string> stages() const {
    constexpr std::string_view heading = "# after ";
    std::vector<std::string> labels;
    std::istringstream text(succeeds("dump m.onnx --after all").out);
    for (std::string line; std::getline(text, line);) {
      if (line.starts_with(heading)) labels.push_back(line.substr(heading.size()));
    }
    REQUIRE(labels.size() >= 10);
    CHECK(labels.front() == "import");
    CHECK(labels.back() == "fuse");
    return labels;
  }

  // Runs each on `target`, against the reference evaluator on the ONNX file.
  void check_every_stage(std::string_view target, const NamedTensors& inputs) const {
    std::string flags;
    for (const auto& [name, tensor] : inputs) {
      save(name + ".npy", tensor);
      flags += fmt::format(" --input {0}={0}.npy", name);
    }
    succeeds("run m.onnx --target reference --output-dir expected" + flags);
    for (const std::string& stage : stages()) {
      CAPTURE(stage);
      succeeds(fmt::format("dump m.onnx --after {0} -o {0}.sg", stage));
      succeeds(fmt::format("run {0}.sg --output-dir {0} --target {1}{2}", stage, target, flags));
      CHECK(difference(load(stage + "/output_0.npy"), load("expected/output_0.npy")) < 1e-4);
      CHECK(std::filesystem::remove(path(stage + ".sg.data")));
    }
  }
};

TEST_CASE_FIXTURE(RoundTrip, "small: a residual network") {
  Random random(1);
  OnnxModel model;
  const auto weight = [&](const std::string& name, const Extents& extents) {
    model.initializer(name, random.tensor(DType::f32, extents));
    return name;
  };
  model.input("x", DType::f32, {"batch", 3, "height", "width"});
  model.initializer("variance", Tensor::of<float>({4}, {1, 2, 3, 4}));
  const OnnxAttribute pads("pads", Extents{1, 1, 1, 1});
  model.node("Conv", {"x", weight("stem.w", {4, 3, 3, 3})}, {"stem"}, {pads});
  model.node("BatchNormalization", {"stem", weight("scale", {4}), weight("shift", {4}), "shift", "variance"},
             {"norm"});
  model.node("Relu", {"norm"}, {"relu"});
  model.node("MaxPool", {"relu"}, {"pool"},
             {{"kernel_shape", Extents{3, 3}}, {"strides", Extents{2, 2}}, pads});
  model.node("Conv", {"pool", weight("block.w", {4, 4, 3, 3})}, {"block"}, {pads});
  model.node("Add", {"block", "pool"}, {"sum"}).node("GlobalAveragePool", {"sum"}, {"mean"});
  model.node("Flatten", {"mean"}, {"flat"})
      .node("Gemm", {"flat", weight("fc.w", {5, 4})}, {"y"}, {{"transB", 1}});
  write("m.onnx", model.output("y").bytes());
  check_every_stage("reference", {{"x", random.tensor(DType::f32, {2, 3, 9, 7})}});
}

TEST_CASE_FIXTURE(RoundTrip, "small: an attention layer") {
  Random random(2);
  OnnxModel model;
  model.input("ids", DType::i64, {"batch", "seq"}).initializer("table", random.tensor(DType::f32, {10, 12}));
  model.node("Gather", {"table", "ids"}, {"x"});
  for (const std::string part : {"q", "k", "v"})
    model.initializer(part + ".w", random.tensor(DType::f32, {12, 12}))
        .node("MatMul", {"x", part + ".w"}, {part});
  model.node("Transpose", {"k"}, {"kt"}, {{"perm", Extents{0, 2, 1}}})
      .node("MatMul", {"q", "kt"}, {"scores"});
  model.node("Softmax", {"scores"}, {"p"})
      .node("MatMul", {"p", "v"}, {"mixed"})
      .node("Add", {"mixed", "x"}, {"sum"});
  model.initializer("gain", random.tensor(DType::f32, {12}))
      .node("LayerNormalization", {"sum", "gain"}, {"y"});
  write("m.onnx", model.output("y").bytes());
  check_every_stage("reference", {{"ids", Tensor::of({2, 3}, Integers{1, 9, 4, 0, 4, 7})}});
}

TEST_CASE_FIXTURE(RoundTrip, "MiniLM") {
  take(".cache/models/minilm.onnx", "`tools/fetch-model minilm` downloads it");
  check_every_stage("cpu", {{"input_ids", Tensor::of({1, 6}, Integers{101, 7592, 2088, 999, 102, 0})},
                            {"attention_mask", Tensor::of({1, 6}, Integers{1, 1, 1, 1, 1, 0})},
                            {"token_type_ids", Tensor(DType::i64, {1, 6})}});
  check_contains(succeeds("verify m.onnx").out, {" agrees "});
}

TEST_CASE_FIXTURE(RoundTrip, "ResNet-18") {
  take(".cache/models/exports/resnet18-torchscript/model.onnx", "`.ci/full models` exports it");
  check_every_stage("cpu", {{"pixel_values", Random(3).tensor(DType::f32, {1, 3, 224, 224})}});
  check_contains(succeeds("verify m.onnx --input pixel_values=pixel_values.npy").out, {" agrees "});
}

}  // namespace
}  // namespace sinter::test
