// Files as people have them give what clean ones do.
#include <doctest/doctest.h>

#include "sinter/tests/graph/expect.hpp"
#include "sinter/tests/support/onnx_writer.hpp"
#include "sinter/tests/tools/workspace.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

// Each model here computes y = -(x + w), where x is [[1,2],[3,4]] and w is [10,20].
struct Sum : Workspace {
  Sum() { save("x.npy", Tensor::of<float>({2, 2}, {1, 2, 3, 4})); }

  static Tensor weight() { return Tensor::of<float>({2}, {10, 20}); }

  static OnnxModel with_nodes(OnnxModel model) {
    return model.node("Add", {"x", "w"}, {"s"}).node("Neg", {"s"}, {"y"}).output("y");
  }

  static OnnxModel on_shape(const std::vector<OnnxDim>& shape) {
    return with_nodes(OnnxModel().input("x", DType::f32, shape).initializer("w", weight()));
  }

  void check_run(const std::string& arguments) const {
    const std::string command = "run --output-dir out " + arguments;
    for (const std::string& target : target_flags()) {
      fs::remove_all(path("out"));
      succeeds(command + target);
      CHECK(load("out/output_0.npy") == Tensor::of<float>({2, 2}, {-11, -22, -13, -24}));
    }
  }

  void check_model(const OnnxModel& model) const {
    write("m.onnx", model.bytes());
    check_run("m.onnx --input x=x.npy");
  }
};

TEST_CASE_FIXTURE(Sum, "paths with spaces, accents, commas and equals signs") {
  write("mes modèles/v=2, größer.ONNX", on_shape({2, 2}).bytes());
  write("données, lr=0.1/x é.npy", read("x.npy"));
  check_run("`mes modèles/v=2, größer.ONNX` --input `x=données, lr=0.1/x é.npy`");
  succeeds("run `mes modèles/v=2, größer.ONNX` --target reference --output-dir `résultats du jour`");
  CHECK(load("résultats du jour/output_0.npy").extents() == Extents{2, 2});
}

TEST_CASE_FIXTURE(Sum, "a model and its data behind the links of a Hugging Face cache") {
  OnnxModel model = OnnxModel().input("x", DType::f32, {2, 2});
  model.external_initializer("w", DType::f32, {2}, {{"location", "model.onnx_data"}});
  const Tensor w = weight();
  write("hub/blobs/1f3a", with_nodes(model).bytes());
  write("hub/blobs/9c07", {reinterpret_cast<const char*>(w.bytes().data()), w.bytes().size()});
  fs::create_directories(path("hub/snapshots/main/onnx"));
  fs::create_symlink("../../../blobs/1f3a", path("hub/snapshots/main/onnx/model.onnx"));
  fs::create_symlink("../../../blobs/9c07", path("hub/snapshots/main/onnx/model.onnx_data"));
  check_run("hub/snapshots/main/onnx/model.onnx --input x=x.npy");
}

TEST_CASE_FIXTURE(Sum, "an initialiser that is also listed as an input") {
  check_model(on_shape({2, 2}).input("w", DType::f32, {2}));
}

TEST_CASE_FIXTURE(Sum, "sizes that are unnamed, negative or repeated") {
  check_model(on_shape({"", ""}));
  check_model(on_shape({-1, -1}));
  check_model(on_shape({"batch size", "batch size"}));
  save("x.npy", Tensor::of<float>({1, 2}, {1, 2}));
  fails("run m.onnx --input x=x.npy --target reference", 1, {"batch size"});
  write("m.onnx", on_shape({-1, -1}).bytes());
  succeeds("run m.onnx --input x=x.npy --target reference");
}

TEST_CASE_FIXTURE(Sum, "nodes out of order") {
  OnnxModel model = OnnxModel().output("y").node("Neg", {"s"}, {"y"}).node("Add", {"x", "w"}, {"s"});
  check_model(model.node("Constant", {}, {"w"}, {{"value", weight()}}).input("x", DType::f32, {2, 2}));
}

TEST_CASE_FIXTURE(Sum, "an input of another width is converted with a notice, if it fits") {
  save("x.npy", load("x.npy").cast(DType::f64));
  check_model(on_shape({2, 2}));
  check_contains(succeeds("run m.onnx --input x=x.npy --target reference").err, {"'x' from f64 to f32"});

  write("m.sg", "i = input i32[2]; return i");
  save("i.npy", Tensor::of<std::int64_t>({2}, {7, -(std::int64_t{1} << 31)}));
  check_contains(succeeds("run m.sg --input i=i.npy --target reference").err, {"'i' from i64 to i32"});
  save("i.npy", Tensor::of<std::int64_t>({2}, {7, std::int64_t{1} << 31}));
  fails("run m.sg --input i=i.npy --target reference", 1, {"element 1", "does not fit"});
}

}  // namespace
}  // namespace sinter::test
