// Each limit of docs/limits.md is met with a message that names it, by a program that has little time and
// memory. The artifact's is in tests/artifact/.
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "sinter/tests/support/onnx_writer.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

constexpr int bad_input = 1;
constexpr int unsupported = 3;

// The limit on a graph's nodes is met only after that many have been built.
constexpr Allowance for_millions_of_nodes{.megabytes = 2000, .seconds = 60};

struct Rationed : Workspace {
  Rationed() { allow(little); }

  void takes(const std::string& model) const { succeeds("run --target reference " + model); }

  void refuses(const std::string& model, int status, Words words) const {
    fails("run --target reference " + model, status, words);
  }

  // These write a model, and return its name.
  std::string text(const std::string& graph) const {
    write("m.sg", graph);
    return "m.sg";
  }

  std::string onnx(const OnnxModel& model) const {
    write("m.onnx", model.bytes());
    return "m.onnx";
  }
};

// `depth` functions within one another, of which each calls the next `calls` times.
OnnxModel nested_calls(int depth, int calls) {
  const auto name = [](int level) { return fmt::format("local:F{}", level); };
  OnnxModel model = OnnxModel().input("x", DType::f32, {1}).node(name(1), {"x"}, {"y"}).output("y");
  for (int level = 1; level <= depth; ++level) {
    OnnxModel body;
    for (int i = 0; i < calls; ++i)
      body.node(level == depth ? "Neg" : name(level + 1), {std::to_string(i)}, {std::to_string(i + 1)});
    model.function({name(level), {"0"}, {std::to_string(calls)}, body});
  }
  return model;
}

// `depth` Ifs, each in the branch that the one before takes.
OnnxModel nested_branches(int depth) {
  OnnxModel model = OnnxModel().node("Neg", {"x"}, {"y"}).output("y");
  for (int level = 0; level < depth; ++level)
    model = OnnxModel().node("If", {"yes"}, {"y"}, {{"then_branch", model}}).output("y");
  return model.input("x", DType::f32, {1}).initializer("yes", Tensor::scalar(DType::boolean, 1));
}

// `layers` LSTMs side by side.
OnnxModel recurrent(int steps, int layers) {
  OnnxModel model = OnnxModel().input("x", DType::f32, {steps, 1, 1});
  model.initializer("w", Tensor(DType::f32, {1, 4, 1})).output("0");
  for (int i = 0; i < layers; ++i) model.node("LSTM", {"x", "w", "w"}, {std::to_string(i)});
  return model;
}

TEST_CASE_FIXTURE(Rationed, "the axes of a tensor") {
  const auto of_rank = [](int rank) {
    return OnnxModel().input("x", DType::f32, std::vector<OnnxDim>(rank, 1)).output("x");
  };
  takes(onnx(of_rank(64)));
  for (const int rank : {65, 10'000}) {
    refuses(onnx(of_rank(rank)), unsupported, {"more than 64 axes"});
    refuses(text(fmt::format("x = input f32[{}]; return x", fmt::join(std::vector(rank, 1), ","))),
            unsupported, {"more than 64 axes"});
  }
}

TEST_CASE_FIXTURE(Rationed, "the bytes of a tensor") {
  const std::string two_to_the_61 = std::to_string(std::int64_t{1} << 61);
  refuses(text("x = input f32[" + two_to_the_61 + "]; return x"), bad_input, {"overflows"});
  refuses(text("x = input f32[n]; return x") + " --dim n=" + two_to_the_61, bad_input, {"overflows"});
  refuses(onnx(OnnxModel().input("x", DType::f32, {1 << 30, 1 << 30, 2}).output("x")), bad_input,
          {"overflows"});
}

TEST_CASE_FIXTURE(Rationed, "a size in graph text") {
  const auto of_size = [&](const std::string& size) {
    return text("x = input f32[a,b,c,d]; y = dim_value of=" + size + "; return y");
  };
  const auto nested = [](int depth) { return std::string(depth, '(') + 'a' + std::string(depth, ')'); };
  takes(of_size(nested(64)));
  for (const int depth : {65, 1'000'000})
    refuses(of_size(nested(depth)), bad_input, {"nested more than 64 deep"});
  refuses(of_size(fmt::format("{}", fmt::join(std::vector<std::string>(100, "(a+b+c+d)"), "*"))), bad_input,
          {"more than 4096 factors"});
}

TEST_CASE_FIXTURE(Rationed, "the nesting of ONNX subgraphs and calls") {
  takes(onnx(nested_branches(32)));
  refuses(onnx(nested_branches(33)), unsupported, {"subgraphs nested more than 32 deep"});
  takes(onnx(nested_calls(64, 1)));
  for (const int depth : {65, 10'000})
    refuses(onnx(nested_calls(depth, 1)), unsupported, {"calls nested more than 64 deep"});
}

TEST_CASE_FIXTURE(Rationed, "the nodes that ONNX calls make") {
  for (const int depth : {6, 64})
    refuses(onnx(nested_calls(depth, 10)), unsupported, {"calls that make more than 1048576 nodes"});
}

TEST_CASE_FIXTURE(Rationed, "the steps of an ONNX recurrent layer") {
  takes(onnx(recurrent(4096, 1)));
  for (const int steps : {4097, 1 << 30})
    refuses(onnx(recurrent(steps, 1)), unsupported, {"LSTM with more than 4096 steps"});
}

TEST_CASE_FIXTURE(Rationed, "a safetensors header") {
  const auto with_header = [&](std::uint64_t length, const std::string& header) {
    write("m/config.json", R"({"model_type": "bert"})");
    write("m/model.safetensors", std::string(reinterpret_cast<const char*>(&length), sizeof length) + header);
    // The rest of the header is a hole, which takes no room on the disk.
    std::filesystem::resize_file(path("m/model.safetensors"), sizeof length + length);
    return "m";
  };
  refuses(with_header(100'000'001, "{}"), bad_input,
          {"model.safetensors", "100000001 bytes", "allows 100000000"});
  const std::string nested = R"({"x":)" + std::string(1'000'000, '[');
  refuses(with_header(nested.size(), nested), bad_input, {"model.safetensors", "nested more than 16 deep"});
}

TEST_CASE_FIXTURE(Rationed, "millions of nodes from a small file") {
  allow(for_millions_of_nodes);
  refuses(onnx(recurrent(4096, 1000)), unsupported, {"a graph of more than 2097152 nodes"});
}

}  // namespace
}  // namespace sinter::test
