// The ONNX models that the command line's tests share.
#pragma once

#include "sinter/tests/support/onnx_writer.hpp"

namespace sinter::test {

// y = x, an f32[4], in the shape that the input `shape` holds.
inline std::string reshape_model() {
  OnnxModel model;
  model.input("x", DType::f32, {4}).input("shape", DType::i64, {2});
  return model.node("Reshape", {"x", "shape"}, {"y"}).output("y").bytes();
}

// The same inputs, through two operators that Sinter lacks.
inline std::string unsupported_model() {
  OnnxModel model;
  model.input("x", DType::f32, {4}).input("shape", DType::i64, {2});
  model.node("com.example:Sharpen", {"x"}, {"sharp"}).node("com.example:Blur", {"sharp"}, {"y"});
  return model.output("y").bytes();
}

}  // namespace sinter::test
