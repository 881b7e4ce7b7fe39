// Writes small ONNX models and tensors for tests. It checks nothing, so that tests can write bad ones too.
#pragma once

#include <variant>

#include "sinter/graph/types/tensor.hpp"

namespace sinter::test {

// TensorProto.DataType, as Cast's `to` takes it.
int onnx_type(DType dtype);

// An encoded TensorProto, which is also the contents of a `.pb` file.
std::string onnx_tensor(const Tensor& value, const std::string& name = {});

// A number, a name, or "" for a size that has neither.
using OnnxDim = std::variant<int, std::string>;

class OnnxModel;
struct OnnxFunction;

struct OnnxAttribute {
  OnnxAttribute(const std::string& name, int value);
  OnnxAttribute(const std::string& name, double value);
  OnnxAttribute(const std::string& name, const char* value);
  OnnxAttribute(const std::string& name, const Extents& values);
  OnnxAttribute(const std::string& name, const Tensor& value);
  OnnxAttribute(const std::string& name, const OnnxModel& subgraph);

  // In a function: a float that the caller's attribute `source` gives.
  static OnnxAttribute reference(const std::string& name, const std::string& source);

  std::string encoded;
};

// OnnxModel().input("x", DType::f32, {"batch", 3}).node("Relu", {"x"}, {"y"}).output("y").bytes()
class OnnxModel {
 public:
  explicit OnnxModel(int opset = 17) : opset_(opset) {}

  OnnxModel& input(const std::string& name, DType dtype, const std::vector<OnnxDim>& shape);
  OnnxModel& input(const std::string& name, int data_type, const std::vector<OnnxDim>& shape);
  OnnxModel& sequence_input(const std::string& name);
  OnnxModel& initializer(const std::string& name, const Tensor& value);
  // From an encoded TensorProto.
  OnnxModel& initializer(const std::string& encoded);
  OnnxModel& external_initializer(const std::string& name, DType dtype, const Extents& extents,
                                  const std::map<std::string, std::string>& entries);
  // The node is called `OUTPUT_node`, after its first output. `op` may be `DOMAIN:NAME`.
  OnnxModel& node(const std::string& op, const std::vector<std::string>& inputs,
                  const std::vector<std::string>& outputs, const std::vector<OnnxAttribute>& attributes = {});
  OnnxModel& function(const OnnxFunction& function);
  // Without a declared type.
  OnnxModel& output(const std::string& name);
  OnnxModel& output(const std::string& name, DType dtype, const std::vector<OnnxDim>& shape);

  // The encoded GraphProto and ModelProto.
  const std::string& graph_bytes() const { return graph_; }
  std::string bytes() const;

 private:
  OnnxModel& add(int field, const std::string& message);

  int opset_;
  std::string graph_;
  std::vector<std::string> nodes_;
  std::string functions_;
};

struct OnnxFunction {
  std::string op;  // `DOMAIN:NAME`
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  OnnxModel body;  // its nodes and opset
  std::vector<OnnxAttribute> defaults;
};

}  // namespace sinter::test
