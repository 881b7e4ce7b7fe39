#include "sinter/examples/server/protocol.hpp"

#include <algorithm>
#include <bit>

#include <nlohmann/json.hpp>

#include "sinter/examples/server/refusal.hpp"
#include "sinter/examples/server/tensor_json.hpp"

namespace server {
namespace {

using nlohmann::json;
using sinter::Port;
using Type = json::value_t;

static_assert(std::endian::native == std::endian::little, "the protocol's tensors are little-endian");

// The body bounds the sizes of a tensor with elements. This bounds those of one without.
constexpr std::uint64_t largest_extent = 1 << 30;

// A message may repeat a client's text, which need not be UTF-8.
std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

// Null if it is absent. Nothing here copies or prints a client's JSON, since that recurses on its depth.
const json* find_member(const json& object, const char* key, Type type) {
  if (!object.is_object())
    malformed("expected an object that may hold \"{}\", not {}", key, object.type_name());
  const auto member = object.find(key);
  if (member == object.end() || member->is_null()) return nullptr;
  if (member->type() != type) {
    malformed("\"{}\" must be of type {}", key,
              type == Type::number_unsigned ? "size" : json(type).type_name());
  }
  return &*member;
}

const json& member(const json& object, const char* key, Type type) {
  const json* found = find_member(object, key, type);
  if (found == nullptr) malformed("\"{}\" is missing", key);
  return *found;
}

const json* find_parameter(const json& object, const char* key, Type type) {
  const json* parameters = find_member(object, "parameters", Type::object);
  return parameters == nullptr ? nullptr : find_member(*parameters, key, type);
}

// Ignoring one of these extensions would give the client something that it did not ask for.
void refuse_extensions(const json& tensor) {
  if (const json* parameters = find_member(tensor, "parameters", Type::object)) {
    for (const char* key : {"shared_memory_region", "classification"}) {
      if (parameters->contains(key)) malformed("the parameter {} is not supported", key);
    }
  }
}

std::size_t find_port(const json& tensor, const std::vector<Port>& ports, std::string_view kind) {
  const auto& name = member(tensor, "name", Type::string).get_ref<const std::string&>();
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) malformed("the model has no {} named {:.100}", kind, name);
  return port - ports.begin();
}

sinter::Extents read_shape(const json& input, const Port& port) {
  const json& shape = member(input, "shape", Type::array);
  if (shape.size() != port.type.shape.size()) {
    malformed("input {} must be {}, but has {} axes", port.name, to_string(port.type), shape.size());
  }
  sinter::Extents extents;
  for (const json& extent : shape) {
    if (!extent.is_number_unsigned() || extent.get<std::uint64_t>() > largest_extent) {
      malformed("the shape of input {} must hold integers from 0 to {}", port.name, largest_extent);
    }
    extents.push_back(extent.get<std::int64_t>());
  }
  return extents;
}

// Takes `size` bytes off the front of `binary`.
sinter::Tensor read_bytes(std::string_view& binary, std::size_t size, const Port& port,
                          const sinter::Extents& extents) {
  if (size > binary.size()) malformed("the body ends within the bytes of input {}", port.name);
  const sinter::DType dtype = port.type.dtype;
  const std::int64_t needed = count_up_to(extents, static_cast<std::int64_t>(size)) * size_of(dtype);
  if (static_cast<std::size_t>(needed) != size) {
    malformed("{} bytes do not fill the shape of input {}, {}", size, port.name,
              to_string(sinter::to_shape(extents)));
  }
  const std::string_view bytes = binary.substr(0, size);
  binary.remove_prefix(size);
  if (dtype == sinter::DType::boolean && std::ranges::any_of(bytes, [](unsigned char c) { return c > 1; })) {
    malformed("each byte of input {} must be 0 or 1", port.name);
  }
  sinter::Tensor tensor(dtype, extents);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.mutable_bytes().begin());
  return tensor;
}

sinter::Tensor read_input(const json& input, const Port& port, std::string_view& binary) {
  refuse_extensions(input);
  const std::string_view datatype = datatype_name(port.type.dtype);
  if (member(input, "datatype", Type::string).get_ref<const std::string&>() != datatype) {
    malformed("the datatype of input {} must be {}", port.name, datatype);
  }
  const sinter::Extents extents = read_shape(input, port);
  const json* size = find_parameter(input, "binary_data_size", Type::number_unsigned);
  if (size == nullptr) return read_values(member(input, "data", Type::array), port, extents);
  if (input.contains("data")) malformed("input {} has both data and binary_data_size", port.name);
  return read_bytes(binary, size->get<std::size_t>(), port, extents);
}

Tensors read_inputs(const json& request, std::string_view binary, const sinter::Signature& signature) {
  sinter::NamedTensors inputs;
  for (const json& input : member(request, "inputs", Type::array)) {
    const Port& port = signature.inputs[find_port(input, signature.inputs, "input")];
    if (inputs.contains(port.name)) malformed("input {} is given twice", port.name);
    inputs.emplace(port.name, read_input(input, port, binary));
  }
  if (!binary.empty()) malformed("the body's last {} bytes belong to no input", binary.size());
  return signature.in_order(inputs);
}

std::vector<WantedOutput> read_outputs(const json& request, const std::vector<Port>& ports) {
  const json* all_binary = find_parameter(request, "binary_data_output", Type::boolean);
  const bool by_default = all_binary != nullptr && all_binary->get<bool>();
  std::vector<WantedOutput> wanted;
  const json* outputs = find_member(request, "outputs", Type::array);
  if (outputs == nullptr || outputs->empty()) {
    for (std::size_t i = 0; i < ports.size(); ++i) wanted.push_back({i, by_default});
    return wanted;
  }
  for (const json& output : *outputs) {
    refuse_extensions(output);
    const std::size_t index = find_port(output, ports, "output");
    if (std::ranges::count(wanted, index, &WantedOutput::index) > 0) {
      malformed("output {} is asked for twice", ports[index].name);
    }
    const json* binary = find_parameter(output, "binary_data", Type::boolean);
    wanted.push_back({index, binary == nullptr ? by_default : binary->get<bool>()});
  }
  return wanted;
}

json describe(const Port& port, const sinter::Extents& extents) {
  return {{"name", port.name}, {"datatype", std::string(datatype_name(port.type.dtype))}, {"shape", extents}};
}

json describe(const std::vector<Port>& ports) {
  json list = json::array();
  for (const Port& port : ports) {
    sinter::Extents extents;
    for (const sinter::Dim& size : port.type.shape) extents.push_back(size.is_static() ? size.value() : -1);
    list.push_back(describe(port, extents));
  }
  return list;
}

}  // namespace

InferRequest read_request(std::string_view text, std::string_view binary,
                          const sinter::Signature& signature) {
  json message;
  try {
    message = json::parse(text);
  } catch (const json::exception& error) {
    malformed("the request is not JSON: {:.300}", error.what());
  }
  InferRequest request{.inputs = read_inputs(message, binary, signature),
                       .outputs = read_outputs(message, signature.outputs)};
  if (const json* id = find_member(message, "id", Type::string)) request.id = id->get<std::string>();
  return request;
}

InferReply write_reply(const std::string& model_name, const InferRequest& request, const Tensors& outputs,
                       const sinter::Signature& signature) {
  json message = {{"model_name", model_name}, {"model_version", "1"}, {"outputs", json::array()}};
  if (request.id) message["id"] = *request.id;
  for (const auto& [index, binary] : request.outputs) {
    json output = describe(signature.outputs[index], outputs[index].extents());
    if (binary) {
      output["parameters"]["binary_data_size"] = outputs[index].bytes().size();
    } else {
      output["data"] = write_values(outputs[index], signature.outputs[index].name);
    }
    message["outputs"].push_back(std::move(output));
  }

  InferReply reply{.body = dump(message)};
  for (const auto& [index, binary] : request.outputs) {
    if (!binary) continue;
    if (!reply.json_length) reply.json_length = reply.body.size();
    const std::span<const std::byte> bytes = outputs[index].bytes();
    reply.body += std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return reply;
}

std::string server_metadata() {
  return dump(
      {{"name", "sinter"}, {"version", SINTER_VERSION}, {"extensions", json::array({"binary_tensor_data"})}});
}

std::string model_metadata(const std::string& model_name, const sinter::Signature& signature) {
  return dump({{"name", model_name},
               {"versions", json::array({"1"})},
               {"platform", "sinter"},
               {"inputs", describe(signature.inputs)},
               {"outputs", describe(signature.outputs)}});
}

std::string error_message(const std::string& message) { return dump(json::object({{"error", message}})); }

}  // namespace server
