// The field numbers are those of onnx.proto.
#include "sinter/tests/support/onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>

namespace sinter::test {
namespace {

// Messages concatenate, so each is written as the sum of its fields.
std::string number(int field, std::int64_t value) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_int64(field, value);
  return encoded;
}

std::string real(int field, double value) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_float(field, static_cast<float>(value));
  return encoded;
}

std::string text(int field, const std::string& value) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_string(field, value);
  return encoded;
}

std::string numbers(int field, const Extents& values) {
  std::string encoded;
  for (const std::int64_t value : values) encoded += number(field, value);
  return encoded;
}

std::string tensor_header(const std::string& name, DType dtype, const Extents& extents) {
  return numbers(1, extents) + number(2, onnx_type(dtype)) + text(8, name);
}

std::string tensor_type(int data_type, const std::vector<OnnxDim>& shape) {
  std::string dims;
  for (const OnnxDim& dim : shape) {
    const auto* name = std::get_if<std::string>(&dim);
    dims += text(1, name == nullptr ? number(1, std::get<int>(dim)) : (name->empty() ? "" : text(2, *name)));
  }
  return text(1, number(1, data_type) + text(2, dims));
}

std::string attribute(const std::string& name, int type, const std::string& value) {
  return text(1, name) + value + number(20, type);
}

}  // namespace

int onnx_type(DType dtype) {
  constexpr std::array<int, all_dtypes.size()> types = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};
  return types.at(static_cast<std::size_t>(dtype));
}

std::string onnx_tensor(const Tensor& value, const std::string& name) {
  const std::string data(reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size());
  return tensor_header(name, value.dtype(), value.extents()) + text(9, data);
}

OnnxAttribute::OnnxAttribute(const std::string& name, int value)
    : encoded(attribute(name, 2, number(3, value))) {}
OnnxAttribute::OnnxAttribute(const std::string& name, double value)
    : encoded(attribute(name, 1, real(2, value))) {}
OnnxAttribute::OnnxAttribute(const std::string& name, const char* value)
    : encoded(attribute(name, 3, text(4, value))) {}
OnnxAttribute::OnnxAttribute(const std::string& name, const Extents& values)
    : encoded(attribute(name, 7, numbers(8, values))) {}
OnnxAttribute::OnnxAttribute(const std::string& name, const Tensor& value)
    : encoded(attribute(name, 4, text(5, onnx_tensor(value)))) {}
OnnxAttribute::OnnxAttribute(const std::string& name, const OnnxModel& subgraph)
    : encoded(attribute(name, 5, text(6, subgraph.graph_bytes()))) {}

OnnxAttribute OnnxAttribute::reference(const std::string& name, const std::string& source) {
  OnnxAttribute result(name, 0.0);
  result.encoded = attribute(name, 1, text(21, source));
  return result;
}

OnnxModel& OnnxModel::input(const std::string& name, DType dtype, const std::vector<OnnxDim>& shape) {
  return input(name, onnx_type(dtype), shape);
}

OnnxModel& OnnxModel::input(const std::string& name, int data_type, const std::vector<OnnxDim>& shape) {
  return add(11, text(1, name) + text(2, tensor_type(data_type, shape)));
}

OnnxModel& OnnxModel::sequence_input(const std::string& name) {
  return add(11, text(1, name) + text(2, text(4, text(1, tensor_type(1, {})))));
}

OnnxModel& OnnxModel::initializer(const std::string& name, const Tensor& value) {
  return initializer(onnx_tensor(value, name));
}

OnnxModel& OnnxModel::initializer(const std::string& encoded) { return add(5, encoded); }

OnnxModel& OnnxModel::external_initializer(const std::string& name, DType dtype, const Extents& extents,
                                           const std::map<std::string, std::string>& entries) {
  std::string encoded = tensor_header(name, dtype, extents) + number(14, 1);
  for (const auto& [key, value] : entries) encoded += text(13, text(1, key) + text(2, value));
  return initializer(encoded);
}

OnnxModel& OnnxModel::node(const std::string& op, const std::vector<std::string>& inputs,
                           const std::vector<std::string>& outputs,
                           const std::vector<OnnxAttribute>& attributes) {
  const std::size_t colon = op.find(':');
  std::string encoded = text(3, outputs.at(0) + "_node") + text(4, op.substr(colon + 1));
  if (colon != std::string::npos) encoded += text(7, op.substr(0, colon));
  for (const std::string& name : inputs) encoded += text(1, name);
  for (const std::string& name : outputs) encoded += text(2, name);
  for (const OnnxAttribute& item : attributes) encoded += text(5, item.encoded);
  nodes_.push_back(encoded);
  return add(1, encoded);
}

OnnxModel& OnnxModel::function(const OnnxFunction& function) {
  const std::size_t colon = function.op.find(':');
  std::string encoded = text(1, function.op.substr(colon + 1)) + text(10, function.op.substr(0, colon)) +
                        text(9, number(2, function.body.opset_));
  for (const std::string& name : function.inputs) encoded += text(4, name);
  for (const std::string& name : function.outputs) encoded += text(5, name);
  for (const std::string& node : function.body.nodes_) encoded += text(7, node);
  for (const OnnxAttribute& item : function.defaults) encoded += text(11, item.encoded);
  functions_ += text(25, encoded);
  return *this;
}

OnnxModel& OnnxModel::output(const std::string& name) { return add(12, text(1, name)); }

OnnxModel& OnnxModel::output(const std::string& name, DType dtype, const std::vector<OnnxDim>& shape) {
  return add(12, text(1, name) + text(2, tensor_type(onnx_type(dtype), shape)));
}

std::string OnnxModel::bytes() const {
  constexpr int ir_version = 8;
  return number(1, ir_version) + text(7, graph_) + functions_ + text(8, number(2, opset_));
}

OnnxModel& OnnxModel::add(int field, const std::string& message) {
  graph_ += text(field, message);
  return *this;
}

}  // namespace sinter::test
