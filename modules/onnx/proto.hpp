// ONNX's wire format, read into plain structs that point into the file's bytes. Only the fields that the
// importer uses are kept, and tensor data stays encoded.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/graph/types/dtype.hpp"

namespace sinter::onnx::proto {

struct Tensor {
  std::string_view name;
  std::int64_t data_type = 0;
  std::vector<std::int64_t> dims;
  bool external = false;
  std::map<std::string_view, std::string_view> external_data;
  std::optional<std::string_view> raw_data;
  std::string_view message;  // the whole encoding, for `typed_data`
};

struct Graph;

struct Attribute {
  // Numbered as in AttributeProto.
  enum class Type : std::int32_t {
    undefined,
    real,
    integer,
    string,
    tensor,
    graph,
    reals,
    integers,
    strings
  };

  std::string_view name;
  std::string_view reference;  // in a function: the caller's attribute that gives the value
  Type type = Type::undefined;
  float real = 0;
  std::int64_t integer = 0;
  std::string_view bytes;  // a string, or an encoded tensor
  std::shared_ptr<const Graph> graph;
  std::vector<float> reals;
  std::vector<std::int64_t> integers;
  std::vector<std::string_view> strings;
};

struct Node {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;               // empty for the standard one
  std::string_view overload;             // tells apart functions of one name
  std::vector<std::string_view> inputs;  // an empty name is an optional input left out
  std::vector<std::string_view> outputs;
  std::vector<Attribute> attributes;
  std::vector<std::string_view> captures;  // the values that its subgraphs read from outside
};

struct Dimension {
  std::int64_t value = -1;
  std::string_view param;
};

struct ValueInfo {
  std::string_view name;
  std::string_view other_kind;  // such as "sequence", for what is not a dense tensor
  std::int64_t data_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<std::string_view> sparse_initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

using Opsets = std::map<std::string_view, std::int64_t>;  // by domain

struct Function {
  Graph body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};

struct Model {
  Graph graph;
  Opsets opsets;
  std::map<std::array<std::string_view, 3>, Function> functions;  // by domain, name and overload
};

// These throw `invalid_file`.
Model read_model(std::string_view bytes);
Tensor read_tensor(std::string_view bytes);
// The numbers in the field for `dtype`, such as `float_data` or `int32_data`, as that type's bytes.
std::string typed_data(const Tensor& tensor, DType dtype);

// What errors and origins call a node: its name, or else its first output's.
std::string_view label(const Node& node);
// Its operator, after its domain if it has one: `Relu`, or `com.microsoft.FastGelu`.
std::string operator_name(const Node& node);

}  // namespace sinter::onnx::proto
