// The field numbers are those of onnx.proto. As in any protobuf reader, unknown fields are skipped.
#include "sinter/modules/onnx/proto.hpp"

#include <bit>
#include <set>

#include <protozero/pbf_reader.hpp>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/quote.hpp"

namespace sinter::onnx::proto {
namespace {

static_assert(std::endian::native == std::endian::little);

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Subgraphs are read and imported by recursion, which this bounds.
constexpr int most_nesting = 32;

constexpr auto varint(int field) { return protozero::tag_and_type(field, pbf_wire_type::varint); }
constexpr auto fixed32(int field) { return protozero::tag_and_type(field, pbf_wire_type::fixed32); }
constexpr auto fixed64(int field) { return protozero::tag_and_type(field, pbf_wire_type::fixed64); }
// A string, a message or packed numbers.
constexpr auto sized(int field) { return protozero::tag_and_type(field, pbf_wire_type::length_delimited); }

pbf_reader fields_of(std::string_view message) { return {message.data(), message.size()}; }

std::string_view get_bytes(pbf_reader& field) {
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

// The last occurrence of a string or message field.
std::string_view find_bytes(std::string_view message, int number) {
  std::string_view found;
  for (pbf_reader field = fields_of(message); field.next(number, pbf_wire_type::length_delimited);)
    found = get_bytes(field);
  return found;
}

std::optional<std::int64_t> find_integer(std::string_view message, int number) {
  std::optional<std::int64_t> found;
  for (pbf_reader field = fields_of(message); field.next(number, pbf_wire_type::varint);)
    found = field.get_int64();
  return found;
}

template <typename T, typename Range>
void append(std::vector<T>& values, const Range& more) {
  for (const T value : more) values.push_back(value);
}

std::string_view read_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

Graph read_graph(std::string_view message, int nesting);

Attribute read_attribute(std::string_view message, int nesting) {
  Attribute attribute;
  for (pbf_reader field = fields_of(message); field.next();) {
    switch (field.tag_and_type()) {
      case sized(1): attribute.name = get_bytes(field); break;
      case fixed32(2): attribute.real = field.get_float(); break;
      case varint(3): attribute.integer = field.get_int64(); break;
      case sized(4):
      case sized(5): attribute.bytes = get_bytes(field); break;
      case sized(6):
        attribute.graph = std::make_shared<Graph>(read_graph(get_bytes(field), nesting + 1));
        break;
      case fixed32(7): attribute.reals.push_back(field.get_float()); break;
      case sized(7): append(attribute.reals, field.get_packed_float()); break;
      case varint(8): attribute.integers.push_back(field.get_int64()); break;
      case sized(8): append(attribute.integers, field.get_packed_int64()); break;
      case sized(9): attribute.strings.push_back(get_bytes(field)); break;
      case varint(20): attribute.type = static_cast<Attribute::Type>(field.get_int32()); break;
      case sized(21): attribute.reference = get_bytes(field); break;
      default: field.skip();
    }
  }
  return attribute;
}

std::set<std::string_view> outer_values(const Graph& graph) {
  std::set<std::string_view> names;
  for (const ValueInfo& output : graph.outputs) names.insert(output.name);
  for (const Node& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.captures.begin(), node.captures.end());
  }
  for (const ValueInfo& input : graph.inputs) names.erase(input.name);
  for (const Tensor& initializer : graph.initializers) names.erase(initializer.name);
  for (const std::string_view name : graph.sparse_initializers) names.erase(name);
  for (const Node& node : graph.nodes) {
    for (const std::string_view name : node.outputs) names.erase(name);
  }
  return names;
}

Node read_node(std::string_view message, int nesting) {
  Node node;
  for (pbf_reader field = fields_of(message); field.next();) {
    switch (field.tag_and_type()) {
      case sized(1): node.inputs.push_back(get_bytes(field)); break;
      case sized(2): node.outputs.push_back(get_bytes(field)); break;
      case sized(3): node.name = get_bytes(field); break;
      case sized(4): node.op_type = get_bytes(field); break;
      case sized(5): node.attributes.push_back(read_attribute(get_bytes(field), nesting)); break;
      case sized(7): node.domain = read_domain(get_bytes(field)); break;
      case sized(8): node.overload = get_bytes(field); break;
      default: field.skip();
    }
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph) append(node.captures, outer_values(*attribute.graph));
  }
  return node;
}

std::vector<Dimension> read_shape(std::string_view message) {
  std::vector<Dimension> shape;
  for (pbf_reader field = fields_of(message); field.next(1, pbf_wire_type::length_delimited);) {
    const std::string_view dimension = get_bytes(field);
    shape.push_back({find_integer(dimension, 1).value_or(-1), find_bytes(dimension, 2)});
  }
  return shape;
}

void read_tensor_type(std::string_view message, ValueInfo& info) {
  for (pbf_reader field = fields_of(message); field.next();) {
    switch (field.tag_and_type()) {
      case varint(1): info.data_type = field.get_int64(); break;
      case sized(2): info.shape = read_shape(get_bytes(field)); break;
      default: field.skip();
    }
  }
}

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info{.name = find_bytes(message, 1)};
  for (pbf_reader field = fields_of(find_bytes(message, 2)); field.next();) {
    switch (field.tag_and_type()) {
      case sized(1): read_tensor_type(get_bytes(field), info); continue;
      case sized(4): info.other_kind = "sequence"; break;
      case sized(5): info.other_kind = "map"; break;
      case sized(7): info.other_kind = "opaque value"; break;
      case sized(8): info.other_kind = "sparse tensor"; break;
      case sized(9): info.other_kind = "optional"; break;
      default: break;
    }
    field.skip();
  }
  return info;
}

Graph read_graph(std::string_view message, int nesting) {
  if (nesting > most_nesting)
    fail(ErrorCode::unsupported, "subgraphs nested more than {} deep are not supported", most_nesting);
  Graph graph;
  for (pbf_reader field = fields_of(message); field.next();) {
    switch (field.tag_and_type()) {
      case sized(1): graph.nodes.push_back(read_node(get_bytes(field), nesting)); break;
      case sized(5): graph.initializers.push_back(read_tensor(get_bytes(field))); break;
      case sized(11): graph.inputs.push_back(read_value_info(get_bytes(field))); break;
      case sized(12): graph.outputs.push_back(read_value_info(get_bytes(field))); break;
      case sized(15):
        graph.sparse_initializers.push_back(read_tensor(find_bytes(get_bytes(field), 1)).name);
        break;
      default: field.skip();
    }
  }
  return graph;
}

void add_opset(std::string_view message, Opsets& opsets) {
  opsets[read_domain(find_bytes(message, 1))] = find_integer(message, 2).value_or(0);
}

void add_function(std::string_view message, Model& model) {
  Function function;
  for (pbf_reader field = fields_of(message); field.next();) {
    switch (field.tag_and_type()) {
      case sized(4): function.body.inputs.push_back({.name = get_bytes(field)}); break;
      case sized(5): function.body.outputs.push_back({.name = get_bytes(field)}); break;
      case sized(7): function.body.nodes.push_back(read_node(get_bytes(field), 0)); break;
      case sized(9): add_opset(get_bytes(field), function.opsets); break;
      case sized(11): function.defaults.push_back(read_attribute(get_bytes(field), 0)); break;
      default: field.skip();
    }
  }
  const std::array key{read_domain(find_bytes(message, 10)), find_bytes(message, 1), find_bytes(message, 13)};
  if (!model.functions.emplace(key, std::move(function)).second)
    fail(ErrorCode::invalid_file, "the function {} is defined twice", quote(key[1]));
}

// The field of a TensorProto that holds elements of `dtype`. Another's would be taken for their bits.
protozero::pbf_tag_type data_field(DType dtype) {
  switch (dtype) {
    case DType::f32: return 4;
    case DType::i64: return 7;
    case DType::f64: return 10;
    case DType::u32:
    case DType::u64: return 11;
    default: return 5;
  }
}

template <typename Read>
auto reporting_damage(std::string_view what, Read read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::invalid_file, "the file is truncated, or is not an ONNX {}: a field runs past the end",
         what);
  } catch (const protozero::exception&) {
    fail(ErrorCode::invalid_file, "the file is damaged, or is not an ONNX {}: it is not valid protobuf",
         what);
  }
}

}  // namespace

Model read_model(std::string_view bytes) {
  return reporting_damage("model", [&] {
    Model model;
    bool has_graph = false;
    for (pbf_reader field = fields_of(bytes); field.next();) {
      if (field.tag_and_type() == sized(7)) {
        model.graph = read_graph(get_bytes(field), 0);
        has_graph = true;
      } else if (field.tag_and_type() == sized(8)) {
        add_opset(get_bytes(field), model.opsets);
      } else if (field.tag_and_type() == sized(25)) {
        add_function(get_bytes(field), model);
      } else {
        field.skip();
      }
    }
    if (!has_graph || model.opsets.empty()) {
      fail(ErrorCode::invalid_file, "the file is truncated, or is not an ONNX model: it has no {}",
           has_graph ? "opset" : "graph");
    }
    return model;
  });
}

Tensor read_tensor(std::string_view bytes) {
  return reporting_damage("file", [&] {
    Tensor tensor{.message = bytes};
    for (pbf_reader field = fields_of(bytes); field.next();) {
      switch (field.tag_and_type()) {
        case varint(1): tensor.dims.push_back(field.get_int64()); break;
        case sized(1): append(tensor.dims, field.get_packed_int64()); break;
        case varint(2): tensor.data_type = field.get_int64(); break;
        case sized(8): tensor.name = get_bytes(field); break;
        case sized(9): tensor.raw_data = get_bytes(field); break;
        case sized(13): {
          const std::string_view entry = get_bytes(field);
          tensor.external_data[find_bytes(entry, 1)] = find_bytes(entry, 2);
          break;
        }
        case varint(14): tensor.external = field.get_int64() == 1; break;
        default: field.skip();
      }
    }
    return tensor;
  });
}

std::string typed_data(const Tensor& tensor, DType dtype) {
  const int width = size_of(dtype);
  return reporting_damage("file", [&] {
    std::string data;
    const auto add = [&](std::uint64_t bits) { data.append(reinterpret_cast<const char*>(&bits), width); };
    for (pbf_reader field = fields_of(tensor.message); field.next(data_field(dtype));) {
      switch (field.tag_and_type()) {
        case fixed32(4): add(field.get_fixed32()); break;
        case fixed64(10): add(field.get_fixed64()); break;
        case sized(4):
        case sized(10): data += get_bytes(field); break;
        case varint(5):
        case varint(7):
        case varint(11): add(field.get_uint64()); break;
        case sized(5):
        case sized(7):
        case sized(11):
          for (const std::uint64_t bits : field.get_packed_uint64()) add(bits);
          break;
        default: field.skip();
      }
    }
    return data;
  });
}

std::string_view label(const Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

std::string operator_name(const Node& node) {
  return fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

}  // namespace sinter::onnx::proto
