// Writes the model.onnx that the documentation's samples load: y = relu(x @ w), from f32[batch,3] to
// f32[batch,2].
#include <fstream>

#include "sinter/tests/support/onnx_writer.hpp"

int main(int argc, char** argv) try {
  using sinter::DType;
  if (argc != 2) return 2;
  sinter::test::OnnxModel model;
  model.input("x", DType::f32, {"batch", 3}).output("y", DType::f32, {"batch", 2});
  model.initializer("w", sinter::Tensor::of<float>({3, 2}, {1, 0, 0, 1, 1, -1}));
  model.node("MatMul", {"x", "w"}, {"product"}).node("Relu", {"product"}, {"y"});
  std::ofstream file(argv[1], std::ios::binary);
  return file << model.bytes() << std::flush ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
