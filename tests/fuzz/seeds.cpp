#include "sinter/tests/fuzz/seeds.hpp"

#include "sinter/codegen/artifact.hpp"
#include "sinter/graph/text/text.hpp"
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/modules/weights/safetensors.hpp"
#include "sinter/tests/fuzz/scratch_file.hpp"
#include "sinter/tests/support/graphs/random_graph.hpp"
#include "sinter/tests/support/onnx_writer.hpp"
#include "sinter/tests/support/random.hpp"

namespace sinter::test {
namespace {

// Fuzzing slows with a file's length.
constexpr std::size_t longest_text = 2000;

std::string written_by(const std::function<void(const std::filesystem::path&)>& write) {
  const ScratchFile file;
  write(file.path());
  return std::string(MappedFile(file.path()).text());
}

std::vector<std::string> texts() {
  std::vector<std::string> seeds;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    std::string printed = text::print(random_graph(seed).graph, {.canonical = seed % 8 != 0});
    if (printed.size() <= longest_text) seeds.push_back(std::move(printed));
  }
  return seeds;
}

std::vector<std::string> artifacts() {
  std::vector<std::string> seeds;
  for (const char* source :
       {"x = input f32[n,3]; w = constant f32[3,2] [1,2,3,4,5,6]; y = matmul x w; return y",
        "x = input u8[n,m]; y = slice x axis=0 start=0 size=min(n/2,m)%5 step=1; return y",
        "x = input f32[n]; i = input i64[2]; k = input i64[]; g = gather x i; t = truncate x k size=m; "
        "return g, t"}) {
    seeds.push_back(written_by([&](const auto& path) { compile_to_file(Graph(text::parse(source)), path); }));
  }
  return seeds;
}

std::vector<std::string> onnx_models() {
  const auto image = [] { return OnnxModel().input("x", DType::f32, {"n", 2, 4, 4}).output("y"); };
  const Tensor weight = Random(0).tensor(DType::f32, {1, 2, 3, 3});
  const OnnxModel branch = OnnxModel().node("Relu", {"x"}, {"z"}).output("z");
  return {image()
              .initializer("w", weight)
              .node("Conv", {"x", "w"}, {"y"}, {{"pads", Extents{1, 1, 1, 1}}})
              .bytes(),
          image().node("Shape", {"x"}, {"s"}).node("Expand", {"x", "s"}, {"y"}).bytes(),
          image()
              .initializer("c", Tensor::scalar(DType::boolean, 1))
              .node("If", {"c"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}})
              .bytes()};
}

}  // namespace

std::vector<std::string> seeds_for(std::string_view parser) {
  if (parser == "text") return texts();
  if (parser == "artifact") return artifacts();
  if (parser == "onnx") return onnx_models();
  std::vector<std::string> seeds;
  Random random(0);
  for (const DType dtype : {DType::boolean, DType::i16, DType::f16, DType::f64}) {
    const Tensor tensor = random.tensor(dtype, Extents(seeds.size(), 2));
    seeds.push_back(written_by([&](const auto& path) {
      if (parser == "npy") return npy::save(path, tensor);
      safetensors::save(path, {{"a", tensor}, {"b", tensor.cast(DType::bf16)}}, {.metadata = {{"k", "v"}}});
    }));
  }
  return seeds;
}

}  // namespace sinter::test
